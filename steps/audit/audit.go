// Package audit finds the plaintext that encryption has left behind, and names the
// secrets in it. It changes nothing, and needs no key.
package audit

import (
	"cmp"
	"context"
	"slices"

	"github.com/tofuseal/tofuseal/internal/audit"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/leftovers"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/internal/workers"
	"github.com/tofuseal/tofuseal/steps"
)

// Step holds the options of "tofuseal audit".
type Step struct {
	Where leftovers.Options
	// Ignore are the rules whose findings the user accepts.
	Ignore []string
}

// Name implements steps.Step.
func (Step) Name() string { return "audit" }

// Scope implements steps.Scoped. A fence is something to report, and no reason to stop.
func (Step) Scope() estate.Scope { return estate.Scope{AcceptsFences: true, SearchesFiles: true} }

// Validate implements steps.Validator.
func (step Step) Validate(estate.Options) error {
	return cmp.Or(audit.CheckRules(step.Ignore), step.Where.Validate())
}

// Run audits a stack's live states, their histories and their former locations.
func (step Step) Run(ctx context.Context, s *estate.Stack) *estate.Results {
	a, results := step.auditorIn(s.Estate), s.NewResults(step.Name())
	results.ReadStates(ctx, s.States, func(ctx context.Context, h *state.Handle, _ *report.Result) error {
		return a.live(ctx, leftovers.Owner{Stack: s, State: h})
	})
	if unseen := s.Store.Traits.UnseenCopies; unseen != "" && len(s.States) > 0 && !s.IsTwin() {
		a.ledger.Miss(audit.Gap{Location: s.States[0].String(), Message: unseen})
	}
	if s.Store.KeepsDeletedWorkspaces() && s.Target.Below != "" {
		a.ledger.Miss(audit.Gap{Location: "deleted states", Message: "a prefix lists only live states; give a deleted one's URL to have its versions searched"})
	}
	deleted, err := leftovers.DeletedWorkspaces(ctx, s)
	if err != nil {
		a.miss(s.States[0].String(), err)
	}
	workers.Each(deleted, s.Estate.Pool.Size(), func(_ int, h *state.Handle) { a.history(ctx, leftovers.Owner{Stack: s, State: h}, h) })

	// A state that is gone or damaged still has its history.
	reached := slices.DeleteFunc(slices.Clone(s.States), func(h *state.Handle) bool {
		return !h.WasRead() || results.Row(h).Message == estate.NotAState || s.DuplicateOf(h) != ""
	})
	workers.Each(reached, s.Estate.Pool.Size(), func(_ int, h *state.Handle) {
		owner := leftovers.Owner{Stack: s, State: h}
		a.retiredKeys(ctx, owner, a.history(ctx, owner, h))
		for _, former := range leftovers.FormerLocations(s, h, step.Where.From) {
			a.formerLocation(ctx, owner, former)
		}
	})
	a.unclaimedSources(s)
	a.otherLocations(s)
	return results
}

// Finish audits the work trees, and fails the run unless the whole audit passes.
func (step Step) Finish(ctx context.Context, run steps.Run) steps.Summary {
	a := step.auditorIn(run.Estate)
	finder := leftovers.NewFinder(run.Estate, run.Records, step.Where)
	a.workTrees(ctx, step, finder, run.Records)
	a.unownedStates(ctx, run.Records)
	a.ledger.Drop(step.Ignore)
	passes := a.ledger.Passes()

	// A stack or a state that failed was not checked.
	rows := slices.Clone(run.Rows)
	for _, record := range run.Records {
		rows = append(rows, record.Rows()...)
	}
	for _, row := range rows {
		if row.Stopped() {
			a.ledger.Miss(audit.Gap{Location: cmp.Or(disk.Display(row.Location), row.Stack, "."), Message: report.Line(row.Message), Failed: true})
		}
	}
	summary := steps.Summary{Audit: new(a.ledger.Report())}
	summary.Audit.Covered = a.coverage(ctx, step, finder)
	if !passes {
		summary.Rows = report.ForError(step.Name(), fault.New(fault.Findings, "%s", summary.Audit.Summary())).Results
	}
	return summary
}
