package steps

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/memo"
)

// CheckBackend tests a store on a scratch key, rather than trusting it.
var CheckBackend = Step{Name: "check-backend", do: checkBackend}

// probe is one test. It returns what it found.
type probe func(ctx context.Context, stateClient, rival backends.StateClient, traits backends.Traits) (string, error)

func checkBackend(ctx context.Context, p *pass) error {
	return p.withScratch(ctx, p.store, func(stateClient, rival backends.StateClient) error {
		for _, test := range []probe{p.probeLock, p.whileLocked(probeWrites), p.whileLocked(probeHistory)} {
			row := p.newRow()
			row.Location = stateClient.Location()
			var err error
			if row.Message, err = test(ctx, stateClient, rival, p.store.traits); err != nil {
				row.Stop(err)
			}
		}
		return nil
	})
}

// withScratch gives two contenders for a key that no workspace uses, and removes it afterwards.
func (r *Run) withScratch(ctx context.Context, in *store, use func(stateClient, rival backends.StateClient) error) error {
	scratcher, ok := in.Backend.(backends.Scratcher)
	if !ok {
		return fault.New(fault.Unsupported, "a %s backend has no place for a scratch key", in.kind.Type)
	}
	name := "tofuseal-check-" + strings.ToLower(rand.Text()[:10])
	stateClient, err := scratcher.Scratch(name)
	if err != nil {
		return err
	}
	rival, err := scratcher.Scratch(name)
	if err != nil {
		return err
	}
	err = use(stateClient, rival)
	ctx, cancel := outlasting(ctx)
	defer cancel()
	if removeErr := stateClient.Remove(ctx); removeErr != nil && !fault.Is(err, fault.PermissionDenied) {
		r.warn("the scratch key %s was not removed: %v", stateClient.Location(), removeErr)
	}
	return err
}

// testLockOf refuses a destination that only pretends to lock. Where the
// credentials reach no scratch key, the state's own lock serves.
func (r *Run) testLockOf(ctx context.Context, st *State) error {
	type tested struct{ Type, Server, EvalScope string }
	place, _ := st.store.config.Args[st.store.kind.LocationArgs[0]].UnmarkDeep()
	_, err := memo.Get(r.cache, tested{st.store.kind.Type, st.store.traits.Server, place.GoString()}, func() (bool, error) {
		test := func(stateClient, rival backends.StateClient) error {
			_, err := r.probeLock(ctx, stateClient, rival, st.store.traits)
			return err
		}
		err := r.withScratch(ctx, st.store, test)
		if st.store.traits.FencedByLock || !fault.Is(err, fault.Unsupported) && !fault.Is(err, fault.PermissionDenied) {
			return true, ignoreUnsupported(err)
		}
		rival, err := st.store.StateClient(st.workspace)
		if err != nil {
			return false, err
		}
		if err = test(st.stateClient, rival); fault.Is(err, fault.Locked) {
			return true, nil // Somebody's lock has just excluded ours.
		}
		return true, err
	})
	return err
}

func ignoreUnsupported(err error) error {
	if fault.Is(err, fault.Unsupported) {
		return nil
	}
	return err
}

// holding runs work with the state client locked.
func (r *Run) holding(ctx context.Context, stateClient backends.StateClient, work func() error) error {
	err := stateClient.Lock(ctx, r.newLock("check-backend"))
	if err == nil {
		err = work()
	}
	ctx, cancel := outlasting(ctx)
	defer cancel()
	return errors.Join(err, stateClient.Unlock(ctx))
}

func (r *Run) whileLocked(test probe) probe {
	return func(ctx context.Context, stateClient, rival backends.StateClient, traits backends.Traits) (found string, err error) {
		err = r.holding(ctx, stateClient, func() (err error) {
			found, err = test(ctx, stateClient, rival, traits)
			return err
		})
		return found, err
	}
}

func (r *Run) probeLock(ctx context.Context, stateClient, rival backends.StateClient, traits backends.Traits) (string, error) {
	if !traits.Locks {
		return "locks: none are configured", nil
	}
	err := r.holding(ctx, stateClient, func() error {
		err := r.holding(ctx, rival, func() error {
			return fault.New(fault.UnsafeStore, "two contenders both got the lock on %s: the store only pretends to lock", stateClient.Location()).
				WithHint("Two applies could overwrite each other there. Use another store, or another kind of lock.")
		})
		if fault.Is(err, fault.Locked) {
			return nil
		}
		return err
	})
	return "locks: two contenders exclude each other", err
}

func scratchState(serial int) []byte {
	return fmt.Appendf(nil, `{"version":4,"terraform_version":"1.7.0","serial":%d,"lineage":"tofuseal-check","outputs":{},"resources":[]}`, serial)
}

// writeScratch returns what it wrote over.
func writeScratch(ctx context.Context, stateClient backends.StateClient, serial int) (backends.Object, error) {
	over, err := stateClient.Read(ctx)
	if err == nil {
		err = stateClient.Write(ctx, scratchState(serial), over)
	}
	if err != nil {
		return over, err
	}
	stored, err := stateClient.Read(ctx)
	if err == nil && !bytes.Equal(stored.Data, scratchState(serial)) {
		err = fault.New(fault.UnsafeStore, "the store does not return what was just written")
	}
	return over, err
}

func probeWrites(ctx context.Context, stateClient, _ backends.StateClient, traits backends.Traits) (string, error) {
	if _, err := writeScratch(ctx, stateClient, 1); err != nil {
		return "", err
	}
	stale, err := writeScratch(ctx, stateClient, 2)
	if err != nil || !traits.ConditionalWrites {
		return "conditional writes: this backend has none; writes read back", err
	}
	switch err := stateClient.Write(ctx, scratchState(3), stale); {
	case err == nil:
		return "", fault.New(fault.UnsafeStore, "the store accepted a write whose condition did not hold").
			WithHint("Only the lock protects a state there.")
	case !fault.Is(err, fault.Conflict):
		return "", err
	}
	return "conditional writes: honoured", nil
}

func probeHistory(ctx context.Context, stateClient, _ backends.StateClient, _ backends.Traits) (string, error) {
	const off = "versioning: off; only backups can undo a write"
	versioned, ok := stateClient.(backends.Versioned)
	if !ok {
		return "versioning: this backend has none; only backups can undo a write", nil
	}
	replaced, err := writeScratch(ctx, stateClient, 4)
	if err != nil {
		return "", err
	}
	versions, err := versioned.Versions(ctx)
	if fault.Is(err, fault.Unsupported) || fault.Is(err, fault.PermissionDenied) {
		return "versioning: not checked (" + string(fault.ReasonOf(err)) + ")", nil
	}
	if err != nil || len(versions) == 0 {
		return off, err
	}
	for _, version := range versions {
		data, err := versioned.ReadVersion(ctx, version)
		if fault.Is(err, fault.Retained) {
			return "versioning: off, but the store can undelete what was replaced", nil
		}
		if err != nil || bytes.Equal(data, replaced.Data) {
			return "versioning: on, and an old version reads back", err
		}
	}
	return "", fault.New(fault.UnsafeStore, "the store lists old versions, but none has what was replaced")
}
