package migrate

import (
	"context"
	"slices"

	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/readers"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/state"
)

// repointReaders makes the readers of moved states name the destination. One data block may read the
// states of several stacks or environments, so each edit knows where all the group's states are now.
func (g group) repointReaders(ctx context.Context) (unedited map[*migration]error) {
	arrived := map[*migration][]readers.Move{}
	var all []readers.Move
	for _, m := range g {
		arrived[m] = m.readMoves()
		all = append(all, arrived[m]...)
	}
	unedited = map[*migration]error{}
	for _, m := range g {
		if len(arrived[m]) == 0 {
			continue
		}
		changed, err := m.stack.EditReaders(ctx, func(draft *stack.Files) (outcomes []readers.Outcome) {
			for _, moved := range arrived[m] {
				outcomes = append(outcomes, m.stack.Readers.Repoint(draft, moved, all...)...)
			}
			return outcomes
		})
		if changed {
			m.results.NoteEdit("readers edited")
		}
		if fault.Is(err, fault.Readers) {
			unedited[m] = err
		} else {
			m.results.Stop(err)
		}
	}
	return unedited
}

// readMoves returns the moves of the states that have readers, by their destination's store.
func (m *migration) readMoves() (byStore []readers.Move) {
	s := m.stack
	var stores []*state.Store
	for _, mv := range m.moves {
		to := mv.to.Store
		if mv.inPlace() {
			to = m.destination
		}
		if mv.inPlace() && len(m.changes) == 0 || len(s.ReadsOf(mv.from)) == 0 {
			continue
		}
		if !slices.Contains(stores, to) {
			stores = append(stores, to)
			byStore = append(byStore, readers.Move{Kind: to.Kind, Args: to.Config.Args, Dir: s.Target.Dir, Former: mv.from.Store.Config.Args})
		}
		moved := &byStore[slices.Index(stores, to)]
		moved.From = append(moved.From, estate.AsRead(mv.from))
		moved.To = append(moved.To, estate.AsRead(mv.to))
	}
	return byStore
}
