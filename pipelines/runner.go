package pipelines

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/leftovers"
	"github.com/tofuseal/tofuseal/internal/notices"
	"github.com/tofuseal/tofuseal/internal/progress"
	"github.com/tofuseal/tofuseal/internal/rekey"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/internal/workers"
	"github.com/tofuseal/tofuseal/steps"
)

// Run takes the command line's targets, and reports whatever happens, a failure to start included.
func (p Pipeline) Run(ctx context.Context, arguments []string, options Options, services Services) *Report {
	e, err := p.newEstate(options, services)
	if err != nil {
		return report.ForError(p.Name, err)
	}
	defer e.Close()
	r := p.runOn(ctx, e, arguments, services)
	e.Editor.ShowHeld()
	e.Console.Flush()
	r.Warnings, r.DryRun = e.Console.Warnings(), options.DryRun
	return r
}

func (p Pipeline) runOn(ctx context.Context, e *estate.Estate, arguments []string, services Services) *Report {
	stacks, shard, err := e.Stacks(ctx, arguments)
	if err != nil {
		return report.ForError(p.Name, err)
	}
	run := steps.Run{Estate: e, Records: p.runAll(ctx, e, stacks, services)}
	// Another shard may have the states; "tofuseal report" checks them all.
	if shard == nil && len(stacks) > 0 && !slices.ContainsFunc(run.Records, hasState) {
		run.Rows = report.ForError(p.Name, report.ErrNoState).Results
	}
	r := p.finish(ctx, run, arguments)
	r.Shard, r.Touched = shard, e.Touched()
	r.Edited = e.Editor.Edited() && e.Touched()
	if e.Options.DryRun {
		r.MarkDryRun()
	}
	return r
}

func (p Pipeline) newEstate(options Options, services Services) (*estate.Estate, error) {
	var scope estate.Scope
	for _, step := range p.Steps {
		if validator, ok := step.(steps.Validator); ok {
			if err := validator.Validate(options); err != nil {
				return nil, err
			}
		}
		if scoped, ok := step.(steps.Scoped); ok {
			scope = scope.With(scoped.Scope())
		}
	}
	return estate.New(options, scope, services)
}

// hasState is also true of a target that the user named, which reports a missing state itself.
func hasState(record *estate.Record) bool {
	return !record.Stack.MayBeNew() || slices.ContainsFunc(record.Rows(), func(row *Result) bool { return row.Outcome != report.Absent })
}

// runAll goes on past a stack that fails. With --fail-fast it starts no more, and lets those under way finish.
func (p Pipeline) runAll(ctx context.Context, e *estate.Estate, stacks []*estate.Stack, services Services) []*estate.Record {
	meter := progress.Start(services.Messages, len(stacks))
	defer meter.Stop()
	defer e.Console.Redirect(e.Console.Redirect(meter))

	records, recordOf := make([]*estate.Record, len(stacks)), map[*estate.Stack]*estate.Record{}
	for i, s := range stacks {
		records[i] = &estate.Record{Stack: s}
		recordOf[s] = records[i]
	}
	var failed atomic.Bool
	workers.Each(p.tie(ctx, e.GroupByState(ctx, stacks)), e.Pool.Size(), func(_ int, group []*estate.Stack) {
		p.eachOf(ctx, group, func(p Pipeline, s *estate.Stack) {
			record := recordOf[s]
			if e.Options.FailFast && failed.Load() {
				record.Steps = append(record.Steps, s.NewResults(p.StepNames()[0]))
				record.Steps[0].NewRow().Skip()
			} else if p.runSteps(ctx, record); record.Outcome() == report.Failed {
				failed.Store(true)
			}
			meter.Done(s.Label(), record.Outcome())
		})
	})
	return records
}

// StepNames are the steps as the report lists them.
func (p Pipeline) StepNames() (names []string) {
	if p.ReportsBackups {
		names = append(names, backupRows)
	}
	for _, step := range p.Steps {
		names = append(names, step.Name())
	}
	return names
}

func (p Pipeline) runSteps(ctx context.Context, record *estate.Record) {
	first := record.Stack
	defer func() {
		first.Close()
		record.Stack.Close()
	}()
	goesOn := func(results *estate.Results) bool {
		results.NoteDuplicates()
		record.Steps = append(record.Steps, results)
		record.Stack = cmp.Or(results.Next, record.Stack)
		return !results.Stopped() && !results.Halted
	}
	if err := first.Prepare(ctx); err != nil {
		goesOn(first.NewResults(p.StepNames()[0]).Stop(err))
		return
	}
	if len(first.States) == 0 && len(first.All) > 0 {
		return // --workspace names none of this stack's.
	}
	if first.Estate.Scope.ChangesAccess {
		if err := first.CheckUpToDate(ctx); err != nil {
			goesOn(first.NewResults(p.StepNames()[0]).Stop(err))
			return
		}
	}
	if p.ReportsBackups {
		results, present := startBackupRows(ctx, first)
		defer fillBackupRows(results, present)
		if !goesOn(results) {
			return
		}
	}
	for _, step := range p.Steps {
		if err := ctx.Err(); err != nil {
			goesOn(record.Stack.NewResults(step.Name()).Stop(err))
			return
		}
		if !goesOn(step.Run(ctx, record.Stack)) {
			return
		}
	}
}

func (p Pipeline) finish(ctx context.Context, run steps.Run, arguments []string) *Report {
	r := report.New(p.Name)
	for _, step := range p.Steps {
		if finisher, ok := step.(steps.Finisher); ok {
			summary := finisher.Finish(ctx, run)
			run.Rows = append(run.Rows, summary.Rows...)
			r.Graph = cmp.Or(summary.Graph, r.Graph)
			r.Evidence = cmp.Or(summary.Evidence, r.Evidence)
			r.Audit = cmp.Or(summary.Audit, r.Audit)
			r.Secrets = append(r.Secrets, summary.Secrets...)
		}
	}
	rememberEnvironments(run.Records)
	run.Rows = append(run.Rows, rekey.AlignSharers(ctx, run.Estate, run.Records)...)
	if p.CountsPlaintext && !run.Estate.Options.DryRun {
		r.Remaining = leftovers.CountRemaining(ctx, run.Estate, run.Records, arguments)
	}
	notices.Announce(run.Estate, run.Records)
	for _, record := range run.Records {
		// A chain ends at its first step that does not succeed, also if that step fails as it finishes.
		if i := slices.IndexFunc(record.Steps, (*estate.Results).Stopped); i >= 0 {
			record.Steps = record.Steps[:i+1]
		}
	}
	if p.ChecksPermissions && run.Estate.Options.DryRun && ctx.Err() == nil {
		checkPermissions(ctx, run.Estate, run.Records)
	}
	for _, record := range run.Records {
		r.Results = append(r.Results, record.Rows()...)
	}
	r.Results = append(r.Results, run.Rows...)
	return r
}

// rememberEnvironments adds them to the lock file of each stack whose files or states the run has changed.
func rememberEnvironments(records []*estate.Record) {
	for _, record := range records {
		if s := record.Stack; s.SavedEdit() || slices.ContainsFunc(s.All, (*state.Handle).Written) {
			record.Steps[len(record.Steps)-1].Stop(s.RememberEnvironments())
		}
	}
}
