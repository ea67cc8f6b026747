package team

import (
	"slices"
	"testing"

	"github.com/tofuseal/tofuseal/internal/access"
)

// Each clause is switched off in turn. The events are those that it is about, so that few sequences have to be tried.
func TestWithoutAnyOneClauseSomebodyIsLockedOut(t *testing.T) {
	const mostSequences = 1000
	for name, c := range map[string]struct {
		clause access.Clause
		events []event
		// from is a seed that has found a lockout, so that the search is short until the events change.
		from uint64
	}{
		"the branch opens what is stored":   {access.BranchOpensStored, everyday, 4},
		"the branch writes what is stored":  {access.BranchWritesStored, []event{(*world).carryOn, (*world).callOff, (*world).someMerge}, 122},
		"the checkout opens what is stored": {access.CheckoutOpensStored, []event{(*world).draftReader, (*world).someRestore}, 30},
		"everybody opens the next write":    {access.OpensNextWrite, []event{(*world).callOff, (*world).someApply, (*world).someMerge}, 1},
		"no unknown":                        {access.NoUnknown, []event{(*world).someCommand, (*world).newReader, (*world).someMerge, (*world).someApply}, 4},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for seed := c.from; seed < c.from+mostSequences; seed++ {
				w := newWorld(t, seed, newInMemory)
				w.rule = func(change access.Change) []access.Obstacle {
					return slices.DeleteFunc(access.Check(change), func(o access.Obstacle) bool { return o.Clause == c.clause })
				}
				if found := w.play(c.events); found != nil && found.kind == lockout {
					t.Logf("sequence %d: %s", seed, found.detail)
					w = newWorld(t, seed, newInMemory)
					if found := w.play(c.events); found != nil {
						t.Errorf("the whole rule does no better:\n%s", w.story(found))
					}
					return
				}
			}
			t.Errorf("%d sequences found no lockout", mostSequences)
		})
	}
}
