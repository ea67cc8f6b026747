package migrate

import (
	"context"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/state"
)

// planLocks keeps a lock in common between any two people who run the stack. If the new locks
// have none with somebody's, this run adds them beside the old ones, and a later run removes those.
func (m *migration) planLocks(ctx context.Context) error {
	s, kind, h := m.stack, m.destination.Kind, m.moves[0].from
	have, want := state.Locks(kind, s.Store.Config.Args), state.Locks(kind, m.destination.Config.Args)
	if len(stack.ChangedArgs(have, want)) == 0 {
		return nil
	}
	if len(want) == 0 {
		return fault.New(fault.Usage, "with these settings, tofu would take no lock").
			WithHint("Nothing was changed. Set another of %s. To go without a lock, edit the backend yourself.", strings.Join(kind.LockArgs, ", "))
	}
	// Alone, since a lock that works would hide one that does not.
	alone, err := s.NewHandle(m.destination, h.Workspace)
	if err == nil {
		err = alone.TestLock(ctx)
	}
	if err != nil {
		return err
	}
	writers, branch, err := s.BackendsOf(ctx, h)
	if err != nil {
		return err
	}
	apart := slices.DeleteFunc(writers, func(w estate.NamedBackend) bool { return sharesLock(want, state.Locks(kind, w.Backend.Args)) })
	switch {
	case len(apart) == 0:
		return nil
	case branch == "":
		return m.checkNobodyRuns(ctx)
	}
	both, possible := besideEachOther(have, want)
	if !possible {
		return fault.New(fault.Usage, "tofu cannot take the old and the new lock together, so two people could run it at once").
			WithHint("Nothing was changed. Go by way of another of %s.", strings.Join(kind.LockArgs, ", "))
	}
	last := apart[len(apart)-1]
	if last.OnBranch {
		last.Name += " on " + branch
	}
	m.unfinished = fault.New(fault.Unmerged, "%s stays for now, since %s takes no other lock", strings.Join(stack.ChangedArgs(both, want), ", "), last.Name).
		WithHint("Commit and merge the configuration, and have everybody update and run `tofu init -reconfigure`. Then run the same command again.")
	m.destination, err = s.Reopen(m.destination, m.destination.Config.Args.With(both), nil)
	return err
}

// checkNobodyRuns is for changing the lock in one step, where there is no default branch to wait for.
func (m *migration) checkNobodyRuns(ctx context.Context) error {
	for _, mv := range m.moves {
		if err := mv.from.CheckUnlocked(ctx); err != nil {
			return err
		}
	}
	return nil
}

// sharesLock is also true where theirs has none, which no order of changes can help.
func sharesLock(ours, theirs hclargs.Values) bool {
	return len(theirs) == 0 || len(stack.ChangedArgs(ours, theirs)) < len(ours.With(theirs))
}

// besideEachOther returns the settings that take all the old and new locks. No argument can name two.
func besideEachOther(have, want hclargs.Values) (both hclargs.Values, possible bool) {
	both = have.With(want)
	return both, sharesLock(both, have) && len(stack.ChangedArgs(both, want.With(have))) == 0
}
