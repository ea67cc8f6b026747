package state

import (
	"context"
	"hash/maphash"

	"github.com/tofuseal/tofuseal/internal/fault"
)

// A state's stored bytes, its payload, its backup and its next envelope are each about as large as the state.
// Of a large state no more than two are in memory at once, at the price of reading it once more.

// IsLarge is true from 64 MiB, by default.
func (s *Store) IsLarge(size int64) bool { return size > 2*s.services.Kept.size }

func (h *Handle) isLarge() bool { return h.Store.IsLarge(h.Snapshot().Size) }

// MakeRoom frees the bytes and the payload of a large state, before work on another copy of it.
func (h *Handle) MakeRoom() {
	if h.isLarge() {
		h.dropBytes()
	}
}

// dropPayload frees the payload of a large envelope. Decrypt opens it again.
func (h *Handle) dropPayload() {
	if h.isLarge() && h.cache.snapshot.Encrypted && h.cache.opened != nil {
		h.cache.opened.Payload = nil
	}
}

var checksumSeed = maphash.MakeSeed()

// checksum stands in for stored bytes that are no longer in memory, within one run.
func checksum(data []byte) uint64 { return maphash.Bytes(checksumSeed, data) }

// setAside frees the bytes of a large state that is about to be overwritten. takeBack must come before the write.
func (h *Handle) setAside() {
	if c := h.cache; h.isLarge() && c.file != nil {
		c.asideChecksum = new(checksum(c.object.Data))
		h.dropBytes()
	}
}

// takeBack reads again what setAside freed. The write stays conditional on the first read.
func (h *Handle) takeBack(ctx context.Context) error {
	c := h.cache
	if c.asideChecksum == nil {
		return nil
	}
	object, err := h.client.Read(ctx)
	if err != nil {
		return fault.WithDefaultHint(h.cannot("read", err), againHint)
	}
	if checksum(object.Data) != *c.asideChecksum {
		return h.errOvertaken()
	}
	c.object.Data, c.file, c.asideChecksum = object.Data, h.parse(object).file, nil
	return nil
}
