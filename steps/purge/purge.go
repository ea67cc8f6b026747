// Package purge encrypts the plaintext copies that audit finds into backups, and then deletes them.
package purge

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/tofuseal/tofuseal/internal/audit"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/leftovers"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/internal/workers"
	"github.com/tofuseal/tofuseal/steps"
)

// Step holds the options of "tofuseal purge".
type Step struct {
	Where leftovers.Options
	// Ignore are audit's rules. The user accepts the copies that they name, and that the store keeps out of reach.
	Ignore []string
	// Fences purges the fences that migrations have left, and nothing else.
	Fences bool
	// Yes deletes the copies. Without it, the step lists them.
	Yes bool
}

// Name implements steps.Step.
func (Step) Name() string { return "purge" }

// Scope implements steps.Scoped.
func (step Step) Scope() estate.Scope {
	return estate.Scope{OneTarget: len(step.Where.Adopt) > 0, DryRun: !step.Yes}
}

// Validate implements steps.Validator.
func (step Step) Validate(options estate.Options) error {
	if options.Keys.Plaintext && !step.Fences {
		return fault.New(fault.Usage, "purge takes --plaintext only with --fences")
	}
	if err := cmp.Or(audit.CheckRules(step.Ignore), step.Where.Validate()); err != nil || !step.Yes || options.DryRun {
		return err
	}
	return options.RequireLastingBackups("purge --yes")
}

// run is what the stacks of one purge share.
type run struct {
	Step
	estate *estate.Estate
	// secrets has those of every copy that is purged, since no audit can name them afterwards.
	secrets audit.Ledger

	mutex sync.Mutex
	// purgers has the states that have passed the checks.
	purgers map[*state.Handle]*purger
}

func (step Step) runIn(e *estate.Estate) *run {
	r, _ := memo.Get(e.Cache, step.Name(), func() (*run, error) {
		return &run{Step: step, estate: e, purgers: map[*state.Handle]*purger{}}, nil
	})
	return r
}

// Run verifies each live state, and then purges its history and its former locations.
func (step Step) Run(ctx context.Context, s *estate.Stack) *estate.Results {
	if step.Fences {
		return step.purgeFences(ctx, s)
	}
	r, results := step.runIn(s.Estate), s.NewResults(step.Name())
	var purgers []*purger
	for _, h := range results.ReadStates(ctx, s.States, func(ctx context.Context, h *state.Handle, row *report.Result) error {
		return r.verify(ctx, s, h, row)
	}) {
		if s.DuplicateOf(h) == "" {
			purgers = append(purgers, r.purgerOf(h))
		}
	}
	rows := make([][]*report.Result, len(purgers))
	workers.Each(purgers, s.Estate.Pool.Size(), func(i int, p *purger) {
		rows[i] = p.purgeHistory(ctx, p.owner.State, liveLocation)
		for _, former := range leftovers.FormerLocations(s, p.owner.State, step.Where.From) {
			rows[i] = append(rows[i], p.purgeFormerLocation(ctx, former)...)
		}
	})
	results.Rows = append(results.Rows, slices.Concat(rows...)...)
	if len(purgers) > 0 {
		results.Rows = append(results.Rows, purgers[0].purgeDeletedWorkspaces(ctx)...)
	}
	if step.Where.From == "" {
		return results
	}
	// Locking a fence that was hidden has put it back in the way of "tofu init".
	return results.Stop(s.HideFences(ctx, s.Store))
}

// Finish purges files. It comes after the stacks, when it is known whose each file is.
func (step Step) Finish(ctx context.Context, finished steps.Run) steps.Summary {
	r := step.runIn(finished.Estate)
	if len(r.purgers) == 0 {
		return steps.Summary{}
	}
	rows := r.purgeFiles(ctx, finished.Records)
	return steps.Summary{Rows: rows, Secrets: r.secrets.Report().Secrets}
}

func (r *run) verify(ctx context.Context, s *estate.Stack, h *state.Handle, row *report.Result) error {
	verification, err := h.Verify(ctx)
	row.Message, row.Backup = verification.String(), verification.Backup
	if err != nil {
		return err
	}
	p, err := r.newPurger(ctx, leftovers.Owner{Stack: s, State: h})
	if err != nil {
		return err
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.purgers[h] = p
	return nil
}

func (r *run) purgerOf(h *state.Handle) *purger {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.purgers[h]
}

// row reports on a copy at a location. err is why it stays, if it does.
func (r *run) row(owner leftovers.Owner, location, what string, c audit.Copy, err error) *report.Result {
	row := &report.Result{Step: r.Name(), Location: location, Outcome: report.Changed, Keys: []string{}, Lineage: c.Lineage, Serial: c.Serial}
	if owner.State != nil {
		row.Stack, row.Environment, row.Workspace = owner.Stack.Name(), owner.Stack.Environment, owner.State.Workspace
	}
	switch reason := fault.ReasonOf(err); {
	case slices.Contains([]fault.Reason{fault.LineageMismatch, fault.Newer, fault.MayBeLive, fault.Unsupported}, reason):
		row.Outcome, row.Reason, row.Message = report.Unchanged, reason, fmt.Sprintf("left %s: %v", what, err)
	case err != nil:
		row.Stop(fmt.Errorf("%s: %w", what, err))
	case r.estate.Options.DryRun:
		row.Message = "would purge " + what
	default:
		row.Message = "purged " + what
	}
	return row
}

// accept applies --ignore to the row of a copy that the store keeps.
func (r *run) accept(rule audit.Rule, row *report.Result) *report.Result {
	if row.Reason == fault.Retained && slices.Contains(r.Ignore, string(rule)) {
		row.Outcome, row.Message, row.Hint = report.Unchanged, "accepted "+row.Message, ""
	}
	return row
}
