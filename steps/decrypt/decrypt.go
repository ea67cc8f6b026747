// Package decrypt is the way back: the states become plaintext, and the configuration says so.
package decrypt

import (
	"context"

	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/rekey"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/steps"
)

// Step holds the options of "tofuseal decrypt".
type Step struct {
	// ConfigOnly edits the configuration, and leaves the states alone.
	ConfigOnly bool
}

// Name implements steps.Step.
func (Step) Name() string { return "decrypt" }

// Scope implements steps.Scoped.
func (Step) Scope() estate.Scope { return estate.Scope{Writes: true, ChangesAccess: true} }

// Validate implements steps.Validator.
func (step Step) Validate(options estate.Options) error {
	return rekey.ValidateConfigOnly(step.ConfigOnly, options)
}

// Run makes plaintext the primary, with the key as fallback, and rewrites the states.
func (step Step) Run(ctx context.Context, s *estate.Stack) *estate.Results {
	results := s.NewResults(step.Name())
	present := results.ReadExpected(ctx, s.States)
	if len(present) == 0 {
		return results
	}
	// Here --key only opens states.
	if given := &s.Keys.Given; given.Key != nil {
		given.From = append(given.From, given.Key)
		given.Key = nil
	}
	request := rekey.Request{Desired: rekey.PlaintextInFront, ToPlaintext: true, NeedsRewrite: needsRewrite, ConfigOnly: step.ConfigOnly}
	if results.Stop(rekey.Apply(ctx, s, results, present, request)).Stopped() || results.Halted || s.Detached() {
		return results
	}
	if s.Narrowed() {
		s.Estate.Console.Say("%s: the key stays as a fallback, for the workspaces that were left out. "+
			"Run `tofuseal decrypt` on all of them to remove it.", s.Name())
		results.Halted = true
		return results
	}
	return results.Stop(rekey.CheckDrop(ctx, s, results, present))
}

// Finish takes the key out of the configurations.
func (step Step) Finish(ctx context.Context, run steps.Run) steps.Summary {
	rekey.DropFallbacks(ctx, run.Estate, step.Name(), run.Records)
	return steps.Summary{}
}

func needsRewrite(_ context.Context, h *state.Handle, _ *encryption.Method, _ *report.Result) (string, error) {
	if h.Snapshot().Encrypted {
		return "decrypted", nil
	}
	return "", nil
}
