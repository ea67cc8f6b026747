package team

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/internal/access"
	"github.com/tofuseal/tofuseal/internal/disk"
)

// job is one way in which the team runs tofu, and so one state.
type job struct{ stack, environment, workspace string }

func (j job) String() string { return j.stack + "(" + j.environment + ")/" + j.workspace }

// world is a team's repository, clones and states.
type world struct {
	t testing.TB
	*rand.Rand
	platform platform
	// rule is nil for tofuseal's own.
	rule access.Rule
	// id starts the name of each place, and is no other world's.
	id, dir string

	// history has each commit of the default branch.
	history []commit
	clones  []*clone
	jobs    []job
	// generation is what the last apply of a job stored, or 0 if there was none.
	generation map[job]int
	applies    int
	// copies are what a job's state has been, for a restore.
	copies map[job][]stateCopy
	// upstream has, by stack, the state that a variable of its job names.
	upstream map[string]job
	// moves has, by stack, the last migration that got as far as a fence.
	moves map[string]command
	// movedUnder has the primary of the checkout that started it.
	movedUnder map[string]key
	// places are all that a migration has named.
	places []string
	sites  int
	// wantsPlaintext has the stacks whose decryption has been merged.
	wantsPlaintext map[string]bool
	encrypted      map[job]bool
	// had has, by stack, each key that the default branch has ever had for its states.
	had map[string]chain

	configs  map[string]*config
	verdicts map[string]error
	log      []string
	counts   counts
}

type stateCopy struct {
	data       []byte
	generation int
}

// counts say how much a sequence has tried.
type counts map[string]int

func newWorld(t testing.TB, seed uint64, newPlatform func(testing.TB) platform) *world {
	return &world{
		t: t, Rand: rand.New(rand.NewPCG(seed, 0)), platform: newPlatform(t), id: site.Name(), dir: disk.Real(t.TempDir()),
		generation: map[job]int{}, copies: map[job][]stateCopy{}, upstream: map[string]job{}, moves: map[string]command{},
		movedUnder:     map[string]key{},
		wantsPlaintext: map[string]bool{}, encrypted: map[job]bool{}, had: map[string]chain{},
		configs: map[string]*config{}, verdicts: map[string]error{}, counts: counts{},
	}
}

// The promises that a sequence can find broken.
const (
	lockout   = "lockout"
	lostApply = "lost apply"
	leak      = "plaintext"
	undone    = "job not finished"
)

// finding ends a sequence.
type finding struct{ kind, detail string }

func (w *world) fail(kind, format string, a ...any) { panic(&finding{kind, fmt.Sprintf(format, a...)}) }

// try returns what play finds, or nil.
func (w *world) try(play func()) (found *finding) {
	defer func() {
		if r := recover(); r != nil {
			var ok bool
			if found, ok = r.(*finding); !ok {
				panic(r)
			}
		}
	}()
	play()
	return nil
}

func (w *world) note(format string, a ...any) { w.log = append(w.log, fmt.Sprintf(format, a...)) }

func (w *world) story(found *finding) string {
	text := strings.Join(w.log, "\n")
	if found != nil {
		text += "\n\nFOUND " + found.kind + ": " + found.detail
		for _, name := range slices.Sorted(maps.Keys(w.tip().files)) {
			if strings.HasSuffix(name, "encryption.tf") {
				text += "\n\n" + name + " on the default branch:\n" + w.tip().files[name]
			}
		}
	}
	return strings.NewReplacer(w.id+"-", "", w.dir+"/", "").Replace(text)
}

func (w *world) chance(percent int) bool { return w.IntN(100) < percent }

func pick[V any](w *world, values []V) V { return values[w.IntN(len(values))] }

func where[V any](values []V, keep func(V) bool) []V {
	return slices.DeleteFunc(slices.Clone(values), func(v V) bool { return !keep(v) })
}

// applied returns the jobs that have a state.
func (w *world) applied() []job {
	return where(w.jobs, func(j job) bool { return w.generation[j] > 0 })
}

func (w *world) jobsOf(stack string) []job {
	return where(w.jobs, func(j job) bool { return j.stack == stack })
}

// place names where an environment keeps its workspaces. Each migration leads to another site.
func (w *world) place(stack, environment string, site int) string {
	if environment != "" {
		stack += "-" + environment
	}
	return fmt.Sprintf("%s-%s-%d", w.id, stack, site)
}
