package steps

import (
	"context"
	"fmt"
	"slices"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
)

// deletedWorkspaces returns those of which only old versions are left. A URL or
// --workspace names the states that it means, and so has none.
func (s *Subject) deletedWorkspaces(ctx context.Context) (deleted []*State, _ error) {
	lister, ok := s.store.Backend.(backends.DeletedWorkspaceLister)
	if !ok || s.stack.Detached || len(s.Workspaces) > 0 {
		return nil, nil
	}
	var recorded []string
	if err := s.bounded(ctx, func(ctx context.Context) (err error) {
		recorded, err = lister.RecordedWorkspaces(ctx)
		return err
	}); err != nil {
		return nil, fmt.Errorf("cannot look for deleted workspaces: %w", err)
	}
	for _, workspace := range recorded {
		if s.state(workspace) != nil {
			continue
		}
		st, err := s.newState(s.store, workspace)
		if err != nil {
			return nil, err
		}
		st.seen, st.deleted = &sight{}, true
		deleted = append(deleted, st)
	}
	return deleted, nil
}

// checkAdopted protects a deleted workspace's copies: no live state shows that they are obsolete.
func (st *State) checkAdopted(lineage string) error {
	if !st.deleted || slices.Contains(st.subject.Adopt, lineage) {
		return nil
	}
	return fault.New(fault.LineageMismatch, "its workspace was deleted; if that was meant, --adopt %q purges its copies", lineage)
}
