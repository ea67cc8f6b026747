package steps

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

// staleCompanions returns the copies that tofu keeps beside a state and that are
// plaintext, or under a fallback that is about to go.
func (st *State) staleCompanions(ctx context.Context, primary *encryption.Method) ([]string, error) {
	backupFileLister, ok := st.stateClient.(backends.BackupFileLister)
	if !ok || primary.Plain() || st.written && st.subject.DryRun {
		return nil, nil
	}
	paths, err := backupFileLister.BackupFiles()
	if err != nil {
		return nil, err
	}
	var stale []string
	for _, path := range paths {
		payload, err := st.stalePayload(ctx, path, primary)
		if err != nil {
			return nil, err
		}
		if payload != nil {
			stale = append(stale, path)
		}
	}
	return stale, nil
}

// stalePayload returns nil for a copy that is in order, or is nothing that can be sealed.
func (st *State) stalePayload(ctx context.Context, path string, primary *encryption.Method) (*statefile.File, error) {
	data, err := limits.ReadFile(ctx, path)
	if err != nil {
		return nil, fmt.Errorf("cannot read tofu's backup: %w", err)
	}
	file, _ := statefile.Parse(data)
	if file == nil || file.Kind == statefile.Plan || primary.MayOpen(file.KeyNames()) && file.Kind == statefile.Envelope {
		return nil, nil
	}
	chain, err := st.chain()
	if err != nil {
		return nil, err
	}
	chain = slices.DeleteFunc(chain, func(method *encryption.Method) bool { return !method.MayOpen(file.KeyNames()) })
	opened, err := chain.Open(ctx, file)
	if fault.Is(err, fault.Unavailable) {
		// It may yet open, and must not stay under a key that is about to go.
		return nil, fmt.Errorf("cannot open %s: %w", filepath.Base(path), err)
	}
	return opened.Payload, ctx.Err()
}

// sealCompanions encrypts them where they are. tofu writes them only under the
// state's lock, which is held.
func (st *State) sealCompanions(ctx context.Context, sealer *encryption.Sealer, row *report.Result, before func() error) error {
	backupFileLister, ok := st.stateClient.(backends.BackupFileLister)
	if !ok || sealer.Method.Plain() {
		return nil
	}
	paths, err := backupFileLister.BackupFiles()
	if err != nil {
		return err
	}
	for _, path := range paths {
		payload, err := st.stalePayload(ctx, path, sealer.Method)
		if err != nil {
			return err
		}
		if payload == nil {
			continue
		}
		sealed, err := sealer.Seal(ctx, payload)
		if err == nil {
			err = before()
		}
		if err == nil && !st.subject.DryRun {
			err = st.subject.saveFile(path, 0o600, sealed.Bytes)
		}
		if err != nil {
			return fmt.Errorf("cannot encrypt %s: %w", filepath.Base(path), err)
		}
		row.Outcome = st.subject.changed()
		row.Note("also " + filepath.Base(path))
	}
	return nil
}
