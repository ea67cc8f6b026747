package team

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/pipelines"
)

var (
	network = job{"network", "", "default"}
)

// story plays events in a fixed order, under the same checks as a sequence.
func story(t *testing.T, play func(w *world)) {
	t.Parallel()
	w := newWorld(t, 1, newInMemory)
	defer func() {
		if t.Failed() {
			t.Log(w.story(nil))
		}
	}()
	require.Nil(t, w.try(func() { play(w) }))
}

// start merges a stack, and applies it.
func (w *world) start(s sketch) {
	w.add(s)
	for _, j := range w.jobsOf(s.name) {
		w.apply(j)
	}
}

// rewrite merges another version of a stack.
func (w *world) rewrite(s sketch) { w.push(w.tip().files.with(w.write(s))) }

func (w *world) freshClone() *clone {
	c := w.newClone()
	w.update(c)
	return c
}

func on(j job, name, key string) command {
	return command{name: name, job: job{stack: j.stack}, key: key}
}

func (w *world) requireWaits(r *pipelines.Report, advice string) {
	w.t.Helper()
	require.Equal(w.t, 3, r.ExitCode())
	require.True(w.t, says(r, advice), advice)
}

func TestAPlainJobTakesTwoRunsAndTwoMerges(t *testing.T) {
	story(t, func(w *world) {
		w.start(sketch{name: "network", environments: environments[:2]})
		w.start(sketch{name: "app", sources: []source{{job: job{"network", "prod", "default"}}}})
		c := w.freshClone()
		for _, cmd := range []command{{name: "run encrypt", key: "a"}, {name: "run rotate", key: "b"}, on(network, "run rotate", "c"), {name: "decrypt"}} {
			assert.Equal(t, effort{runs: 2, merges: 2}, w.finish(c, cmd), cmd)
			w.checkSettled("network", cmd.key)
		}
	})
}

func TestACallOffLeavesTheStateAloneWhileADropIsInReview(t *testing.T) {
	story(t, func(w *world) {
		w.start(sketch{name: "network", state: chain{w.key("next", "b"), w.key("main", "a")}})
		dropping, callingOff := w.freshClone(), w.freshClone()
		require.Zero(t, w.run(dropping, on(network, "drop-fallback", "")).ExitCode())
		w.requireWaits(w.run(callingOff, w.backTo(network)), "merge")
		w.merge(dropping)
	})
}

func TestACheckoutWithOutdatedKeysIsToldToCatchUp(t *testing.T) {
	story(t, func(w *world) {
		w.start(sketch{name: "network", state: chain{w.key("main", "a")}})
		stale := w.freshClone()
		w.rewrite(sketch{name: "network", state: chain{w.key("next", "b"), w.key("main", "a")}})
		// The state is under that key, but the next apply changes that.
		w.requireWaits(w.run(stale, on(network, "run rotate", "a")), "up to date")
		w.apply(network)
		w.requireWaits(w.run(stale, on(network, "run rotate", "c")), "up to date")
	})
}

func TestACheckoutThatLacksAnEnvironmentIsToldToCatchUp(t *testing.T) {
	story(t, func(w *world) {
		w.start(sketch{name: "network", environments: environments[:1]})
		c, late := w.freshClone(), job{"network", "prod", "default"}
		w.push(w.tip().files.with(w.writeEnvironment(late, "")))
		w.addJob(late)
		w.apply(late)
		w.requireWaits(w.run(c, on(network, "run encrypt", "a")), "has the environment prod")
		assert.Equal(t, 2, w.finish(c, on(network, "run encrypt", "a")).merges)
		w.checkSettled("network", "a")
	})
}

func TestASparseCheckoutLeavesNoOldKeyInAReader(t *testing.T) {
	story(t, func(w *world) {
		w.start(sketch{name: "network", state: chain{w.key("next", "b"), w.key("main", "a")}})
		w.start(sketch{name: "app", sources: []source{{job: network}}})
		c := w.newClone()
		w.checkOut(c, len(w.history)-1, "app")
		w.finish(c, on(network, "run rotate", "b"))
		w.checkSettled("network", "b")
	})
}

func TestARecordedReaderIsFollowedThroughAMigration(t *testing.T) {
	story(t, func(w *world) {
		w.start(sketch{name: "network"})
		w.start(sketch{name: "app", sources: []source{{job: network, byVariable: true}}})
		c := w.freshClone()
		w.finish(c, command{name: "run migrate", job: job{stack: "network"}, site: 1})
		w.finish(c, on(network, "run encrypt", "a"))
		w.checkSettled("network", "a")
	})
}

