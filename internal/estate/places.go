package estate

import (
	"context"
	"iter"
	"slices"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/readers"
	"github.com/tofuseal/tofuseal/internal/state"
)

// placesInCheckout yields where the stack's encryption block applies, as far as the checkout tells. Only a listed state has a handle.
func (s *Stack) placesInCheckout() iter.Seq2[place, *state.Handle] {
	return s.places([]*state.Store{s.Store, s.destination}, s.readersIndex())
}

// placesAfterMerge adds what only the default branch tells: its readers, and the backend that it has moved the stack to.
func (s *Stack) placesAfterMerge(ctx context.Context) iter.Seq2[place, *state.Handle] {
	stores, indexes := []*state.Store{s.Store, s.destination}, []*readers.Index{s.readersIndex()}
	// If the branch cannot tell, asking it about the first place fails too.
	b, known := s.knownBranch(ctx, s.Store)
	if !known && s.destination != nil {
		b, known = s.knownBranch(ctx, s.destination)
	}
	if known {
		index, _ := b.version.readers()
		stores, indexes = append(stores, s.newerStore(ctx, b)), append(indexes, index)
	}
	return s.places(stores, indexes...)
}

// places yields the listed states, and then those of the stores that the run has not listed: each that
// a reader names, and the default workspace, which stands for the rest where a reader is not known.
func (s *Stack) places(stores []*state.Store, indexes ...*readers.Index) iter.Seq2[place, *state.Handle] {
	stores = slices.DeleteFunc(stores, func(store *state.Store) bool { return store == nil })
	indexes = slices.DeleteFunc(indexes, func(index *readers.Index) bool { return index == nil })
	return func(yield func(place, *state.Handle) bool) {
		seen := map[string]bool{}
		for _, h := range s.All {
			if seen[h.Location()] = true; !yield(placeOf(h), h) {
				return
			}
		}
		workspaces := []string{backends.DefaultWorkspace}
		for _, index := range indexes {
			workspaces = append(workspaces, index.Workspaces()...)
		}
		for _, store := range stores {
			for _, workspace := range workspaces {
				at, err := placeIn(store, workspace)
				if err != nil || seen[at.id.Location] {
					continue
				}
				isRead := slices.ContainsFunc(indexes, func(index *readers.Index) bool { return len(index.Of(at.asRead())) > 0 })
				standsForRest := workspace == backends.DefaultWorkspace && (store != s.Store || len(s.All) == 0)
				if seen[at.id.Location] = true; (isRead || standsForRest) && !yield(at, nil) {
					return
				}
			}
		}
	}
}

// newerStore returns the stack's backend on the branch, if the branch has changed that since the checkout left it.
func (s *Stack) newerStore(ctx context.Context, b branch) *state.Store {
	config, err := s.onBranch(ctx, b)
	if err != nil || config == s.original || !b.hasNewer(s.Target.Dir, b.version.pathsInCheckout(config.BackendFiles(b.version.files))) {
		return nil
	}
	return s.storeOn(b, config)
}

// findDestination notes where a migration takes the stack, since an edit to its keys applies there too.
func (s *Stack) findDestination() {
	switch scope := s.Estate.Scope; {
	case s.Store == nil || s.Detached():
	case scope.To != "":
		s.destination, _, _ = s.OpenNamed(scope.To, s.Store) // The step reports what is wrong with it.
	case scope.At != "":
		s.destination, _ = s.ConfiguredStore()
	}
}
