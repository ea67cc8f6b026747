package steps

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/tofuseal/tofuseal/internal/audit"
	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/stack"
)

const (
	// bytesInFlight bounds the stored bytes being worked on at once.
	bytesInFlight = 32 << 20
	// bytesKept bounds the stored bytes that wait in memory for a later step.
	bytesKept = 32 << 20
)

// Run is one command, and what its stacks and steps share.
type Run struct {
	Options
	Services
	chained, writes, alone, migrates, restores bool

	cache   *memo.Cache
	keyring *encryption.Keyring
	backups *backups.Store

	// original shows the files as they were when the run began, so that one
	// stack's edit is never taken for merged by another that shares the file.
	// current shows them as they are, or in a dry run as they would be.
	original, current *stack.Files
	// editing is shared by edits that hold their directories in dirLocks.
	editing  sync.RWMutex
	dirLocks sync.Map

	workers, kept *semaphore.Weighted
	budget        *limits.Budget

	shard *report.Shard
	// diffs counts the edits that were saved, and notices the stacks whose backups need a dropped key.
	diffs, notices atomic.Int64

	// arguments are the targets as they were given.
	arguments []string
	after     func(context.Context, *Run, []*Subject)
	// What the run has to report beside its subjects' results.
	results   []*report.Result
	remaining *report.Remaining
	ledger    *audit.Ledger
	purged    audit.Ledger

	touched  atomic.Bool
	speaking sync.Mutex
	warned   sync.Map
}

// NewRun checks the options for those steps, and contacts nothing.
func NewRun(options Options, services Services, steps ...Step) (*Run, error) {
	options.Parallel = cmp.Or(options.Parallel, DefaultParallel)
	r := &Run{
		Options: options, Services: services, chained: len(steps) > 1,
		cache: &memo.Cache{}, original: &stack.Files{}, current: &stack.Files{},
		workers: semaphore.NewWeighted(int64(max(options.Parallel, 1))),
		kept:    semaphore.NewWeighted(bytesKept), budget: limits.NewBudget(bytesInFlight),
	}
	r.keyring = encryption.NewKeyring(services.Providers, r.cache)
	for _, step := range steps {
		r.writes, r.alone = r.writes || step.writes, r.alone || step.alone
		if step.prepare != nil {
			if err := step.prepare(r); err != nil {
				return nil, err
			}
		}
	}
	if r.chained {
		r.after = countRemaining
	} else if len(steps) == 1 {
		r.after = steps[0].after
	}
	if err := r.checkOptions(); err != nil {
		return nil, err
	}
	var err error
	r.backups, err = backups.Open(services.Backends, cmp.Or(options.BackupDir, backups.DefaultDir), r.cache)
	if err == nil {
		r.backups.OnDamaged = func(err error) { r.warn("a backup is left out, because %v", err) }
	}
	return r, err
}

// Report gathers the subjects' results. A run that found no state at all has failed.
func (r *Run) Report(command string, subjects []*Subject) *report.Report {
	gathered, foundAny := report.New(command), false
	for _, s := range subjects {
		gathered.Results = append(gathered.Results, s.results...)
		foundAny = foundAny || !s.target.found || slices.ContainsFunc(s.results, func(row *report.Result) bool { return row.Outcome != report.Absent })
	}
	gathered.Shard, gathered.Edited = r.shard, r.diffs.Load() > 0 && !r.DryRun
	if r.Graph {
		gathered.Graph = r.graph(subjects)
	}
	// Another shard may have the states; report checks them all.
	if !foundAny && r.shard == nil {
		gathered.FailForNoState()
	}
	gathered.Results, gathered.Remaining = append(gathered.Results, r.results...), r.remaining
	gathered.Secrets = r.purged.Report().Secrets
	if r.ledger != nil {
		r.concludeAudit(gathered)
	}
	gathered.Touched = r.touched.Load()
	return gathered
}

// changed is the outcome of a step that had something to write.
func (r *Run) changed() report.Outcome {
	if r.DryRun {
		return report.WouldChange
	}
	return report.Changed
}

func (r *Run) say(format string, a ...any) {
	r.speaking.Lock()
	defer r.speaking.Unlock()
	fmt.Fprintln(r.Messages, report.Lines(fmt.Sprintf(format, a...)))
}

// sayOnce keeps a thousand stacks from repeating one message.
func (r *Run) sayOnce(format string, a ...any) {
	text := fmt.Sprintf(format, a...)
	if _, said := r.warned.LoadOrStore(text, true); !said {
		r.say("%s", text)
	}
}

func (r *Run) warn(format string, a ...any) { r.sayOnce("Warning: "+format, a...) }
