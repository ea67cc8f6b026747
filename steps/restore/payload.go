package restore

import (
	"context"
	"fmt"
	"os"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

// payload is what the copy holds. All decisions go by these facts, so its bytes need not be in memory beside the live state's.
type payload struct {
	Lineage    string
	Serial     uint64
	digest     statefile.ContentDigest
	inventory  statefile.Inventory
	openedWith *encryption.Method
	// file is nil while it is set aside.
	file *statefile.File
}

// open decrypts the source, and frees its stored bytes.
func (r *restoration) open(ctx context.Context, h *state.Handle) (payload, error) {
	copied, err := h.Keys.DecryptFile(ctx, r.source.file, r.source.manifest)
	if r.source.file = nil; err != nil {
		return payload{}, fmt.Errorf("%s: %w", backends.Redact(r.From), err)
	}
	file := copied.Payload.Unfenced()
	if file.Kind != statefile.State || file.Tombstone {
		return payload{}, fault.New(fault.Damaged, "%s holds no state", backends.Redact(r.From))
	}
	return payload{Lineage: file.Lineage, Serial: file.Serial, digest: file.ContentDigest(), openedWith: copied.Method, file: file}, nil
}

// setAside frees a large copy, unless it came through a pipe and cannot be read again.
func (r *restoration) setAside(h *state.Handle) {
	if info, err := os.Stat(r.From); h.Store.IsLarge(int64(len(r.payload.file.Bytes))) && (err != nil || info.Mode().IsRegular()) {
		r.payload.file = nil
	}
}

// takePayload hands over the copy's bytes, and reads them again if they were set aside.
func (r *restoration) takePayload(ctx context.Context, h *state.Handle) (file *statefile.File, err error) {
	if file, r.payload.file = r.payload.file, nil; file != nil {
		return file, nil
	}
	if _, r.source, err = findSource(ctx, r.stack, r.From); err != nil {
		return nil, err
	}
	again, err := r.open(ctx, h)
	if err == nil && again.digest != r.payload.digest {
		err = fault.New(fault.Conflict, "%s changed just now", backends.Redact(r.From)).WithHint("Nothing was changed. Run the same command again.")
	}
	return again.file, err
}
