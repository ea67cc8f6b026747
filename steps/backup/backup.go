// Package backup gives each state a backup that was read back and checked.
package backup

import (
	"context"
	"slices"

	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/state"
)

// Step holds the options of "tofuseal backup".
type Step struct {
	// Keep, if not 0, is how many backups of each lineage and recovery key stay.
	Keep int
}

// Name implements steps.Step.
func (Step) Name() string { return "backup" }

// Scope implements steps.Scoped.
func (Step) Scope() estate.Scope { return estate.Scope{Writes: true} }

// Validate implements steps.Validator.
func (step Step) Validate(estate.Options) error {
	if step.Keep < 0 {
		return fault.New(fault.Usage, "--keep must be at least 1")
	}
	return nil
}

// Run takes a backup unless there is one of the very same state, and then prunes.
func (step Step) Run(ctx context.Context, s *estate.Stack) *estate.Results {
	results := s.NewResults(step.Name())
	results.ReadStates(ctx, s.States, func(ctx context.Context, h *state.Handle, row *report.Result) error {
		newest, err := find(ctx, h)
		if err == nil && newest.Path == "" {
			row.Outcome = report.Changed
			if err = h.BackUp(ctx, step.Name()); err == nil {
				newest = h.Taken()[len(h.Taken())-1]
			}
		}
		row.Backup, row.Message = newest.Path, newest.Path
		if err != nil || step.Keep == 0 {
			return err
		}
		return step.prune(ctx, s, h, newest, row)
	})
	return results
}

// find returns a whole backup that is what a new one would be. It has no path if there is none.
func find(ctx context.Context, h *state.Handle) (none backups.Backup, _ error) {
	live, err := h.Load(ctx)
	if err != nil {
		return none, err
	}
	if !live.Exists {
		return none, h.ErrMissing(ctx)
	}
	payload, method := live.Stored, (*encryption.Method)(nil)
	if h.Keys.Given().Backup != nil {
		opened, err := h.Decrypt(ctx)
		if err != nil {
			return none, err
		}
		payload = opened.Payload
	}
	if !live.Encrypted || h.Keys.Given().Backup != nil {
		if method, err = h.Keys.BackupMethod(); err != nil {
			return none, err
		}
	}
	candidates, err := h.Backups(ctx, h.Snapshot().Serial)
	if len(candidates) == 0 {
		return none, err
	}
	digest := backups.Digest(payload.Bytes)
	h.MakeRoom()
	for _, backup := range slices.Backward(candidates) {
		if backup.Lineage != h.Snapshot().Lineage || backup.Displaced || backup.Origin != "" || !isUnder(backup, method) {
			continue
		}
		read := h.DecryptBackup
		if method == nil {
			read = h.ReadBackup
		}
		kept, err := read(ctx, backup)
		if err == nil && backups.Digest(kept.Bytes) == digest || fault.Is(err, fault.Interrupted) || fault.Is(err, fault.Unavailable) {
			return backup, err
		}
	}
	return none, err
}

// isUnder reports whether a backup was encrypted with that method, or is as stored if the method is nil.
func isUnder(backup backups.Backup, method *encryption.Method) bool {
	if method == nil {
		return backup.Form == backups.AsStored
	}
	return backup.Form == backups.Sealed && slices.Equal(backup.Keys, slices.Sorted(slices.Values(method.KeyNames())))
}
