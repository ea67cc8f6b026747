// Package rekey changes the key of a stack: it edits the configuration and the
// readers, and rewrites the states. encrypt-with-fallback, re-encrypt and decrypt
// differ only in the Request that they make.
package rekey

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/tofuseal/tofuseal/internal/configedit"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/state"
)

// Request is what a step wants of a stack.
type Request struct {
	// Desired is nil if the configuration stays as it is.
	Desired Desire
	// ToPlaintext writes the states unencrypted, in place of under the primary.
	ToPlaintext bool
	// ConfigOnly leaves the states alone.
	ConfigOnly bool
	// NeedsRewrite says why a state that has been opened has to be rewritten, or "" if
	// it does not. It is asked before the lock is taken, and again under it.
	NeedsRewrite func(ctx context.Context, h *state.Handle, primary *encryption.Method, row *report.Result) (why string, err error)
}

// Apply changes nothing until every state has opened and the key has proved usable.
func Apply(ctx context.Context, s *estate.Stack, results *estate.Results, present []*state.Handle, r Request) error {
	edit, err := Plan(ctx, s, results, r.Desired)
	if err != nil {
		return err
	}
	results.ForEachState(ctx, present, func(ctx context.Context, h *state.Handle, _ *report.Result) error {
		_, err := h.Open(ctx)
		return err
	})
	if results.AbortIfAnyFailed() {
		return nil
	}
	due := r.findDue(ctx, results, present, edit != nil)
	if results.AbortIfAnyFailed() {
		return nil
	}
	if edit == nil && len(due) > 0 {
		warnOfVersion(s, due[0])
	}

	var waits sync.Map
	if !r.ConfigOnly {
		results.ForEachState(ctx, due, func(ctx context.Context, h *state.Handle, row *report.Result) error {
			primary, _ := r.method(h) // findDue has bound it.
			// The write asks too, but only once it has taken the lock.
			err := s.CheckWrite(ctx, h, primary, false)
			if fault.Is(err, fault.Unmerged) || fault.Is(err, fault.Readers) {
				waits.Store(h, err)
				return nil
			}
			if err != nil {
				return err
			}
			return r.rewrite(ctx, s, h, row, edit)
		})
	}
	if !results.Stopped() {
		if err := edit.Save(); err != nil {
			return err
		}
	}
	for _, h := range due {
		if wait, waiting := waits.Load(h); waiting {
			results.Row(h).Stop(wait.(error))
		} else if r.ConfigOnly {
			results.Halted = true
			results.Row(h).Note("the state was left alone (--config-only)")
		}
	}
	if edit.Saved() {
		results.NoteEdit("configuration edited")
	}
	return nil
}

// ValidateConfigOnly refuses flags that contradict --config-only.
func ValidateConfigOnly(configOnly bool, options estate.Options) error {
	if configOnly && options.AllowUnmerged {
		return fault.New(fault.Usage, "--config-only leaves the states alone, and --allow-unmerged writes them; choose one")
	}
	return nil
}

func (r Request) method(h *state.Handle) (*encryption.Method, error) {
	if r.ToPlaintext {
		return h.Keys.Plaintext()
	}
	return h.Keys.Primary()
}

func (r Request) findDue(ctx context.Context, results *estate.Results, present []*state.Handle, editing bool) []*state.Handle {
	var due sync.Map
	results.ForEachState(ctx, present, func(ctx context.Context, h *state.Handle, row *report.Result) error {
		isDue, err := r.examine(ctx, h, row, editing)
		if isDue {
			due.Store(h, true)
		}
		return err
	})
	return slices.DeleteFunc(slices.Clone(present), func(h *state.Handle) bool {
		_, isDue := due.Load(h)
		return !isDue
	})
}

// examine reports whether there is anything to write for a state.
func (r Request) examine(ctx context.Context, h *state.Handle, row *report.Result, editing bool) (bool, error) {
	primary, err := r.method(h)
	if err != nil {
		return false, err
	}
	why, err := r.NeedsRewrite(ctx, h, primary, row)
	if err != nil {
		return false, err
	}
	staleFiles, err := h.HasStaleBackupFiles(ctx, primary)
	due := why != "" || staleFiles
	if err == nil && !due {
		err = h.AwaitEarlierRun(ctx)
	}
	if err != nil || !due && !editing || primary.Plain() {
		return due, err
	}
	if err := cmp.Or(h.CheckTakesEncryption(), h.Keys.CheckWritable(primary)); err != nil || !editing {
		return due, err
	}
	return due, checkBeforeEdit(ctx, h, primary)
}

// checkBeforeEdit finds what would go wrong once tofu itself writes with a new primary.
func checkBeforeEdit(ctx context.Context, h *state.Handle, primary *encryption.Method) error {
	// A key that cannot be used stops every tofu command.
	if err := primary.Prove(ctx); err != nil {
		return err
	}
	opened, err := h.Decrypt(ctx)
	if err != nil {
		return err
	}
	if err := h.CheckOwnKey(ctx, opened.Payload, primary); err != nil || !h.Limited() || h.Snapshot().Encrypted {
		return err
	}
	// A plaintext state may fit only because it compresses.
	sealer, err := h.Keys.NewSealer(ctx, primary)
	if err != nil {
		return err
	}
	sealed, err := sealer.Seal(ctx, opened.Payload)
	if err != nil {
		return err
	}
	return h.CheckFits(sealed)
}

// rewrite stores the same payload under the primary, with the next serial. The edit is saved just before.
func (r Request) rewrite(ctx context.Context, s *estate.Stack, h *state.Handle, row *report.Result, edit *configedit.Edit) error {
	primary, err := r.method(h)
	if err != nil {
		return err
	}
	// The key service is asked first, so that the lock is not held while it answers.
	sealer, err := h.Keys.NewSealer(ctx, primary)
	if err != nil {
		return fault.WithDefaultHint(err, "Nothing was changed.")
	}
	lineage := h.Snapshot().Lineage
	return h.Update(ctx, row.Step, s, func(tx *state.Tx) error {
		if err := h.CheckUsable(); err != nil {
			return err
		}
		opened, err := h.Decrypt(ctx)
		if err != nil {
			return err
		}
		if opened.Payload.Lineage != lineage {
			return fault.New(fault.Conflict, "another state took the place of %s just now", h).
				WithHint("Nothing was changed. Check it, then run the same command again.")
		}
		row.Message = ""
		why, err := r.NeedsRewrite(ctx, h, primary, row)
		if err == nil && why != "" {
			row.Outcome = report.Changed
			row.Note(why)
			err = tx.Replace(ctx, state.Replacement{
				Payload: opened.Payload, Serial: opened.Payload.Serial + 1, Sealer: sealer, SameContent: true, BeforeWrite: edit.Save,
			})
		}
		if err != nil {
			return err
		}
		names, err := tx.SealBackupFiles(ctx, sealer, edit.Save)
		for _, name := range names {
			row.Outcome = report.Changed
			row.Note("also " + name)
		}
		return err
	})
}
