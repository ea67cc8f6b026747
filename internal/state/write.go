package state

import (
	"bytes"
	"context"
	"fmt"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

const againHint = "The state is whole, either old or new. Run the same command again."

func (h *Handle) errOvertaken() error {
	return fault.New(fault.Conflict, "somebody else wrote %s at the same time", h).
		WithHint("Their state was left in place. Check it, then run the same command again.")
}

// put writes over the last read, and reads back.
func (h *Handle) put(ctx context.Context, next *statefile.File) error {
	if err := h.takeBack(ctx); err != nil {
		h.forget()
		return err
	}
	old := h.Snapshot()
	stored, err := h.writeAndReadBack(ctx, h.cache.object, next.Bytes)
	h.forget()
	if err != nil {
		return err
	}
	stored.Data = next.Bytes
	h.cache = &cache{snapshot: Describe(next, h.Store.Traits), object: stored, file: next}
	h.cache.snapshot.Modified = stored.Modified
	h.written = true
	h.wasPlaintext = h.wasPlaintext || old.Size > 0 && !old.Encrypted && !old.Blank
	return nil
}

// writeAndReadBack writes a second time only if the store damaged the first.
func (h *Handle) writeAndReadBack(ctx context.Context, over backends.Object, data []byte) (backends.Object, error) {
	for attempt := 1; ; attempt++ {
		if err := h.client.Write(ctx, data, over); err != nil {
			return over, fault.WithDefaultHint(h.cannot("write", err), againHint)
		}
		stored, err := h.client.Read(limits.Expecting(ctx, data))
		switch {
		case err != nil:
			return over, fault.WithDefaultHint(fmt.Errorf("cannot read %s back: %w", h, err), againHint)
		case bytes.Equal(stored.Data, data):
			return stored, nil
		case bytes.Equal(stored.Data, over.Data) && attempt == 1:
			return over, fault.New(fault.ReadBack, "%s accepted the write, but still holds the old state", h).WithHint(againHint)
		}
		if _, err := statefile.Parse(stored.Data); err == nil {
			return over, h.errOvertaken()
		}
		if attempt > 1 {
			return over, fault.New(fault.ReadBack, "%s accepted the write twice, but holds a damaged state", h).
				WithHint("The store is faulty. The state was backed up first: `tofuseal restore` lists the backups.")
		}
		over = stored
	}
}
