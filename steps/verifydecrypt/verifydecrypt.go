// Package verifydecrypt checks that the primary alone opens each state, and that
// what tofuseal wrote has the content of the backup taken before. Of a backup, it checks that it can be restored.
package verifydecrypt

import (
	"context"

	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/state"
)

// Step holds the options of "tofuseal verify-decrypt".
type Step struct {
	// WithTofu also has the real OpenTofu read each state, and Plan also requires an empty plan.
	WithTofu, Plan bool
	// Binary is the OpenTofu to run, if it is not "tofu".
	Binary string
	// AllowPlaintext lets a plaintext state pass where no key is configured, and AllowFallback one that a fallback opens.
	AllowPlaintext, AllowFallback bool
	// Backups lets a target be a backup, or a folder of them.
	Backups bool
}

// Name implements steps.Step.
func (Step) Name() string { return "verify-decrypt" }

// Scope implements steps.Scoped.
func (step Step) Scope() estate.Scope { return estate.Scope{TakesBackups: step.Backups} }

// Run implements steps.Step.
func (step Step) Run(ctx context.Context, s *estate.Stack) *estate.Results {
	results := s.NewResults(step.Name())
	if step.Backups && s.Detached() && backups.IsBackup(s.Name()) {
		return step.verifyBackup(ctx, s, results)
	}
	for _, h := range s.States {
		h.Distrust()
	}
	present := results.ReadStates(ctx, s.States, step.verify)
	if len(present) == 0 || !step.WithTofu && !step.Plan {
		return results
	}
	return results.Stop(step.confirmWithTofu(ctx, s, results, present))
}

func (step Step) verify(ctx context.Context, h *state.Handle, row *report.Result) error {
	if primary, err := h.Keys.Primary(); step.AllowPlaintext && err == nil && primary.Plain() && !h.Snapshot().Encrypted {
		row.Message = "a valid plaintext state"
		return nil
	}
	verification, err := h.Verify(ctx)
	if step.AllowFallback && (fault.Is(err, fault.NeedsFallback) || fault.Is(err, fault.NotEncrypted)) && h.OpensWithChain(ctx) {
		row.Message = "a fallback opens it"
		return nil
	}
	row.Message, row.Backup = verification.String(), verification.Backup
	return err
}
