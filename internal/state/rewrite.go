package state

import (
	"context"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
)

// Rewrite stores the state's very bytes again, so that the object gets the store's present settings, such as its storage key.
func (h *Handle) Rewrite(ctx context.Context, operation string, guard Guard) error {
	return h.Update(ctx, operation, guard, func(tx *Tx) error {
		content := h.content()
		if content.Size == 0 || content.MovedTo != "" || content.Problem != nil {
			return h.CheckUsable()
		}
		same := Replacement{Verbatim: content.Stored}
		// With no key, an envelope is still written as it is, and plaintext has no backup.
		if opened, err := h.Open(ctx); err == nil {
			same.VerbatimMethod = opened.Method
		} else if !fault.Is(err, fault.NoKey) {
			return err
		}
		if _, err := h.Keys.BackupMethod(); !content.Encrypted && fault.Is(err, fault.NoKey) {
			same.NothingToKeep = true
		}
		if err := tx.Replace(ctx, same); err != nil {
			return err
		}
		if h.cache.object.UnderAlternate {
			return fault.New(fault.ReadBack, "%s accepted the write, but is still under the old storage key", h).WithHint(againHint)
		}
		return nil
	})
}

// UnderOtherStorageKey reports whether the store has the state, which has been read, under another key than its settings name.
func (h *Handle) UnderOtherStorageKey(ctx context.Context) (bool, error) {
	if store, ok := h.raw.(backends.ServerKeyed); ok {
		return store.UnderOtherKey(ctx)
	}
	return false, nil
}
