package state

import (
	"context"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backends/probe"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/memo"
)

// Probe tests the store on a scratch key, and returns that key's location.
func (s *Store) Probe(ctx context.Context) (location string, results []probe.Result, err error) {
	err = s.prober().OnScratch(ctx, s.backend, func(client, rival backends.StateClient) error {
		location, results = client.Location(), s.prober().All(ctx, client, rival)
		return nil
	})
	return location, results, err
}

func (s *Store) prober() probe.Prober {
	return probe.Prober{
		Type: s.Kind.Type, Traits: s.Traits, Warn: s.services.Console.Warn,
		NewLock: func() backends.LockInfo { return s.services.newLock("check-backend") },
	}
}

// TestLock refuses a store that only pretends to lock, and tests each once a run.
// Where the credentials reach no scratch key, the state's own lock serves.
func (h *Handle) TestLock(ctx context.Context) error {
	store := h.Store
	if !store.Traits.Locks {
		return nil
	}
	type tested struct {
		Type, Server, Place string
		Locks               hclargs.Values
	}
	place, _ := store.Config.Args[store.Kind.LocationArgs[0]].UnmarkDeep()
	key := tested{store.Kind.Type, store.Traits.Server, place.GoString(), Locks(store.Kind, store.Config.Args)}
	_, err := memo.Get(store.services.Cache, key, func() (bool, error) {
		return true, store.services.Effects.Probe(func() error { return h.testLock(ctx) })
	})
	return err
}

func (h *Handle) testLock(ctx context.Context) error {
	prober := h.Store.prober()
	test := func(client, rival backends.StateClient) error {
		_, err := prober.Lock(ctx, client, rival)
		return err
	}
	err := prober.OnScratch(ctx, h.Store.backend, test)
	switch unsupported := fault.Is(err, fault.Unsupported); {
	case unsupported && h.Store.Traits.FencedByLock:
		return nil
	case h.Store.Traits.FencedByLock, !unsupported && !fault.Is(err, fault.PermissionDenied):
		return err
	}
	if err = test(h.raw, h.Another().raw); fault.Is(err, fault.Locked) {
		return nil // Somebody's lock has just excluded ours.
	}
	return err
}
