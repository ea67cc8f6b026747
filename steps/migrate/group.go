package migrate

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/internal/workers"
)

// group is the stacks that move together. If only some of them did, no one content of the files
// that they share would work for all. So all are checked and locked before the first is copied.
type group []*migration

// Ties implements steps.Joint: the files that name the backend, the data blocks that read it, and the destination.
func (step Step) Ties(ctx context.Context, s *estate.Stack) (ties []string) {
	if !s.Detached() {
		ties = s.Config().BackendFiles(s.Files())
	}
	if s.FindReaders(ctx) == nil {
		for _, read := range s.ReadsOf(s.All...) {
			ties = append(ties, disk.Real(read.Path)+" "+read.Label)
		}
	}
	if to, _, _ := s.OpenNamed(step.To, s.Store); step.To != "" && to != nil {
		id, _ := to.ID(backends.DefaultWorkspace)
		ties = append(ties, fmt.Sprint(id))
	}
	return ties
}

// RunTogether implements steps.Joint.
func (step Step) RunTogether(ctx context.Context, stacks, rest []*estate.Stack) (all []*estate.Results) {
	var g group
	for _, s := range stacks {
		m := &migration{Step: step, stack: s, results: s.NewResults(step.Name())}
		g, all = append(g, m), append(all, m.results)
	}
	if g.each(ctx, (*migration).observe) && g.each(ctx, (*migration).planKey) && g.each(ctx, (*migration).checkAll) {
		if g = slices.DeleteFunc(g, func(m *migration) bool { return len(m.moves) == 0 }); len(g) > 0 {
			g.run(ctx, slices.DeleteFunc(slices.Concat(stacks, rest), hasState))
		}
	}
	return all
}

// hasState is also true of a stack that was not read as a whole.
func hasState(s *estate.Stack) bool {
	return len(s.All) == 0 || slices.ContainsFunc(s.All, func(h *state.Handle) bool { return !h.WasRead() || h.Snapshot().Exists })
}

func (g group) run(ctx context.Context, stateless []*estate.Stack) {
	g.checkDestinationsDiffer()
	if !g.goesOn() {
		return
	}
	edit, err := g.planBackendEdit(ctx, stateless)
	if !g.stop(err) || !g.each(ctx, (*migration).clearToMove) || !g.write(ctx) || !g.each(ctx, (*migration).moveLatecomers) {
		return
	}
	for _, m := range g {
		for _, mv := range m.moves {
			m.report(mv)
		}
		m.results.Stop(m.newKey.Save())
	}
	if !g.goesOn() {
		return
	}
	// The readers come first: once the backend is edited, a rerun no longer knows the source.
	unedited := g.repointReaders(ctx)
	if !g.goesOn() || !g.each(ctx, (*migration).updatePins) || !g.stop(edit.save()) {
		return
	}
	for _, m := range g {
		m.results.Stop(cmp.Or(m.conclude(ctx), unedited[m]))
	}
}

// each runs a phase for every stack, and reports whether all have passed it.
func (g group) each(ctx context.Context, phase func(*migration, context.Context) error) bool {
	atOnce := g[0].stack.Estate.Pool.Size()
	if slices.ContainsFunc(g, (*migration).followsAnother) {
		atOnce = 1
	}
	workers.Each(g, atOnce, func(_ int, m *migration) { m.results.Stop(phase(m, ctx)) })
	return g.goesOn()
}

// stop gives a problem to every stack, and reports whether there was none.
func (g group) stop(err error) bool {
	for _, m := range g {
		m.results.Stop(err)
	}
	return err == nil
}

// goesOn reports whether no stack has a problem. If one has, it tells the others why they stop.
func (g group) goesOn() bool {
	i := slices.IndexFunc(g, func(m *migration) bool { return m.results.Stopped() })
	if i < 0 {
		return true
	}
	cause := g[i].results.Rows[slices.IndexFunc(g[i].results.Rows, (*report.Result).Stopped)]
	for _, m := range g {
		own := m.results.Stopped()
		if own && !slices.ContainsFunc(m.results.Rows, func(row *report.Result) bool { return row.Outcome == report.Changed }) {
			m.results.AbortIfAnyFailed()
		}
		if own {
			continue
		}
		for _, row := range m.results.Open() {
			row.Message = "left alone, because it moves together with " + g[i].stack.Label()
			if row.Outcome == report.Changed {
				row.Message = "copied, and its backend is edited once " + g[i].stack.Label() + " has moved too"
			}
			row.Outcome, row.Reason = report.Waiting, cause.Reason
		}
	}
	return false
}

// followsAnother reports whether an earlier target has one of the stack's states.
func (m *migration) followsAnother() bool { return slices.ContainsFunc(m.stack.All, m.isRepeated) }

func (g group) checkDestinationsDiffer() {
	type claim struct {
		by   *migration
		from backups.StateID
	}
	claims := map[backups.StateID]claim{}
	for _, m := range g {
		for _, mv := range m.due() {
			if first, taken := claims[mv.to.ID()]; taken && first.from != mv.from.ID() {
				m.results.Row(mv.from).Stop(fault.New(fault.Usage, "the state of %s would go to %s too", first.by.stack.Label(), mv.to).
					WithHint("Nothing was changed. Tell them apart with {key}, {stack} or {env} in --to."))
			} else {
				claims[mv.to.ID()] = claim{m, mv.from.ID()}
			}
		}
	}
}

// write locks every source, and only then copies and fences each.
func (g group) write(ctx context.Context) bool {
	due := 0
	for _, m := range g {
		due += len(m.due())
	}
	if due == 1 || g.each(ctx, (*migration).holdSources) {
		_ = g.each(ctx, (*migration).write) && g.each(ctx, (*migration).writeRepeated)
	}
	for _, m := range g {
		workers.Each(m.moves, m.stack.Estate.Pool.Size(), func(_ int, mv *move) {
			if err := mv.held.Release(ctx); err != nil {
				m.results.Row(mv.from).Stop(err)
			}
		})
	}
	return g.goesOn()
}
