package estate

import (
	"context"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/state"
)

// implicitStore is where the states are when there is no backend block.
func (s *Stack) implicitStore() (*state.Store, error) {
	return s.Estate.states.Open(stack.Backend{Type: backends.LocalType}, s.Config().Dir())
}

// IsImplicit reports whether a store is the one that the stack has with no backend block.
func (s *Stack) IsImplicit(store *state.Store) bool {
	implicit, err := s.implicitStore()
	return err == nil && SameBackend(implicit, store)
}

// SameBackend reports whether two stores keep every workspace in the same place.
func SameBackend(a, b *state.Store) bool { return backendID(a) == backendID(b) }

// backendID is equal for stores that keep every workspace in the same place.
func backendID(store *state.Store) (id [2]backups.StateID) {
	id[0], _ = store.ID(backends.DefaultWorkspace)
	id[1], _ = store.ID("any")
	return id
}

// HideFences is called once the block names inUse. Whatever a block says,
// "tofu init" reads the implicit local states, and would stop at a fence there.
func (s *Stack) HideFences(ctx context.Context, inUse *state.Store) error {
	if s.Detached() {
		return nil
	}
	implicit, err := s.implicitStore()
	if err != nil {
		return err
	}
	workspaces, err := implicit.Workspaces(ctx)
	if err != nil {
		return err
	}
	for _, workspace := range workspaces {
		if implicit.SameState(inUse, workspace) {
			continue
		}
		h, err := s.NewHandle(implicit, workspace)
		if err != nil {
			return err
		}
		hidden, err := h.HideFence(ctx)
		if err != nil {
			return err
		}
		if hidden != "" {
			s.Estate.Console.Say("%s: the fenced copy is now %s, since `tofu init` would stop at it.", s.Name(), disk.Display(hidden))
		}
	}
	return nil
}
