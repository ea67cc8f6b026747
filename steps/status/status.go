// Package status is the inventory: how far each state has come, under which key, and who holds its lock. It needs no key.
package status

import (
	"context"
	"slices"

	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/steps"
)

// Step holds the options of "tofuseal status".
type Step struct {
	// Graph draws who reads whom, and reads no state.
	Graph bool
	// Evidence adds what a report that is filed has to say about itself.
	Evidence bool
	// KeyInEnvironment is set if "run encrypt" would find its key in a variable.
	KeyInEnvironment bool
}

// Name implements steps.Step.
func (Step) Name() string { return "status" }

// Scope implements steps.Scoped. A workspace may be locked before it is written.
func (Step) Scope() estate.Scope { return estate.Scope{AddsWorkspaces: true} }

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
		return describe(ctx, s, h, row)
	})
	for _, h := range s.States {
		settleStage(s, h, results.Row(h))
	}
	// A state that is missing or unreadable can be locked too. A fence is not shown twice.
	results.ForEachState(ctx, slices.DeleteFunc(slices.Clone(s.States), func(h *state.Handle) bool {
		return !h.WasRead() || h.Snapshot().MovedTo != "" || results.Row(h).Message == estate.NotAState
	}), noteLock)
	return results
}

// Finish draws the graph, and gives the advice that depends on the other stacks.
func (step Step) Finish(ctx context.Context, run steps.Run) (summary steps.Summary) {
	if step.Graph {
		return steps.Summary{Graph: graph(ctx, run.Estate, run.Records)}
	}
	var rows []*report.Result
	for _, record := range run.Records {
		rows = append(rows, record.Rows()...)
	}
	advice := step.firstKeyAdvice(run.Estate, rows)
	for _, row := range rows {
		switch {
		case row.Stage == report.StagePlaintext && row.Hint == "":
			row.Hint = advice
		case row.Stage == "" && row.Outcome == report.Failed:
			row.Stage = report.StageUnreadable
		}
	}
	if step.Evidence {
		summary.Evidence = evidence(ctx, run)
	}
	return summary
}

func noteLock(ctx context.Context, h *state.Handle, row *report.Result) error {
	if !h.Store.Traits.Locks {
		if row.LockStatus = report.LockNone; h.Snapshot().Exists {
			row.Note("unlocked: no locking is configured")
		}
		return nil
	}
	switch holder, err := h.Holder(ctx); {
	case err != nil:
		row.LockStatus = report.LockUnknown
		row.Note("the lock was not checked (" + string(fault.ReasonOf(err)) + ")")
	case holder != nil:
		row.LockStatus, row.Lock = report.LockHeld, estate.LockOf(*holder)
		row.Note("locked by " + holder.String())
	default:
		row.LockStatus = report.LockFree
	}
	return ctx.Err()
}
