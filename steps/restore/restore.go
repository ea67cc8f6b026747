// Package restore makes the payload of a backup, or of any state file, the live one.
package restore

import (
	"context"

	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

// Step holds the options of "tofuseal restore".
type Step struct {
	// From is a file, a bucket URL or version:ID. Without it, the step lists what it could be.
	From string
	// Force replaces a state of another lineage, or a fence.
	Force bool
}

// Name implements steps.Step.
func (Step) Name() string { return "restore" }

// Scope implements steps.Scoped.
func (step Step) Scope() estate.Scope {
	return estate.Scope{Writes: step.From != "", OneTarget: step.From != "", AddsWorkspaces: true}
}

// Validate implements steps.Validator.
func (step Step) Validate(options estate.Options) error {
	if step.Force {
		return options.RequireLastingBackups("--force")
	}
	return nil
}

// Run implements steps.Step.
func (step Step) Run(ctx context.Context, s *estate.Stack) *estate.Results {
	results := s.NewResults(step.Name())
	if step.From == "" {
		return results.Stop(list(ctx, s, results))
	}
	h, from, err := findSource(ctx, s, step.From)
	if err != nil {
		return results.Stop(err)
	}
	results.ForEachState(ctx, []*state.Handle{h}, (&restoration{Step: step, stack: s, source: from}).run)
	return results
}

// restoration is the step on one state.
type restoration struct {
	Step
	stack   *estate.Stack
	source  source
	payload payload
	primary *encryption.Method
}

func (r *restoration) run(ctx context.Context, h *state.Handle, row *report.Result) (err error) {
	r.source.encrypted = r.source.file.Kind == statefile.Envelope
	if r.payload, err = r.open(ctx, h); err != nil {
		return err
	}
	r.payload.inventory = r.payload.file.Inventory()
	r.setAside(h)
	if r.primary, err = h.Keys.Primary(); err != nil {
		return err
	}
	if v, err := r.judge(ctx, h); err != nil {
		return err
	} else if !v.needed {
		row.Message = "the live state has that content"
		return h.AwaitEarlierRun(ctx)
	}
	if err := r.stack.CheckWrite(ctx, h, r.primary, false); err != nil {
		return err
	}
	// A state that was deleted may have left a lock's digest behind.
	if traces, _ := h.Traces(ctx); traces != "" || r.source.manifest != nil && r.source.manifest.Location == h.Location() {
		if err := h.CheckLockingKnown(); err != nil {
			return err
		}
	}
	sealer, err := h.Keys.NewSealer(ctx, r.primary)
	if err != nil {
		return err
	}
	return h.Update(ctx, r.Name(), state.WithoutPins(r.stack), func(tx *state.Tx) error {
		v, err := r.judge(ctx, h)
		if err != nil || !v.needed {
			return err
		}
		known, err := r.highestSerial(ctx, h)
		if err != nil {
			return err
		}
		row.Outcome = report.Changed
		r.describeChange(ctx, h, row)
		if pin, pinned := r.stack.Pin(h); pinned && pin.Lineage != r.payload.Lineage {
			row.Note("run verify-lineage --pin for its lineage")
		}
		r.chooseBackupKey(h, r.payload.openedWith)
		r.payload.inventory = nil
		return tx.Replace(ctx, state.Replacement{
			Load:   func() (*statefile.File, error) { return r.takePayload(ctx, h) },
			Serial: max(known, r.payload.Serial) + 1, Sealer: sealer, Displaces: v.displaces, WasEncrypted: v.wasEncrypted,
		})
	})
}

// chooseBackupKey treats what is replaced as the restored backup was treated, on a stack that has no key.
func (r *restoration) chooseBackupKey(h *state.Handle, openedWith *encryption.Method) {
	switch given := &r.stack.Keys.Given; {
	case !r.primary.Plain() || given.Key != nil || given.Backup != nil || given.Plaintext || r.source.manifest == nil || h.Snapshot().Encrypted:
	case openedWith == nil:
		given.Plaintext = true
	case len(openedWith.MethodSpec().Withheld) == 0:
		given.Key = new(openedWith.MethodSpec())
	}
}
