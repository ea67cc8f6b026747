package purge

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/leftovers"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/state"
)

// purgeFences deletes the fences among a stack's workspaces, and those at the locations that its states have left.
// A stack with no live state fails to be read: there, the fence is all that keeps tofu from creating everything again.
func (step Step) purgeFences(ctx context.Context, s *estate.Stack) *estate.Results {
	results := s.NewResults(step.Name())
	live := results.ReadExpected(ctx, s.All)
	if len(live) == 0 {
		return results
	}
	fences := slices.DeleteFunc(slices.Clone(s.States), func(h *state.Handle) bool { return results.Row(h).Outcome != report.Moved })
	for _, h := range live {
		if slices.Contains(s.States, h) {
			fences = append(fences, step.formerFences(ctx, s, h, results, fences)...)
		}
	}
	// One after the other, since two fences may have the same destination.
	for _, h := range fences {
		results.ForEachState(ctx, []*state.Handle{h}, func(ctx context.Context, h *state.Handle, row *report.Result) error {
			return step.purgeFence(ctx, s, h, live, row)
		})
	}
	return results.Stop(s.HideFences(ctx, s.Store))
}

func (step Step) formerFences(ctx context.Context, s *estate.Stack, h *state.Handle, results *estate.Results, known []*state.Handle) (fences []*state.Handle) {
	for _, former := range leftovers.FormerLocations(s, h, step.Where.From) {
		err := former.Read(ctx, s.Estate.Pool, func(_ context.Context, content state.Content) error {
			// The stack's own workspaces have been seen to.
			if content.MovedTo != "" && !slices.ContainsFunc(slices.Concat(s.All, known), func(own *state.Handle) bool { return own.ID() == former.State.ID() }) {
				fences = append(fences, former.State)
			}
			return nil
		})
		if err != nil && !former.IsGone(err) {
			row := results.NewRow()
			row.Workspace, row.Location = h.Name, former.Name
			row.Stop(err)
		}
	}
	return fences
}

func (step Step) purgeFence(ctx context.Context, s *estate.Stack, fence *state.Handle, live []*state.Handle, row *report.Result) error {
	if s.DuplicateOf(fence) != "" {
		return nil
	}
	destination, err := destinationOf(ctx, s, fence, live)
	var deleter *state.Deleter
	if err == nil {
		deleter, err = destination.NewDeleter(ctx, step.Name(), s)
	}
	if err == nil {
		err = deleter.CheckFence(fence)
	}
	if err == nil {
		err = checkNobodyNeeds(ctx, s, fence)
	}
	if err != nil {
		return fmt.Errorf("the fence at %s stays: %w", fence, err)
	}
	row.Outcome, row.Reason, row.Message = report.Changed, "", fmt.Sprintf("would delete the fence at %s; the state is at %s", fence, destination)
	if fence.Store == s.Store && fence.Workspace == backends.DefaultWorkspace {
		s.Estate.Console.Warn("%s: without its fence, the default workspace is empty, and a plan there creates everything. Whatever runs tofu has to select %s.",
			s.Label(), destination.Workspace)
	}
	if s.Estate.Options.DryRun {
		return nil
	}
	row.Message = fmt.Sprintf("deleted the fence at %s; the state is at %s", fence, destination)
	return deleter.DeleteFence(ctx, fence)
}

// destinationOf returns the live state that a fence stands for, once that has opened. It may have moved on since.
func destinationOf(ctx context.Context, s *estate.Stack, fence *state.Handle, live []*state.Handle) (to *state.Handle, err error) {
	left := fence.Snapshot()
	i := slices.IndexFunc(live, func(h *state.Handle) bool { return left.MovedTo == (state.Move{From: fence, To: h}).FenceText() })
	if i < 0 {
		i = slices.IndexFunc(live, func(h *state.Handle) bool { return left.Lineage != "" && h.Snapshot().Lineage == left.Lineage })
	}
	switch {
	case i >= 0:
		to = live[i]
	case backends.IsURL(left.MovedTo):
		to, err = s.OpenNeighbour(left.MovedTo, fence.Store)
	default:
		to, err = s.OpenNeighbour(disk.From(filepath.Dir(fence.Location()), left.MovedTo), fence.Store)
	}
	if err != nil {
		return nil, err
	}
	if snapshot, err := to.Read(ctx); err != nil {
		return nil, err
	} else if snapshot.Size == 0 {
		return nil, to.ErrMissing(ctx)
	}
	if err = to.CheckUsable(); err == nil {
		_, err = to.Open(ctx)
	}
	return to, err
}

// checkNobodyNeeds keeps the fence in a backend that a stack still names. Without it, that stack would find no state.
func checkNobodyNeeds(ctx context.Context, s *estate.Stack, fence *state.Handle) error {
	if estate.SameBackend(fence.Store, s.Store) {
		return nil
	}
	writers, _, err := s.BackendsOf(ctx, fence)
	for _, w := range writers {
		if w.OnBranch || w.Dir != s.Target.Dir {
			return fault.New(fault.Unmerged, "%s still names that location, here or on the default branch", w.Name).
				WithHint("Merge the backend's new settings, then run the same command again.")
		}
	}
	return err
}
