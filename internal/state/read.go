package state

import (
	"bytes"
	"cmp"
	"context"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/fence"
	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

// cache is the last read. Its bytes may be dropped; the snapshot stays.
type cache struct {
	snapshot Snapshot
	object   backends.Object
	// file is nil once the bytes are dropped.
	file *statefile.File
	// opened is set once the state has been opened, with the fingerprint openedFor as the primary.
	opened    *encryption.Opened
	openedFor string
	// ownKeyChecked is the fingerprint of a key that this content is known not to manage.
	ownKeyChecked string
	// share is what the bytes take of Services.Kept.
	share int64
	// asideChecksum is that of the stored bytes, while they are set aside.
	asideChecksum *uint64
}

// WasRead reports whether there is a snapshot.
func (h *Handle) WasRead() bool { return h.cache != nil }

// Snapshot returns the last read, which is zero if there was none.
func (h *Handle) Snapshot() Snapshot {
	if h.cache == nil {
		return Snapshot{}
	}
	return h.cache.snapshot
}

// Read asks the store, unless this run has done so.
func (h *Handle) Read(ctx context.Context) (Snapshot, error) {
	if h.cache != nil {
		return h.cache.snapshot, nil
	}
	err := h.fetch(ctx)
	if err == nil && h.cache.object.Unfinished && h.Store.services.Writes {
		// Taking the lock completes the write.
		err = h.passLock(ctx)
	}
	return h.Snapshot(), err
}

// Load is like Read, and also returns the bytes.
func (h *Handle) Load(ctx context.Context) (Content, error) {
	snapshot, err := h.Read(ctx)
	if err == nil && snapshot.Exists && h.cache.file == nil {
		err = h.fetch(ctx)
	}
	if err != nil {
		return Content{}, err
	}
	return h.content(), nil
}

// Reload always asks the store.
func (h *Handle) Reload(ctx context.Context) (Content, error) {
	if err := h.fetch(ctx); err != nil {
		return Content{}, err
	}
	return h.content(), nil
}

func (h *Handle) content() Content { return Content{h.cache.snapshot, h.cache.file} }

// fetch asks the store. What was derived from the same bytes is not derived again.
func (h *Handle) fetch(ctx context.Context) error {
	old := cmp.Or(h.cache, &cache{})
	object, err := h.client.Read(limits.Expecting(ctx, old.object.Data))
	if err != nil {
		return h.cannot("read", err)
	}
	if old.file != nil && old.snapshot.Problem == nil && object.Suspect == nil && bytes.Equal(old.object.Data, object.Data) {
		object.Data = old.object.Data
		old.object = object
		return nil
	}
	next := h.parse(object)
	if h.Store.Traits.FencedByLock && object.Exists {
		holder, err := h.client.Holder(ctx)
		if err != nil {
			return err
		}
		next.snapshot.MovedTo = fence.InLock(holder)
	}
	h.dropBytes()
	h.cache = next
	return nil
}

func (h *Handle) parse(object backends.Object) *cache {
	c := &cache{object: object}
	if object.Exists {
		file, err := statefile.Parse(object.Data)
		if err == nil && file.Kind == statefile.Plan {
			err = fault.New(fault.Damaged, "it is a plan or another archive, not a state")
		}
		if err != nil {
			file = statefile.NewOpaque(object.Data)
		}
		c.file, c.snapshot = file, Describe(file, h.Store.Traits)
		c.snapshot.Problem = h.unusable(err)
		c.snapshot.Foreign = isForeign(file, h.Location())
	}
	c.snapshot.Modified, c.snapshot.Replicated = object.Modified, object.Replicated
	if object.Suspect != nil {
		c.snapshot.Problem = object.Suspect
	}
	if object.Unfinished && !h.Store.services.Writes {
		c.snapshot.Problem = fault.New(fault.Interrupted, "a run was killed while it wrote %s", h).
			WithHint("Nothing is lost. Run that command again before you run tofu; it completes the write.")
	}
	return c
}

func (h *Handle) unusable(err error) error {
	if err == nil {
		return nil
	}
	wrapped := fault.New(fault.ReasonOf(err), "cannot use %s: %w", h, err)
	if fault.Is(err, fault.Damaged) {
		return wrapped.WithHint("Nothing was changed. If a state belongs there, `tofuseal restore` lists its backups.")
	}
	return wrapped
}

// CheckUsable fails if the last read showed a state that is damaged or has moved.
func (h *Handle) CheckUsable() error {
	if snapshot := h.Snapshot(); snapshot.Problem != nil || snapshot.MovedTo == "" {
		return snapshot.Problem
	}
	return ErrMoved(h.String(), h.Snapshot().MovedTo)
}

// Idle ends a task. The bytes stay for the next one if the run has room for them.
func (h *Handle) Idle() {
	c := h.cache
	if c == nil || c.file == nil || c.share > 0 {
		return
	}
	if !h.written {
		c.share = h.Store.services.Kept.take(c.snapshot.Size)
	}
	if c.share == 0 {
		h.dropBytes()
	}
}

// Close frees the handle's memory. It keeps the snapshot, and can still be used.
func (h *Handle) Close() {
	h.dropBytes()
	h.client = h.Store.services.Effects.StateClient(h.raw)
}

func (h *Handle) dropBytes() {
	c := h.cache
	if c == nil {
		return
	}
	h.Store.services.Kept.free.Release(c.share)
	c.share, c.file, c.object.Data = 0, nil, nil
	if c.opened != nil {
		c.opened.Payload = nil
	}
}

func (h *Handle) forget() {
	h.dropBytes()
	h.cache = nil
}
