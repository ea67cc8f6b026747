package migrate

import (
	"context"
	"slices"

	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/readers"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/state"
)

// repointReaders makes the readers of moved states name the destination.
func (m *migration) repointReaders(ctx context.Context) error {
	s := m.stack
	var byStore []readers.Move
	var stores []*state.Store
	for _, mv := range m.moves {
		if mv.to == mv.from || len(s.ReadsOf(mv.from)) == 0 {
			continue
		}
		if to := mv.to.Store; !slices.Contains(stores, to) {
			stores = append(stores, to)
			byStore = append(byStore, readers.Move{Kind: to.Kind, Args: to.Config.Args, Dir: s.Target.Dir, Former: mv.from.Store.Config.Args})
		}
		moved := &byStore[slices.Index(stores, mv.to.Store)]
		moved.From = append(moved.From, estate.AsRead(mv.from))
		moved.To = append(moved.To, estate.AsRead(mv.to))
	}
	if len(byStore) == 0 {
		return nil
	}
	changed, err := s.EditReaders(ctx, func(draft *stack.Files) (outcomes []readers.Outcome) {
		for _, moved := range byStore {
			outcomes = append(outcomes, s.Readers.Repoint(draft, moved)...)
		}
		return outcomes
	})
	if changed {
		m.results.NoteEdit("readers edited")
	}
	return err
}
