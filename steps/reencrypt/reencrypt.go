// Package reencrypt puts every state under the current version of the primary key.
package reencrypt

import (
	"context"
	"time"

	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/keys"
	"github.com/tofuseal/tofuseal/internal/rekey"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/keyproviders"
)

// Step holds the options of "tofuseal re-encrypt".
type Step struct {
	// OlderThan also rewrites states that were last written longer ago than this.
	OlderThan time.Duration
	// ConfigOnly edits the configuration, and leaves the states alone.
	ConfigOnly bool
	// KeyFromVariable says that the key was not typed. It may then not take the primary's place.
	KeyFromVariable bool
}

// Name implements steps.Step.
func (Step) Name() string { return "re-encrypt" }

// Scope implements steps.Scoped.
func (Step) Scope() estate.Scope { return estate.Scope{Writes: true, ChangesAccess: true} }

// Validate implements steps.Validator.
func (step Step) Validate(options estate.Options) error {
	return rekey.ValidateConfigOnly(step.ConfigOnly, options)
}

// Run makes --key the primary, if it was given, and rewrites the states that need it.
func (step Step) Run(ctx context.Context, s *estate.Stack) *estate.Results {
	results := s.NewResults(step.Name())
	present := results.ReadExpected(ctx, s.States)
	if len(present) == 0 {
		return results
	}
	if err := step.checkKey(s, present[0].Keys); err != nil {
		return results.Stop(err)
	}
	request := rekey.Request{Desired: rekey.NewKey(s, present), NeedsRewrite: step.needsRewrite, ConfigOnly: step.ConfigOnly}
	return results.Stop(rekey.Apply(ctx, s, results, present, request))
}

func (step Step) checkKey(s *estate.Stack, set keys.Set) error {
	primary, err := set.Primary()
	switch {
	case set.Given().Key != nil && !step.KeyFromVariable:
		return nil
	case err != nil:
		return err
	case primary.Plain():
		return keys.ErrNoKey
	case step.KeyFromVariable && (s.Detached() || set.CheckGivenIsPrimary() != nil):
		return fault.New(fault.Usage, "TOFUSEAL_KEY is not the configured primary, and a variable never changes the key").
			WithHint("Nothing was changed. To move to that key, pass it with --key. To keep the present one, unset the variable.")
	}
	return nil
}

// needsRewrite gathers the facts about a state that has been opened, and decides.
func (step Step) needsRewrite(ctx context.Context, h *state.Handle, primary *encryption.Method, row *report.Result) (why string, err error) {
	snapshot := h.Snapshot()
	if !snapshot.Encrypted {
		chain, err := h.Keys.Chain()
		if err == nil && !chain.AcceptsPlaintext() {
			err = state.ErrNotEncrypted
		}
		return "encrypted", err
	}
	opened, _ := h.Opened()
	f := facts{underPrimary: h.IsUnder(primary), openedWith: opened.Method.Address(), justWritten: h.Written(), written: snapshot.Modified}
	if f.underPrimary && !f.justWritten {
		if f.version, err = opened.VersionStatus(ctx); err != nil {
			return "", err
		}
		if step.OlderThan > 0 && f.written.IsZero() {
			listed, err := h.EarlierBackups(ctx)
			if err != nil {
				return "", fault.New(fault.ReasonOf(err), "the store does not tell the state's age, and %w", err)
			}
			f.writtenAfter = writtenAfter(listed, snapshot)
		}
		if f.version == keyproviders.Unknown && step.OlderThan == 0 {
			row.Note("the key service does not tell which version wraps it; --older-than rewrites by age")
		}
	}
	return step.decide(f, time.Now()), nil
}
