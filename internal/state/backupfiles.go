package state

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

// BackupFiles returns the paths of the copies that tofu keeps beside a local state.
func (h *Handle) BackupFiles() ([]string, error) {
	if lister, ok := h.raw.(backends.BackupFileLister); ok {
		return lister.BackupFiles()
	}
	return nil, nil
}

// HasStaleBackupFiles reports whether one of tofu's backup files is plaintext, or under a fallback.
func (h *Handle) HasStaleBackupFiles(ctx context.Context, primary *encryption.Method) (stale bool, _ error) {
	err := h.eachStaleBackupFile(ctx, primary, func(string, *statefile.File) error {
		stale = true
		return nil
	})
	return stale, err
}

// SealBackupFiles encrypts the stale ones where they are, and returns their names. tofu
// writes them only under the state's lock. beforeWrite is as in Replacement.
func (tx *Tx) SealBackupFiles(ctx context.Context, sealer *encryption.Sealer, beforeWrite func() error) (names []string, _ error) {
	h := tx.h
	err := h.eachStaleBackupFile(ctx, sealer.Method, func(path string, payload *statefile.File) error {
		sealed, err := sealer.Seal(ctx, payload)
		if err == nil {
			err = beforeWrite()
		}
		if err == nil {
			err = h.Store.services.Effects.SaveFile(path, 0o600, sealed.Bytes)
		}
		if err != nil {
			return fmt.Errorf("cannot encrypt %s: %w", filepath.Base(path), err)
		}
		h.sealedFiles = append(h.sealedFiles, path)
		names = append(names, filepath.Base(path))
		return nil
	})
	return names, err
}

func (h *Handle) eachStaleBackupFile(ctx context.Context, primary *encryption.Method, visit func(string, *statefile.File) error) error {
	if primary.Plain() {
		return nil
	}
	paths, err := h.BackupFiles()
	if err != nil {
		return err
	}
	for _, path := range paths {
		if slices.Contains(h.sealedFiles, path) {
			continue
		}
		payload, err := h.stalePayload(ctx, path, primary)
		if err == nil && payload != nil {
			err = visit(path, payload)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// stalePayload returns nil for a file that is in order. One that no run could encrypt gets a warning.
func (h *Handle) stalePayload(ctx context.Context, path string, primary *encryption.Method) (*statefile.File, error) {
	data, err := limits.ReadFile(ctx, path)
	if err != nil {
		return nil, fmt.Errorf("cannot read tofu's backup: %w", err)
	}
	file, err := statefile.Parse(data)
	if len(data) == 0 || err == nil && file.Kind == statefile.Envelope && primary.MayOpen(file.KeyNames()) {
		return nil, nil
	}
	if err != nil || file.Kind == statefile.Plan {
		h.Store.services.Console.Warn("%s is not a whole state, so it was not encrypted. It may hold plaintext: see `tofuseal audit`.", disk.Display(path))
		return nil, nil //nolint:nilerr // No later run could encrypt it either.
	}
	opened, err := h.Keys.Decrypt(ctx, file)
	switch reason := fault.ReasonOf(err); reason {
	case "":
		return opened.Payload, nil
	case fault.Unavailable, fault.PermissionDenied, fault.Interrupted:
		// It may yet open, and must not stay under a key that is about to go.
		return nil, fmt.Errorf("cannot open %s: %w", filepath.Base(path), err)
	default:
		h.Store.services.Console.Warn("no configured key opens %s (%s), so it stays under its old key.", disk.Display(path), reason)
		return nil, nil
	}
}
