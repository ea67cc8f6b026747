package probe

import (
	"bytes"
	"context"
	"fmt"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
)

func scratchState(serial int) []byte {
	return fmt.Appendf(nil, `{"version":4,"terraform_version":"1.7.0","serial":%d,"lineage":"tofuseal-check","outputs":{},"resources":[]}`, serial)
}

// writeScratch returns what it wrote over.
func writeScratch(ctx context.Context, client backends.StateClient, serial int) (backends.Object, error) {
	over, err := client.Read(ctx)
	if err == nil {
		err = client.Write(ctx, scratchState(serial), over)
	}
	if err != nil {
		return over, err
	}
	stored, err := client.Read(ctx)
	if err == nil && !bytes.Equal(stored.Data, scratchState(serial)) {
		err = fault.New(fault.UnsafeStore, "the store does not return what was just written")
	}
	return over, err
}

func (p Prober) writes(ctx context.Context, client backends.StateClient) (string, error) {
	if _, err := writeScratch(ctx, client, 1); err != nil {
		return "", err
	}
	stale, err := writeScratch(ctx, client, 2)
	if err != nil || !p.Traits.ConditionalWrites {
		return "conditional writes: this backend has none; writes read back", err
	}
	switch err := client.Write(ctx, scratchState(3), stale); {
	case err == nil:
		return "", fault.New(fault.UnsafeStore, "the store accepted a write whose condition did not hold").
			WithHint("Only the lock protects a state there.")
	case !fault.Is(err, fault.Conflict):
		return "", err
	}
	if comparer, ok := client.(backends.Comparer); ok && comparer.Compared() {
		return "conditional writes: the store has none; tofuseal compares and then writes, so only the lock excludes a rival", nil
	}
	return "conditional writes: honoured", nil
}

func history(ctx context.Context, client backends.StateClient) (string, error) {
	const off = "versioning: off; only backups can undo a write"
	versioned, ok := client.(backends.Versioned)
	if !ok {
		return "versioning: this backend has none; only backups can undo a write", nil
	}
	replaced, err := writeScratch(ctx, client, 4)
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
