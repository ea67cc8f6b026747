package migrate

import (
	"context"
	"fmt"
	"slices"

	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/state"
)

// moveLatecomers moves the workspaces that somebody has created at the source meanwhile, until a
// listing shows no more. No lock prevents that, and the edited backend would hide them.
func (m *migration) moveLatecomers(ctx context.Context) error {
	s := m.stack
	if s.Detached() || m.KeepSource || m.destination == nil {
		return nil
	}
	if len(s.Estate.Options.Workspaces) > 0 {
		return m.checkNoLatecomers(ctx)
	}
	sources := []*state.Store{s.Store}
	if estate.SameBackend(s.Store, m.destination) {
		sources = m.formerStores(ctx, m.moves[0].from)
	}
	for _, source := range sources {
		for {
			late, err := m.latecomers(ctx, source)
			if err != nil {
				return fault.WithDefaultHint(fmt.Errorf("cannot look for new workspaces at the source: %w", err),
					"The states that were there have moved. Run the same command again.")
			}
			if len(late) == 0 {
				break
			}
			m.moves = append(m.moves, late...)
			m.each(ctx, late, func(ctx context.Context, mv *move, row *report.Result) error {
				if err := m.check(ctx, mv, row); err != nil || !mv.copies && !mv.fences {
					return err
				}
				if err := m.stack.CheckMove(ctx, mv.from, false); err != nil && m.From == "" {
					return err
				}
				return m.copyAndFence(ctx, mv, row)
			})
			if m.results.Stopped() {
				return nil
			}
		}
	}
	return nil
}

// checkNoLatecomers is for a run with --workspace, which moves no other and must not hide one either.
func (m *migration) checkNoLatecomers(ctx context.Context) error {
	if !m.edits {
		return nil
	}
	late, err := m.latecomers(ctx, m.stack.Store)
	for _, mv := range late {
		if snapshot := mv.from.Snapshot(); snapshot.MovedTo == "" && !snapshot.Vacant() {
			return errLeftBehind([]*state.Handle{mv.from})
		}
	}
	if fault.Is(err, fault.PermissionDenied) {
		return nil // A login that may not list names the workspaces itself.
	}
	return err
}

// latecomers returns a move for each live state in source that has none yet, and for each fence that a reader still names.
func (m *migration) latecomers(ctx context.Context, source *state.Store) (late []*move, _ error) {
	err := m.stack.Estate.Pool.Do(ctx, func(ctx context.Context) error {
		workspaces, err := source.Workspaces(ctx)
		if err != nil {
			return err
		}
		known := map[string]bool{}
		for _, mv := range m.moves {
			known[mv.from.Location()] = true
		}
		for _, workspace := range workspaces {
			from, err := m.stack.NewHandle(source, workspace)
			if err != nil {
				return err
			}
			if known[from.Location()] {
				continue
			}
			snapshot, err := from.Read(ctx)
			if from.Close(); err != nil {
				return err
			}
			// A first apply may be under way in a workspace that is still blank, so that one moves too.
			if snapshot.Size == 0 || snapshot.Vacant() && isDefault(from) || snapshot.MovedTo != "" && len(m.stack.ReadsOf(from)) == 0 {
				continue
			}
			to, err := m.destinationOf(from, "")
			if err != nil {
				return fmt.Errorf("the workspace %s: %w", workspace, err)
			}
			if mv := (&move{from: from, to: to}); snapshot.MovedTo == "" || snapshot.MovedTo == mv.pair().FenceText() {
				late = append(late, mv)
			}
		}
		return nil
	})
	return late, err
}

// formerStores returns the backends that the stack is known to have left, where an outdated checkout can still create a
// workspace. A fence that names one of its states proves that. One that cannot be reached is named, since it may be gone.
func (m *migration) formerStores(ctx context.Context, of *state.Handle) (stores []*state.Store) {
	s := m.stack
	for _, former := range s.FormerStates(ctx, of) {
		isKnown := func(store *state.Store) bool { return estate.SameBackend(store, former.Store) }
		if isKnown(s.Store) || slices.ContainsFunc(stores, isKnown) {
			continue
		}
		err := s.Estate.Pool.Do(ctx, func(ctx context.Context) error {
			defer former.Close()
			snapshot, err := former.Read(ctx)
			if slices.ContainsFunc(s.All, func(h *state.Handle) bool { return snapshot.MovedTo == (state.Move{From: former, To: h}).FenceText() }) {
				stores = append(stores, former.Store)
			}
			return err
		})
		if err != nil && !fault.Is(err, fault.NotFound) {
			s.Estate.Console.Warn("%s: its old location was not searched for new workspaces: %v.", s.Label(), err)
		}
	}
	return stores
}
