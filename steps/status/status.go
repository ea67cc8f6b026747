// Package status says how each state is stored and who holds its lock. It needs no key.
package status

import (
	"context"
	"slices"

	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/keyproviders"
	"github.com/tofuseal/tofuseal/steps"
)

// Step holds the options of "tofuseal status".
type Step struct {
	// Graph draws who reads whom, and reads no state.
	Graph bool
}

// Name implements steps.Step.
func (Step) Name() string { return "status" }

// Run implements steps.Step.
func (step Step) Run(ctx context.Context, s *estate.Stack) *estate.Results {
	results := s.NewResults(step.Name())
	if err := s.FindReaders(ctx); err != nil {
		return results.Stop(err)
	}
	if step.Graph {
		for _, h := range s.States {
			results.Row(h)
		}
		return results
	}
	results.ReadStates(ctx, s.States, func(ctx context.Context, h *state.Handle, row *report.Result) error {
		return noteEncryption(ctx, s, h, row)
	})
	// A state that is missing or unreadable can be locked too. A fence is not shown twice.
	results.ForEachState(ctx, slices.DeleteFunc(slices.Clone(s.States), func(h *state.Handle) bool {
		snapshot := h.Snapshot()
		return !h.WasRead() || snapshot.MovedTo != "" || !snapshot.Exists && !h.Store.Traits.Locks ||
			s.Target.Found && results.Row(h).Outcome == report.Absent
	}), noteLock)
	return results
}

// Finish draws the graph.
func (step Step) Finish(_ context.Context, run steps.Run) steps.Summary {
	if !step.Graph {
		return steps.Summary{}
	}
	return steps.Summary{Graph: graph(run.Estate, run.Records)}
}

func noteEncryption(ctx context.Context, s *estate.Stack, h *state.Handle, row *report.Result) error {
	chain, err := h.Keys.Chain()
	if name := chain.RepeatedName(); name != "" {
		row.Note("two keys of the chain store their metadata as " + name + ", so tofu cannot use the fallback")
	}
	if !h.Snapshot().Encrypted {
		switch {
		case err != nil:
			row.Note("the configuration is incomplete: " + err.Error())
		case !chain.AcceptsPlaintext():
			row.Reason = fault.NotEncrypted
			row.Note("the configuration does not accept plaintext; run encrypt-with-fallback")
		case !chain.Primary().Plain():
			row.Note("a key is configured; run encrypt-with-fallback")
		}
		return nil
	}
	opened, err := h.Open(ctx)
	switch reason := fault.ReasonOf(err); {
	case reason == fault.NoKey, reason == fault.Config, reason == fault.PermissionDenied, reason == fault.Unavailable:
		row.Reason = reason
		row.Note("decryption was not tested (" + string(reason) + ")")
		return nil
	case err != nil:
		return err
	case !h.IsUnder(chain.Primary()):
		row.Reason = fault.NeedsFallback
		row.Note("opens only with " + opened.Method.Address() + ", which is not the primary")
		return nil
	}
	row.Note("the primary opens it")
	// Learning the current version may take more than permission to decrypt.
	if version, _ := opened.VersionStatus(ctx); version == keyproviders.Outdated {
		row.Note("behind the key's current version or settings; run re-encrypt")
	}
	if len(chain) > 1 && !s.Detached() {
		row.Note("a fallback is still configured")
	}
	return ctx.Err()
}

func noteLock(ctx context.Context, h *state.Handle, row *report.Result) error {
	if !h.Store.Traits.Locks {
		row.Note("unlocked: no locking is configured")
		return nil
	}
	switch holder, err := h.Holder(ctx); {
	case err != nil:
		row.Note("the lock was not checked (" + string(fault.ReasonOf(err)) + ")")
	case holder != nil:
		row.Lock = estate.LockOf(*holder)
		row.Note("locked by " + holder.String())
	}
	return ctx.Err()
}