func TestAMigrationIsFinishedAfterTheKeyHasChanged(t *testing.T) {
	story(t, func(w *world) {
		w.start(sketch{name: "network"})
		c, move := w.freshClone(), command{name: "run migrate", job: job{stack: "network"}, site: 1}
		require.Zero(t, w.run(c, move).ExitCode())
		w.rewrite(sketch{name: "network", state: chain{w.key("main", "a"), plaintext}})
		w.update(c)
		assert.Equal(t, effort{runs: 1, merges: 1}, w.finish(c, move))
	})
}

func TestAMigrationUnderAKeyThatWasNeverMergedAsksForThatKey(t *testing.T) {
	story(t, func(w *world) {
		w.start(sketch{name: "network"})
		c, move := w.freshClone(), command{name: "run migrate", job: job{stack: "network"}, site: 1}
		w.requireWaits(w.run(c, on(network, "run encrypt", "a")), "merge")
		require.Zero(t, w.run(c, move).ExitCode())
		w.update(c)
		assert.Equal(t, 1, w.run(c, move).ExitCode())
		assert.False(t, w.isEdited(c), "the edit would lead everybody to a state that they cannot open")
		w.finish(c, move)
		assert.NoError(t, w.plan(w.tip().files, network))
	})
}

func TestAnUnknownReaderWithTheOldKeyHoldsUpTheDrop(t *testing.T) {
	story(t, func(w *world) {
		w.start(sketch{name: "network", state: chain{w.key("next", "b"), w.key("main", "a")}})
		w.add(sketch{name: "app", sources: []source{{job: network, byVariable: true}}})
		c := w.freshClone()
		w.requireWaits(w.run(c, on(network, "drop-fallback", "")), "app/main.tf")
		w.finish(c, on(network, "drop-fallback", ""))
		w.checkSettled("network", "b")
	})
}

func TestAMigrationIsNotFinishedInACheckoutThatLacksAReader(t *testing.T) {
	story(t, func(w *world) {
		w.start(sketch{name: "network"})
		stale, move := w.freshClone(), command{name: "run migrate", job: job{stack: "network"}, site: 1}
		w.start(sketch{name: "app", sources: []source{{job: network}}})
		require.Zero(t, w.run(w.freshClone(), move).ExitCode())
		w.requireWaits(w.run(stale, move), "up to date")
		w.finish(stale, move)
		assert.NoError(t, w.plan(w.tip().files, job{"app", "", "default"}))
	})
}

func TestAReaderCountsAsTheDefaultBranchHasChangedIt(t *testing.T) {
	story(t, func(w *world) {
		main, next := w.key("main", "a"), w.key("next", "b")
		w.start(sketch{name: "network", state: chain{main}})
		w.start(sketch{name: "app", sources: []source{{job: network, keys: chain{next, main}}}})
		stale := w.freshClone()
		w.rewrite(sketch{name: "app", sources: []source{{job: network}}})
		// The reader here has the new key already, so the edit would merge without it.
		w.requireWaits(w.run(stale, command{name: "run rotate", job: job{stack: "network"}, keyFile: w.keyFile(next)}), "up to date")
		assert.False(t, w.isEdited(stale))
	})
}

func TestAReaderOfAnEnvironmentThatIsLeftOutCountsOnTheDefaultBranch(t *testing.T) {
	story(t, func(w *world) {
		w.start(sketch{name: "network", environments: environments[:2]})
		stale := w.freshClone()
		w.start(sketch{name: "app", sources: []source{{job: job{"network", "prod", "default"}}}})
		w.requireWaits(w.run(stale, command{name: "run encrypt", job: job{stack: "network", environment: "dev"}, key: "a"}), "up to date")
		assert.False(t, w.isEdited(stale), "the edit reaches prod too")
	})
}

func TestANewKeyIsCheckedWhereTheStateHasMovedTo(t *testing.T) {
	story(t, func(w *world) {
		w.start(sketch{name: "network"})
		w.start(sketch{name: "app", sources: []source{{job: network}}})
		sparse, move := w.newClone(), command{name: "run migrate", job: job{stack: "network"}, site: 1}
		w.checkOut(sparse, len(w.history)-1, "app")
		w.finish(w.freshClone(), move)
		move.key = "a"
		w.requireWaits(w.run(sparse, move), "up to date")
		assert.False(t, w.isEdited(sparse))
	})
}

func TestANewKeyIsCheckedWhereAnotherEnvironmentHasMovedTo(t *testing.T) {
	story(t, func(w *world) {
		w.start(sketch{name: "network", environments: environments[:2]})
		stale := w.freshClone()
		w.finish(w.freshClone(), command{name: "run migrate", job: job{stack: "network", environment: "prod"}, site: 1})
		w.start(sketch{name: "app", sources: []source{{job: job{"network", "prod", "default"}}}})
		w.requireWaits(w.run(stale, command{name: "run encrypt", job: job{stack: "network", environment: "dev"}, key: "a"}), "up to date")
		assert.False(t, w.isEdited(stale))
	})
}
