// Package migrate moves each state to another backend with its lineage, serial and
// payload, fences the source, and makes the configuration name the destination. It
// also renames a workspace, and applies other settings to states that stay where they are.
//
// The state moves before the configuration is merged, since an empty destination
// would make tofu plan to create everything. Until then, the fence makes tofu fail.
package migrate

import (
	"cmp"
	"context"
	"slices"

	"github.com/tofuseal/tofuseal/internal/backends"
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
	// ToWorkspace is the new name of the one workspace that is selected.
	ToWorkspace string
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
	if step.ToWorkspace != "" && len(options.Workspaces) != 1 {
		return fault.New(fault.Usage, "--to-workspace needs one --workspace, which names the workspace to rename")
	}
	if step.To == "" && step.From == "" && step.ToWorkspace == "" {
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
	present []*state.Handle
	moves   []*move
	// destination has all the moves. It is nil if each workspace goes to a backend of its own.
	destination *state.Store
	// configured is what the stack's files name, which is the source unless --from names that.
	configured *state.Store
	// changes are the settings that differ, where the states stay in their place.
	changes []string
	newKey  *configedit.Edit
	// edits is set if the backend's settings have to follow, and unfinished says why the job is not done once they have.
	edits      bool
	unfinished error
}

// Run moves no workspace until all have been checked. Later steps get the stack at its destination.
func (step Step) Run(ctx context.Context, s *estate.Stack) *estate.Results {
	return step.RunTogether(ctx, []*estate.Stack{s}, nil)[0]
}

// observe reads the states, and works out where each goes. Like the next two phases, it changes nothing.
func (m *migration) observe(ctx context.Context) error {
	s := m.stack
	if s.Detached() && (m.From != "" || m.To == "" && m.ToWorkspace == "") {
		return fault.New(fault.Usage, "a file or URL is itself the source, so it takes --to and no --from")
	}
	if m.present = m.results.ReadExpected(ctx, s.States); len(m.present) == 0 {
		return nil
	}
	if err := m.plan(ctx, m.present); err != nil {
		return err
	}
	return m.planSettings(ctx)
}

// planKey is a phase of its own, since it looks at what the directory's other environments have read.
func (m *migration) planKey(ctx context.Context) (err error) {
	if len(m.present) > 0 {
		m.newKey, err = rekey.Plan(ctx, m.stack, m.results, rekey.NewKey(m.stack, m.present))
	}
	return err
}

func (m *migration) checkAll(ctx context.Context) error {
	m.each(ctx, m.moves, m.check)
	m.results.PassOverFences(m.present)
	m.moves = slices.DeleteFunc(m.moves, func(mv *move) bool { return m.results.Row(mv.from).Outcome == report.Moved })
	return nil
}

// due returns the moves that have something left to write.
func (m *migration) due() []*move {
	return slices.DeleteFunc(slices.Clone(m.moves), func(mv *move) bool { return !mv.copies && !mv.fences })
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
func (m *migration) clearToMove(ctx context.Context) error {
	due, newKey := m.due(), m.newKey
	for _, mv := range m.moves {
		moved := !slices.Contains(due, mv)
		if m.KeepSource || m.From != "" || moved && mv.inPlace() {
			continue
		}
		if err := m.stack.CheckMove(ctx, mv.from, moved); err != nil {
			return err
		}
	}
	if len(due) == 0 {
		return nil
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
	switch {
	case mv.rewrites:
		row.Message = "rewritten with the new settings"
		return
	case mv.inPlace():
		mv.to, row.Message = mv.from, "it is at the destination"
		return
	}
	if !m.stack.Detached() && mv.from.Workspace != mv.to.Workspace && m.stack.Config().MayUseWorkspace() {
		m.stack.Estate.Console.Warn("%s: terraform.workspace was %q, and is %q at the destination. The configuration or its modules may use it, so check the plan.",
			m.stack.Label(), mv.from.Workspace, mv.to.Workspace)
	}
	if mv.renames() && mv.fences && mv.from.Workspace == backends.DefaultWorkspace {
		m.stack.Estate.Console.Say("%s: `tofu init` stops at the fence in the default workspace. Set TF_WORKSPACE=%s, or delete it with `tofuseal purge --fences --yes`.",
			m.stack.Label(), mv.to.Workspace)
	}
	estate.Describe(mv.to, row)
	row.Workspace, row.Message = mv.from.Name, "moved to "+mv.to.String()
	if m.KeepSource {
		row.Message = "copied to " + mv.to.String() + "; the source is still live"
	}
	mv.from.Close()
}
