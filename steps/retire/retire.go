// Package retire finds everything that still needs an old key or key version, and moves the
// backups and old versions to a key that stays. It never touches a key.
package retire

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/leftovers"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/internal/workers"
	"github.com/tofuseal/tofuseal/steps"
)

// Step holds the options of "tofuseal retire". --old-key is among the run's keys.
type Step struct {
	Where leftovers.Options
	// Yes moves the copies. Without it, the step lists them.
	Yes bool
}

// Name implements steps.Step.
func (Step) Name() string { return "retire" }

// Scope implements steps.Scoped.
func (step Step) Scope() estate.Scope {
	return estate.Scope{OneTarget: len(step.Where.Adopt) > 0, DryRun: !step.Yes}
}

// Validate implements steps.Validator.
func (step Step) Validate(options estate.Options) error {
	if keys := options.Keys; keys.OldKey != "" && keys.OldKey == keys.BackupKey {
		return fault.New(fault.Usage, "--old-key is also the --backup-key, which backups are moved to")
	}
	if err := step.Where.Validate(); err != nil {
		return err
	}
	// Even a list is false if it looks for backups on a runner's empty disk.
	return options.RequireLastingBackups(step.Name())
}

// run is what the stacks of one retire share. It is safe for concurrent use.
type run struct {
	Step
	estate *estate.Estate
	// seen has the backups and files that a state has taken for its own, by path.
	seen sync.Map

	mutex  sync.Mutex
	owners map[*state.Handle]*owner
	// kept has the keys that something was found to be rightly under.
	kept map[string]bool
}

func (step Step) runIn(e *estate.Estate) *run {
	r, _ := memo.Get(e.Cache, step.Name(), func() (*run, error) {
		return &run{Step: step, estate: e, owners: map[*state.Handle]*owner{}, kept: map[string]bool{}}, nil
	})
	return r
}

// Run looks at each live state, and then at its versions, old locations and backups.
func (step Step) Run(ctx context.Context, s *estate.Stack) *estate.Results {
	r, results := step.runIn(s.Estate), s.NewResults(step.Name())
	results.ReadStates(ctx, s.States, func(ctx context.Context, h *state.Handle, row *report.Result) error {
		o, err := r.newOwner(ctx, s, h)
		if err != nil {
			return err
		}
		return o.checkLive(ctx, row)
	})

	// A state that is gone or damaged has copies too, and needs them most.
	states := slices.DeleteFunc(slices.Clone(s.States), func(h *state.Handle) bool {
		return !h.WasRead() || results.Row(h).Message == estate.NotAState || s.DuplicateOf(h) != ""
	})
	deleted, err := leftovers.DeletedWorkspaces(ctx, s)
	if err != nil {
		results.NewRow().Stop(err)
	}
	states = append(states, deleted...)
	lists := make([]*list, len(states))
	workers.Each(states, s.Estate.Pool.Size(), func(i int, h *state.Handle) {
		lists[i] = r.newList(s, h)
		o, err := r.newOwner(ctx, s, h)
		if err != nil {
			lists[i].miss("the copies of "+h.String(), err)
			return
		}
		o.checkCopies(ctx, lists[i])
	})
	for _, l := range lists {
		results.Rows = append(results.Rows, l.rows()...)
	}
	if err := checkCovered(s); err != nil {
		results.NewRow().Stop(err)
	}
	if step.Yes {
		// Locking a fence that was hidden has put it back in the way of "tofu init".
		results.Stop(s.HideFences(ctx, s.Store))
	}
	return results
}

// checkCovered fails if the stack has states that this run does not see. They share its keys.
func checkCovered(s *estate.Stack) error {
	names, open := s.Unchecked()
	if s.Narrowed() {
		names = append(names, "the workspaces that --workspace leaves out")
	}
	if open {
		names = append(names, "any other location that the backend block is given")
	}
	if len(names) == 0 || s.Estate.Options.LastLocation {
		return nil
	}
	return fault.New(fault.OtherLocations, "this run does not cover %s", report.Some(names)).
		WithHint("Cover them in one run, or run retire on each and pass --last-location.")
}

// Finish looks at what belongs to no one stack, and gives the verdict.
func (step Step) Finish(ctx context.Context, finished steps.Run) steps.Summary {
	r := step.runIn(finished.Estate)
	var owners []*owner
	all := slices.Clone(finished.Rows)
	for _, record := range finished.Records {
		all = append(all, record.Rows()...)
		for _, h := range record.Stack.States {
			// The keys of a workspace that was never written may not exist.
			if o := r.ownerOf(h); o != nil && h.Snapshot().Exists {
				owners = append(owners, o)
			}
		}
	}
	var rows []*report.Result
	if len(owners) > 0 {
		rows = slices.Concat(r.checkUsers(ctx, owners), r.checkOtherBackups(ctx, owners), r.checkFiles(ctx, finished.Records, owners))
	}
	return steps.Summary{Rows: append(rows, r.verdict(append(all, rows...)))}
}

func (r *run) verdict(rows []*report.Result) *report.Result {
	what := "an old key or key version"
	if r.estate.Options.Keys.OldKey != "" {
		what = "the old key"
	}
	verdict := &report.Result{Step: r.Name(), Outcome: report.Unchanged, Keys: []string{}}
	listed := r.estate.Options.DryRun && slices.ContainsFunc(rows, func(row *report.Result) bool { return row.Outcome == report.Changed })
	stopped := slices.DeleteFunc(slices.Clone(rows), func(row *report.Result) bool { return !row.Stopped() })
	switch {
	case listed:
		verdict.Stop(fault.New(fault.OldKey, "copies still need %s", what).
			WithHint("Destroy no key yet. Add --yes to the same command to move what is listed as would-change to a key that stays."))
	case len(stopped) > 0 && !slices.ContainsFunc(stopped, func(row *report.Result) bool { return row.Reason != fault.Locked }):
		verdict.Stop(fault.New(fault.Locked, "a lock is in the way").WithHint("Destroy no key yet."))
	case len(stopped) > 0:
		verdict.Stop(fault.New(fault.OldKey, "something still needs %s, or could not be checked", what).
			WithHint("Destroy no key yet. Do as it says above, then run the same command again."))
	default:
		verdict.Message = "nothing of these targets needs " + what
		if len(r.kept) > 0 {
			verdict.Hint = "Keep: " + strings.Join(slices.Sorted(maps.Keys(r.kept)), ", ") + ".\n"
		}
		verdict.Hint += "Backups were looked for in " + disk.Display(r.estate.BackupRoot()) + ".\n" +
			"Not covered: other stacks, git's history, copies that a store does not list, and other machines."
	}
	return verdict
}

func (r *run) keep(key string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.kept[key] = true
}

// claim is true the first time that it is given a path.
func (r *run) claim(path string) bool {
	_, taken := r.seen.LoadOrStore(path, true)
	return !taken
}
