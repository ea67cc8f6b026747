package state

import (
	"context"

	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/fence"
	"github.com/tofuseal/tofuseal/internal/keys"
)

// ErrNotEncrypted is for a step that needs an encrypted state.
var ErrNotEncrypted = fault.New(fault.NotEncrypted, "the state is plaintext").
	WithHint("Nothing was changed. Run `tofuseal encrypt-with-fallback` first.")

// Decrypt returns the payload, opened with the chain or else with --from-key.
func (h *Handle) Decrypt(ctx context.Context) (encryption.Opened, error) {
	return h.open(ctx, true)
}

// Open is like Decrypt, but returns no payload, and so need not read a state that it has opened before.
func (h *Handle) Open(ctx context.Context) (encryption.Opened, error) {
	opened, err := h.open(ctx, false)
	opened.Payload = nil
	return opened, err
}

// Opened returns what last opened the state, with no payload. ok is false if nothing has.
func (h *Handle) Opened() (opened encryption.Opened, ok bool) {
	if h.cache == nil || h.cache.opened == nil {
		return opened, false
	}
	opened = *h.cache.opened
	opened.Payload = nil
	return opened, true
}

func (h *Handle) open(ctx context.Context, needsPayload bool) (encryption.Opened, error) {
	primary, err := h.Keys.Primary()
	if err != nil {
		return encryption.Opened{}, err
	}
	// A primary that cannot be evaluated has no fingerprint, and decrypting says why.
	fingerprint, _ := primary.Fingerprint()
	if c := h.cache; c != nil && c.opened != nil && (c.openedFor == fingerprint || !c.snapshot.Encrypted) {
		if c.opened.Payload != nil || !needsPayload {
			return *c.opened, nil
		}
	}
	content, err := h.Load(ctx)
	if err != nil {
		return encryption.Opened{}, err
	}
	if !content.Exists {
		return encryption.Opened{}, h.ErrMissing(ctx)
	}
	opened, err := h.Keys.Decrypt(ctx, fence.Lift(content.Stored, h.Store.Traits))
	if err != nil {
		return opened, err
	}
	// Envelopes from OpenTofu 1.7 have these only inside.
	c := h.cache
	c.snapshot.Lineage, c.snapshot.Serial, c.snapshot.Blank = opened.Payload.Lineage, opened.Payload.Serial, opened.Payload.Blank
	c.opened, c.openedFor = new(opened), fingerprint
	return opened, content.Problem
}

// Identify returns a snapshot whose lineage and serial are known. That seldom takes a key.
func (h *Handle) Identify(ctx context.Context) (Snapshot, error) {
	snapshot, err := h.Read(ctx)
	if err == nil && snapshot.Encrypted && snapshot.Lineage == "" {
		_, err = h.Open(ctx)
	}
	return h.Snapshot(), err
}

// IsUnder reports whether the primary alone reads the state, as it was last opened.
func (h *Handle) IsUnder(primary *encryption.Method) bool {
	if primary.Plain() {
		return !h.Snapshot().Encrypted
	}
	opened, ok := h.Opened()
	return ok && h.Snapshot().Encrypted && opened.Level == 0
}

// RequirePrimary fails unless there is a primary, it is --key if that was given, and it alone opens the state.
func (h *Handle) RequirePrimary(ctx context.Context) error {
	primary, err := h.Keys.Primary()
	switch {
	case err != nil:
		return err
	case primary == nil && !h.Snapshot().Encrypted:
		return ErrNotEncrypted
	case primary == nil:
		return keys.ErrNoKey
	}
	if err := h.Keys.CheckGivenIsPrimary(); err != nil {
		return err
	}
	opened, err := h.Open(ctx)
	switch {
	case err != nil || h.IsUnder(primary):
		return err
	case !h.Snapshot().Encrypted:
		return ErrNotEncrypted
	}
	step := "re-encrypt"
	if primary.Plain() {
		step = "decrypt"
	}
	return fault.New(fault.NeedsFallback, "the primary does not open the state; only %s does", opened.Method.Address()).
		WithHint("Nothing was changed. Run `tofuseal %s` first.", step)
}

// OpensWithChain reports whether the configuration, with no --from-key, reads the state.
func (h *Handle) OpensWithChain(ctx context.Context) bool {
	chain, _ := h.Keys.Chain()
	if !h.Snapshot().Encrypted {
		return chain.AcceptsPlaintext()
	}
	opened, err := h.Open(ctx)
	return err == nil && opened.Level < len(chain)
}
