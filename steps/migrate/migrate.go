// Package migrate moves each state to another backend with its lineage, serial and
// payload, fences the source, and makes the backend block name the destination.
//
// The state moves before the configuration is merged, since an empty destination
// would make tofu plan to create everything. Until then, the fence makes tofu fail.
package migrate

import (
	"cmp"
	"context"
	"slices"

	"github.com/tofuseal/tofuseal/internal/configedit"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/rekey"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/state"
)

// Step holds the options of "tofuseal migrate".
type Step struct {
	// To and From are URLs, or files that hold a backend block. Either defaults to the stack's own block.
	To, From string
	// KeepSource copies without fencing.
	KeepSource bool
	// Force backs up and replaces another state at the destination.
	Force bool
}

// Name implements steps.Step.
func (Step) Name() string { return "migrate" }

// Scope implements steps.Scoped.
func (step Step) Scope() estate.Scope {
	return estate.Scope{Writes: true, ChangesAccess: true, AcceptsFences: true, At: step.From, To: step.To}
}

// Validate implements steps.Validator.
func (step Step) Validate(options estate.Options) error {
	if step.To == "" && step.From == "" {
		return fault.New(fault.Usage, "migrate needs --to").
			WithHint("It takes a URL, or a file that holds a backend block. If the block names the destination already, pass --from.")
	}
	if step.Force {
		return options.RequireLastingBackups("--force")
	}
	return nil
}

// migration is the step on one stack.
type migration struct {
	Step
	stack   *estate.Stack
	results *estate.Results
	moves   []*move
	// destination has all the moves. It is nil if each workspace goes to a backend of its own.
	destination *state.Store
}

// Run moves no workspace until all have been checked. Later steps get the stack at its destination.
func (step Step) Run(ctx context.Context, s *estate.Stack) *estate.Results {
	results := s.NewResults(step.Name())
	if s.Detached() && (step.From != "" || step.To == "") {
		return results.Stop(fault.New(fault.Usage, "a file or URL is itself the source, so it takes --to and no --from"))
	}
	present := results.ReadExpected(ctx, s.States)
	if len(present) == 0 {
		return results
	}
	return results.Stop((&migration{Step: step, stack: s, results: results}).run(ctx, present))
}

func (m *migration) run(ctx context.Context, present []*state.Handle) error {
	if err := m.plan(present); err != nil {
		return err
	}
	newKey, err := rekey.Plan(ctx, m.stack, m.results, rekey.NewKey(m.stack, present))
	if err != nil {
		return err
	}
	m.each(ctx, m.moves, m.check)
	if m.results.AbortIfAnyFailed() {
		return nil
	}
	due := slices.DeleteFunc(slices.Clone(m.moves), func(mv *move) bool { return !mv.copies && !mv.fences })
	if err := m.clearToMove(ctx, due, newKey); err != nil {
		return err
	}
	m.each(ctx, due, m.copyAndFence)
	if m.results.Stopped() {
		return nil
	}
	for _, mv := range m.moves {
		m.report(mv)
	}
	if err := newKey.Save(); err != nil {
		return err
	}
	// The readers come first: once the block is edited, a rerun no longer knows the source.
	unedited := m.repointReaders(ctx)
	if unedited != nil && !fault.Is(unedited, fault.Readers) {
		return unedited
	}
	return cmp.Or(m.updateConfig(ctx), unedited)
}

func (m *migration) each(ctx context.Context, moves []*move, work func(context.Context, *move, *report.Result) error) {
	var sources []*state.Handle
	moveOf := map[*state.Handle]*move{}
	for _, mv := range moves {
		sources = append(sources, mv.from)
		moveOf[mv.from] = mv
	}
	m.results.ForEachState(ctx, sources, func(ctx context.Context, h *state.Handle, row *report.Result) error {
		defer moveOf[h].to.Idle()
		return work(ctx, moveOf[h], row)
	})
}

// clearToMove tests the destination's lock. Where the default branch may name
// the destination already, it also needs the key that the states will be under.
func (m *migration) clearToMove(ctx context.Context, due []*move, newKey *configedit.Edit) error {
	if len(due) == 0 {
		return nil
	}
	for _, mv := range due {
		if err := m.stack.CheckMove(ctx, mv.from); err != nil && !m.KeepSource && m.From == "" {
			return err
		}
	}
	if m.From != "" && slices.ContainsFunc(due, (*move).changesKey) {
		for _, mv := range due {
			primary, err := mv.to.Keys.Primary()
			if err == nil {
				err = m.stack.CheckWrite(ctx, mv.to, primary, false)
			}
			if err != nil {
				return cmp.Or(newKey.Save(), err)
			}
		}
	}
	return due[0].to.TestLock(ctx)
}

// report makes a row be about the destination.
func (m *migration) report(mv *move) {
	row := m.results.Row(mv.from)
	if mv.inPlace() {
		mv.to, row.Message = mv.from, "it is at the destination"
		return
	}
	if !m.stack.Detached() && mv.from.Workspace != mv.to.Workspace {
		m.stack.Estate.Console.Warn("%s: terraform.workspace was %q, and is %q at the destination. If the configuration uses it, check the plan.",
			m.stack.Name(), mv.from.Workspace, mv.to.Workspace)
	}
	estate.Describe(mv.to, row)
	row.Workspace, row.Message = mv.from.Name, "moved to "+mv.to.String()
	if m.KeepSource {
		row.Message = "copied to " + mv.to.String() + "; the source is still live"
	}
	mv.from.Close()
}
