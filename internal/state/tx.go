package state

import (
	"context"
	"sync"

	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

// Guard is what the rest of the estate has to say about a change to a state.
type Guard interface {
	// CheckPins fails unless the state, as last read, is the one that its stack expects.
	CheckPins(ctx context.Context, h *Handle) error
	// CheckWrite fails if somebody could not open the state once it is under that method.
	// With stale, time has passed, and earlier answers must not be reused.
	CheckWrite(ctx context.Context, h *Handle, next *encryption.Method, stale bool) error
}

// WithoutPins is the guard for a write whose purpose is to replace the expected state.
func WithoutPins(guard Guard) Guard { return withoutPins{guard} }

type withoutPins struct{ Guard }

func (withoutPins) CheckPins(context.Context, *Handle) error { return nil }

// Tx is a state whose lock is held.
type Tx struct {
	h         *Handle
	guard     Guard
	operation string
	waited    bool
}

// Update takes the lock, reads the state, checks the pins, runs work and unlocks.
// operation names the step in the lock and in backups.
func (h *Handle) Update(ctx context.Context, operation string, guard Guard, work func(*Tx) error) error {
	if h.Snapshot().Size > 0 {
		if err := h.CheckLockingKnown(); err != nil {
			return err
		}
	}
	return h.update(ctx, operation, guard, lockRequest{info: h.Store.services.newLock(operation)}, work)
}

func (h *Handle) update(ctx context.Context, operation string, guard Guard, request lockRequest, work func(*Tx) error) error {
	return h.withLock(ctx, request, func(waited bool) error {
		if h.Snapshot().Problem == nil {
			if err := guard.CheckPins(ctx, h); err != nil {
				return err
			}
		}
		return work(&Tx{h: h, guard: guard, operation: operation, waited: waited})
	})
}

// CheckLockingKnown refuses a state that tofu may lock in another way than this run would.
func (h *Handle) CheckLockingKnown() error {
	if hint := h.Store.LockingUnknown; hint != "" {
		return fault.New(fault.Usage, "the URL does not say how tofu locks %s, and no stack here names it", h).
			WithHint("Nothing was changed. Name the stack's directory in place of the URL, or %s", hint)
	}
	return nil
}

// Replacement is what a step wants stored.
type Replacement struct {
	// Payload is stored under Sealer, with Serial in place of its own.
	Payload *statefile.File
	Serial  uint64
	Sealer  *encryption.Sealer
	// Load, if set, returns Payload once the backup is stored.
	Load func() (*statefile.File, error)
	// Verbatim, if set, is an envelope that is stored as it is. VerbatimMethod opens it, if that is known.
	Verbatim       *statefile.File
	VerbatimMethod *encryption.Method

	// SameContent says that Payload is the live one but for its serial.
	SameContent bool
	// Displaces says that the live state is overruled by force.
	Displaces bool
	// NothingToKeep says that the live state needs no backup: it is a placeholder, or is kept whole elsewhere.
	NothingToKeep bool
	// WasEncrypted says that Payload comes from an encrypted state, whatever is stored now.
	WasEncrypted bool
	// BeforeWrite, if set, runs once nothing but the store can fail the write.
	BeforeWrite func() error
}

// Replace is the one write path. In this order, it
//
//  1. asks the guard;
//  2. stores a backup of the old bytes, and reads it back;
//  3. encrypts the new ones, and opens them again with a key that the service unwrapped;
//  4. writes, conditionally where the store can;
//  5. reads back.
//
// Stopping anywhere leaves the old state or the new, and a backup before either changes.
func (tx *Tx) Replace(ctx context.Context, with Replacement) error {
	h := tx.h
	if err := tx.allow(ctx, with); err != nil {
		return err
	}
	var next *statefile.File
	var digest string
	seal := sync.OnceValue(func() (err error) {
		if next = with.Verbatim; next == nil {
			next, err = with.Sealer.SealAs(ctx, with.Payload, with.Serial)
			with.Payload = nil // This frees it.
		}
		if err == nil && with.SameContent && next.Kind == statefile.Envelope {
			digest = backups.Digest(next.Bytes)
		}
		return err
	})
	// A large state is sealed only once its backup is stored, so that the two are never in memory together.
	var meanwhile sync.WaitGroup
	defer meanwhile.Wait()
	if with.Load == nil && !h.isLarge() {
		meanwhile.Go(func() { _ = seal() })
	}
	complete := func(m *backups.Manifest) error {
		if err := tx.prepare(ctx, &with); err != nil {
			return err
		}
		if err := seal(); err != nil {
			return err
		}
		m.Displaced, m.ReplacedBy = with.Displaces, digest
		return h.CheckFits(next)
	}
	var err error
	if h.Snapshot().Size == 0 || with.NothingToKeep {
		err = complete(&backups.Manifest{})
	} else {
		err = h.backUp(ctx, tx.operation, with.Sealer, complete)
	}
	if err == nil && with.BeforeWrite != nil {
		err = with.BeforeWrite()
	}
	if err == nil {
		err = h.put(ctx, next)
	}
	if err == nil && with.Verbatim == nil {
		h.cache.opened = &encryption.Opened{Method: with.Sealer.Method, Keys: with.Sealer.Keys}
		h.cache.openedFor, _ = with.Sealer.Method.Fingerprint()
	}
	return err
}

// prepare makes room for the new bytes, and loads the payload if that was left until now.
func (tx *Tx) prepare(ctx context.Context, with *Replacement) (err error) {
	h := tx.h
	// The size comes first: the payload of a smaller state belongs to the goroutine that seals it.
	if h.isLarge() && with.Verbatim == nil && h.cache.file != with.Payload {
		h.setAside()
	}
	if with.Load == nil {
		return nil
	}
	if with.Payload, err = with.Load(); err != nil {
		return err
	}
	return h.CheckOwnKey(ctx, with.Payload, with.Sealer.Method)
}

func (tx *Tx) allow(ctx context.Context, with Replacement) error {
	h := tx.h
	if backups.IsBackup(h.Location()) {
		return fault.New(fault.Usage, "%s is a backup, and backups are never overwritten", h)
	}
	if with.Verbatim != nil {
		return tx.guard.CheckWrite(ctx, h, with.VerbatimMethod, tx.waited)
	}
	method, live := with.Sealer.Method, h.Snapshot()
	if err := h.CheckStaysEncrypted(method, with.WasEncrypted || live.Encrypted && !with.NothingToKeep); err != nil {
		return err
	}
	if with.Load == nil {
		if err := h.CheckOwnKey(ctx, with.Payload, method); err != nil {
			return err
		}
	}
	return tx.guard.CheckWrite(ctx, h, method, tx.waited)
}

// CheckStaysEncrypted refuses plaintext that nobody asked for. A nil method is
// the lack of a key; the unencrypted method has been chosen by somebody.
func (h *Handle) CheckStaysEncrypted(method *encryption.Method, wasEncrypted bool) error {
	if method == nil && wasEncrypted && !h.Keys.Given().Plaintext {
		return fault.New(fault.NoKey, "the state was encrypted, and no key is configured to write it with").
			WithHint("Nothing was changed. Configure the key, or set TF_ENCRYPTION as you do for tofu. To store it unencrypted, pass --plaintext.")
	}
	return nil
}
