package verifylineage

import (
	"cmp"
	"context"
	"fmt"

	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/lineage"
	"github.com/tofuseal/tofuseal/internal/state"
)

// readAgainst returns what --against says of each workspace.
func readAgainst(ctx context.Context, s *estate.Stack, against string) (map[string]lineage.Reference, error) {
	if against == "" {
		return nil, nil
	}
	others, err := statesOf(ctx, s, against)
	if err != nil {
		return nil, fmt.Errorf("--against: %w", err)
	}
	references := map[string]lineage.Reference{}
	for _, other := range others {
		snapshot, err := other.Identify(ctx)
		other.Close()
		if err := cmp.Or(err, snapshot.Problem); err != nil {
			return nil, fmt.Errorf("--against: %w", err)
		}
		workspace := other.Workspace
		if len(others) == 1 && len(s.States) == 1 {
			workspace = s.States[0].Workspace
		}
		if snapshot.Exists {
			references[workspace] = lineage.Reference{What: other.String(), Lineage: snapshot.Lineage, Serial: snapshot.Serial}
		}
	}
	if len(references) == 0 {
		return nil, fault.New(fault.NotFound, "--against names no state")
	}
	return references, nil
}

func statesOf(ctx context.Context, s *estate.Stack, argument string) ([]*state.Handle, error) {
	targets, err := s.Estate.Expand(ctx, argument)
	if err != nil {
		return nil, err
	}
	if targets[0].Found {
		return nil, fault.New(fault.Usage, "it takes one stack, file or URL")
	}
	other := s.Estate.NewStack(targets[0])
	other.Keys.Given = s.Keys.Given
	if err := other.Locate(ctx); err != nil || !other.Detached() || other.Store.Traits.Local || len(s.States) < 2 {
		return other.All, err
	}
	// A URL stands for a whole backend, where a stack's workspaces are compared with it.
	workspaces, err := other.Store.Workspaces(ctx)
	other.All = nil
	for _, workspace := range workspaces {
		if _, err := other.AddState(workspace); err != nil {
			return nil, err
		}
	}
	return other.All, err
}
