package team

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
)

var (
	first     = flag.Uint64("first", 1, "the seed of the first sequence")
	sequences = flag.Uint64("sequences", usualSequences, "how many sequences to run")
	stopAfter = flag.Duration("stop-after", 0, "start no more sequences after this time")
)

func TestMain(m *testing.M) {
	// tofuseal runs in this process, and must see neither the developer's keys nor their git settings.
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "TF_") || strings.HasPrefix(name, "GIT_") || name == "CI" {
			os.Unsetenv(name)
		}
	}
	os.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	os.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	// Every file is synced as it is written, which costs nothing in memory.
	if dir, err := os.MkdirTemp("/dev/shm", "tofuseal-team-"); err == nil {
		os.Setenv("TMPDIR", dir)
		programs.AtExit(func() { os.RemoveAll(dir) })
	}
	debug.SetGCPercent(800)
	programs.Main(m)
}

// play is one sequence.
func (w *world) play(events []event) *finding {
	return w.try(func() {
		w.populate()
		w.happen(events)
		w.finishSomeJob()
	})
}

func TestATeamIsNeverLockedOut(t *testing.T) {
	var next atomic.Uint64
	var mutex sync.Mutex
	var group sync.WaitGroup
	total, start := counts{}, time.Now()
	for range runtime.GOMAXPROCS(0) {
		group.Go(func() {
			for *stopAfter == 0 || time.Since(start) < *stopAfter {
				n := next.Add(1)
				if n > *sequences {
					return
				}
				seed := *first + n - 1
				t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
					w := newWorld(t, seed, newInMemory)
					if found := w.play(everyday); !assert.Nil(t, found) || *sequences == 1 {
						t.Log(w.story(found))
					}
					mutex.Lock()
					defer mutex.Unlock()
					total["sequences"]++
					for name, count := range w.counts {
						total[name] += count
					}
				})
			}
		})
	}
	group.Wait()
	for _, name := range slices.Sorted(maps.Keys(total)) {
		t.Logf("%7d %s", total[name], name)
	}
}
