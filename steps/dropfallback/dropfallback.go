// Package dropfallback removes the fallbacks, once the primary alone opens every workspace.
package dropfallback

import (
	"context"

	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/rekey"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/steps"
)

// Step is "tofuseal drop-fallback". Run checks a stack, and Finish makes the edits.
type Step struct{}

// Name implements steps.Step.
func (Step) Name() string { return "drop-fallback" }

// Scope implements steps.Scoped.
func (Step) Scope() estate.Scope { return estate.Scope{ChangesAccess: true} }

// Run checks every workspace, whatever --workspace says. It changes nothing.
func (step Step) Run(ctx context.Context, s *estate.Stack) *estate.Results {
	results := s.NewResults(step.Name())
	present := results.ReadStates(ctx, s.All, func(ctx context.Context, h *state.Handle, _ *report.Result) error {
		if err := s.CheckPins(ctx, h); err != nil {
			return err
		}
		return h.RequirePrimary(ctx)
	})
	switch {
	case results.AbortIfAnyFailed() || len(present) == 0:
		return results
	case s.Detached():
		return results.Stop(rekey.Print(s, keyAlone(s.Keys.Given.Key)))
	}
	return results.Stop(rekey.CheckDrop(ctx, s, results, present))
}

// Finish edits the stacks that have passed every step, and their readers.
func (step Step) Finish(ctx context.Context, run steps.Run) steps.Summary {
	rekey.DropFallbacks(ctx, run.Estate, step.Name(), run.Records)
	return steps.Summary{}
}

// keyAlone is the block for the owner of a file or URL.
func keyAlone(key *encryption.MethodSpec) rekey.Desire {
	if key == nil {
		return rekey.PrimariesAlone
	}
	return func(*stack.Stack) (stack.DesiredEncryption, error) {
		desired := stack.DesiredEncryption{Add: []encryption.MethodSpec{*key}}
		for _, name := range []encryption.TargetName{encryption.State, encryption.Plan} {
			desired.Targets = append(desired.Targets, stack.DesiredTarget{Name: name, Methods: []string{key.Method()}, Enforced: true})
		}
		return desired, nil
	}
}
