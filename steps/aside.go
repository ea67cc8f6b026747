package steps

import (
	"context"
	"fmt"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/stack"
)

// implicitStore is where the states are when there is no backend block.
func (s *Subject) implicitStore() (*store, error) {
	return s.openStore(stack.Backend{Type: backends.LocalType}, s.stack.Dir())
}

func (s *Subject) isImplicit(other *store) bool {
	implicit, err := s.implicitStore()
	return err == nil && sameStore(implicit, other, backends.DefaultWorkspace) && sameStore(implicit, other, "any")
}

// setAsideFences is called once the block names inUse. Whatever a block says,
// "tofu init" reads the implicit local states, and would stop at a fence there.
func (p *pass) setAsideFences(ctx context.Context, inUse *store) error {
	if p.DryRun || p.stack.Detached {
		return nil
	}
	implicit, err := p.implicitStore()
	if err != nil {
		return err
	}
	workspaces, err := implicit.Workspaces(ctx)
	if err != nil {
		return err
	}
	for _, workspace := range workspaces {
		st, err := p.newState(implicit, workspace)
		if err != nil {
			return err
		}
		obstacle, ok := st.stateClient.(backends.Hider)
		if !ok || !obstacle.Visible() || sameStore(implicit, inUse, workspace) {
			continue
		}
		seen, err := st.read(ctx)
		if err != nil {
			return err
		}
		if seen.movedTo == "" {
			continue
		}
		p.touched.Store(true)
		aside, err := obstacle.Hide()
		if err != nil {
			return withDefaultHint(fmt.Errorf("cannot set %s aside, where it stops `tofu init`: %w", st.shown(), err), "The states have moved. Run the same command again.")
		}
		p.say("%s: the fenced copy is now %s, since `tofu init` would stop at it.", p.target.Name, disk.Display(aside))
	}
	return nil
}
