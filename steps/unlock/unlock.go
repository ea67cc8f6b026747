// Package unlock frees the lock that has the given ID, and no other.
package unlock

import (
	"context"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/fence"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/state"
)

// Step holds the options of "tofuseal unlock".
type Step struct {
	ID string
	// At is the --to or --from of a migration, to look at in place of the target's own backend.
	At string
}

// Name implements steps.Step.
func (Step) Name() string { return "unlock" }

// Scope implements steps.Scoped. A workspace may be locked before it is written.
func (step Step) Scope() estate.Scope { return estate.Scope{AddsWorkspaces: true, At: step.At} }

// Validate implements steps.Validator.
func (step Step) Validate(estate.Options) error {
	if step.ID == "" {
		return fault.New(fault.Usage, "unlock needs the lock's ID").WithHint("`tofuseal status` shows it.")
	}
	return nil
}

// Run implements steps.Step.
func (step Step) Run(ctx context.Context, s *estate.Stack) *estate.Results {
	results := s.NewResults(step.Name())
	freed := func() bool { return report.Overall(results.Open()) == report.Changed }
	results.ForEachState(ctx, s.States, step.free)
	// purge locks the old locations too. One that cannot be reached is no failure here.
	for _, record := range s.Sources() {
		if source, err := s.OpenSource(record); err == nil && !freed() {
			if holder, _ := source.Holder(ctx); holder != nil && fence.InLock(holder) == "" {
				results.ForEachState(ctx, []*state.Handle{source}, step.free)
			}
		}
	}
	if freed() || s.Target.Found {
		return results
	}
	for _, row := range results.Rows {
		if row.Lock != nil {
			row.Outcome, row.Reason, row.Hint = report.Failed, fault.Locked, "That lock has another ID, so it was left alone."
		}
	}
	return results
}

func (step Step) free(ctx context.Context, h *state.Handle, row *report.Result) error {
	err := h.ForceUnlock(ctx, step.ID)
	switch holder, held := backends.HolderIn(err); {
	case err == nil:
		row.Outcome, row.Message = report.Changed, "unlocked"
	case held:
		row.Lock, row.Message = estate.LockOf(holder), "locked by "+holder.String()
	case fault.Is(err, fault.NotFound):
		row.Message = "not locked"
	default:
		return err
	}
	return nil
}
