package estate

import (
	"cmp"
	"context"
	"slices"

	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/internal/workers"
)

// GroupByState locates the stacks, and groups those that have a stored state in
// common. A group is worked on in order: the first stack writes the state, and the
// others find that done, but still get their configuration edited.
//
// A state is known by its own location. Stacks that differ only in where they keep
// named workspaces have the default one in common, and nothing else.
func (e *Estate) GroupByState(ctx context.Context, stacks []*Stack) (groups [][]*Stack) {
	workers.Each(stacks, e.Pool.Size(), func(_ int, s *Stack) { _ = s.Locate(ctx) }) // The first step reports a failure.

	owners, seen := map[backups.StateID]*Stack{}, map[[2]backups.StateID]bool{}
	groupOf := map[*Stack]int{}
	for _, s := range stacks {
		groupOf[s] = len(groups)
		groups = append(groups, []*Stack{s})
		if s.err != nil || s.Detached() {
			continue
		}
		if s.Store != nil {
			s.twin, seen[backendID(s.Store)] = seen[backendID(s.Store)], true
		}
		follows := s.claimStates(ctx, owners)
		for _, owner := range follows {
			e.Console.Warn("%s and %s point at the same state. It is handled once, and both configurations are kept in step.", owner.Label(), s.Label())
		}
		// The environments of one directory have its files in common.
		if first := s.Directory.Stacks[0]; first != s {
			follows = append(follows, first)
		}
		for _, owner := range follows {
			if into, from := min(groupOf[owner], groupOf[s]), max(groupOf[owner], groupOf[s]); into != from {
				for _, member := range groups[from] {
					groupOf[member] = into
				}
				groups[into], groups[from] = append(groups[into], groups[from]...), nil
			}
		}
	}
	return slices.DeleteFunc(groups, func(group []*Stack) bool { return group == nil })
}

// claimStates takes the states that have no owner yet, and returns the stacks that this one has to follow.
func (s *Stack) claimStates(ctx context.Context, owners map[backups.StateID]*Stack) (follows []*Stack) {
	s.duplicates = map[*state.Handle]string{}
	for _, h := range s.All {
		owner := owners[h.ID()]
		if owner == nil {
			owners[h.ID()] = s
			continue
		}
		s.duplicates[h] = owner.Label()
		if SameBackend(s.Store, owner.Store) || s.Estate.mayExist(ctx, h) {
			follows = append(follows, owner)
			s.follows = cmp.Or(owner.follows, &owner.Target)
		}
	}
	return follows
}

func (e *Estate) mayExist(ctx context.Context, h *state.Handle) bool {
	exists, _ := memo.Get(e.Cache, h.ID(), func() (bool, error) {
		snapshot, err := h.Another().Read(ctx)
		return snapshot.Exists || err != nil, nil
	})
	return exists
}

// DuplicateOf returns the name of an earlier target that has the same state, or "".
func (s *Stack) DuplicateOf(h *state.Handle) string { return s.duplicates[h] }

// IsTwin reports whether an earlier target has the very same backend.
func (s *Stack) IsTwin() bool { return s.twin }

// placeholder is what {stack} stands for. Stacks that share a state must come to one key and one location.
func (s *Stack) placeholder() string { return cmp.Or(s.follows, &s.Target).Placeholder() }
