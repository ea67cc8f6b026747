package steps

import (
	"cmp"
	"context"
	"slices"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/report"
)

// Migrate moves each state to another backend with its lineage, serial and
// payload, fences the source, and makes the backend block name the destination.
var Migrate = Step{Name: "migrate", do: migrate, writes: true, prepare: func(r *Run) error {
	r.migrates = true
	if r.To == "" && r.Source == "" {
		return fault.New(fault.Usage, "migrate needs --to").
			WithHint("It takes a URL, or a file that holds a backend block. If the block names the destination already, pass --from.")
	}
	return checkForce(r)
}}

func migrate(ctx context.Context, p *pass) error {
	if p.stack.Detached && (p.Source != "" || p.To == "") {
		return fault.New(fault.Usage, "a file or URL is itself the source, so it takes --to and no --from")
	}
	present, err := p.survey(ctx, p.states, checkPins)
	if err != nil || p.holdBack() || len(present) == 0 {
		return err
	}
	moves, whole, err := p.planMoves(present)
	if err == nil && whole != nil && p.Source == "" {
		err = p.checkVersionFor(whole)
	}
	if err != nil {
		return err
	}
	var desired wishFunc
	if p.keys.key != nil {
		desired = p.withGivenKey(present, false)
	}
	newKey, err := p.planWish(ctx, desired, present[0])
	if err != nil {
		return err
	}
	p.eachMove(ctx, moves, func(ctx context.Context, m *move, _ *report.Result) error { return m.check(ctx) })
	if p.holdBack() {
		return nil
	}
	due := slices.DeleteFunc(slices.Clone(moves), func(m *move) bool { return !m.copies && !m.fences })
	if err := p.clearToMove(ctx, due, newKey); err != nil {
		return err
	}
	p.eachMove(ctx, due, func(ctx context.Context, m *move, row *report.Result) error { return m.carry(ctx, row) })
	if p.stopped() {
		return nil
	}
	for _, m := range moves {
		m.arrive(p.row(m.from))
	}
	if newKey != nil {
		if err := newKey.save(); err != nil {
			return err
		}
	}
	// The readers come first: once the block is edited, a rerun no longer knows the source.
	unedited := p.repointReaders(moves)
	if unedited != nil && !fault.Is(unedited, fault.Readers) {
		return unedited
	}
	return cmp.Or(p.repoint(ctx, moves, whole), unedited)
}

func (p *pass) eachMove(ctx context.Context, moves []*move, work func(context.Context, *move, *report.Result) error) {
	var sources []*State
	for _, m := range moves {
		sources = append(sources, m.from)
	}
	p.each(ctx, sources, func(ctx context.Context, st *State, row *report.Result) error {
		m := moves[slices.Index(sources, st)]
		defer m.to.settle()
		return work(ctx, m, row)
	})
}

// clearToMove tests the destination's lock. Where the default branch may name
// the destination already, it also needs the key that the states will be under.
func (p *pass) clearToMove(ctx context.Context, due []*move, newKey *edit) error {
	if len(due) == 0 {
		return nil
	}
	first := due[0].to
	if p.Source != "" && slices.ContainsFunc(due, (*move).changesKey) {
		if err := p.checkMerged(ctx, first.store); err != nil {
			if newKey != nil {
				return cmp.Or(newKey.save(), err)
			}
			return err
		}
	}
	if p.DryRun || !first.store.traits.Locks {
		return nil
	}
	return p.testLockOf(ctx, first)
}

func (m *move) changesKey() bool {
	primary, _ := m.to.primary()
	return m.copies && !primary.Plain() && !m.from.seen.isUnder(primary)
}

// arrive makes the row, and the steps that follow, be about the destination.
func (m *move) arrive(row *report.Result) {
	source := m.from.seen
	if m.inPlace() {
		m.to, row.Message = m.from, "it is at the destination"
		return
	}
	m.to.source = &reference{"the source", source.lineage, source.serial}
	if s := m.from.subject; !s.stack.Detached && m.from.workspace != m.to.workspace {
		s.warn("%s: terraform.workspace was %q, and is %q at the destination. If the configuration uses it, check the plan.", s.target.Name, m.from.workspace, m.to.workspace)
	}
	workspace := row.Workspace
	m.to.describe(row)
	row.Workspace, row.Message = workspace, "moved to "+m.to.shown()
	if m.from.subject.KeepSource {
		row.Message = "copied to " + m.to.shown() + "; the source is still live"
	}
	m.from.dropContent()
}
