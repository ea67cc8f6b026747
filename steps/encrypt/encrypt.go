// Package encrypt makes a key the primary, with plaintext as fallback, and encrypts every state that is plaintext.
package encrypt

import (
	"context"

	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/keys"
	"github.com/tofuseal/tofuseal/internal/rekey"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/state"
)

// Step holds the options of "tofuseal encrypt-with-fallback".
type Step struct {
	// ConfigOnly edits the configuration, and leaves the states alone.
	ConfigOnly bool
}

// Name implements steps.Step.
func (Step) Name() string { return "encrypt-with-fallback" }

// Scope implements steps.Scoped.
func (Step) Scope() estate.Scope { return estate.Scope{Writes: true, ChangesAccess: true} }

// Validate implements steps.Validator.
func (step Step) Validate(options estate.Options) error {
	return rekey.ValidateConfigOnly(step.ConfigOnly, options)
}

// Run implements steps.Step.
func (step Step) Run(ctx context.Context, s *estate.Stack) *estate.Results {
	results := s.NewResults(step.Name())
	present := results.ReadExpected(ctx, s.States)
	if len(present) == 0 {
		return results
	}
	for _, h := range present {
		if err := checkFirstKey(s, h.Keys); err != nil {
			return results.Stop(err)
		}
	}
	request := rekey.Request{Desired: rekey.FirstKey(s, present), NeedsRewrite: needsRewrite, ConfigOnly: step.ConfigOnly}
	return results.Stop(rekey.Apply(ctx, s, results, present, request))
}

// checkFirstKey requires a key, and refuses to displace another.
func checkFirstKey(s *estate.Stack, set keys.Set) error {
	chain, err := set.ChainIn(s.Config())
	primary, given := chain.Primary(), set.Given().Key
	switch {
	case err != nil:
		return err
	case primary.Plain() && given == nil:
		return keys.ErrNoKey
	case primary.Plain() || given == nil:
		return nil
	}
	key, err := set.Bind(given)
	if err == nil {
		err = key.Check()
	}
	if err != nil {
		return err
	}
	if declared := set.FindDeclared(s.Config(), key); declared == nil || declared.Address() != primary.Address() {
		return fault.New(fault.Usage, "another key is the primary already: %s", primary.Address()).
			WithHint("Nothing was changed. To change the key, run `tofuseal re-encrypt --key` or `tofuseal run rotate --key`. " +
				"To use that one, leave out --key.")
	}
	return nil
}

func needsRewrite(_ context.Context, h *state.Handle, _ *encryption.Method, _ *report.Result) (string, error) {
	if h.Snapshot().Encrypted {
		return "", nil
	}
	return "encrypted", nil
}
