package steps

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/tofuseal/tofuseal/internal/audit"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/pins"
	"github.com/tofuseal/tofuseal/internal/report"
)

// countRemaining ends a rollout by counting the plaintext copies of the states
// that are now encrypted. It samples histories, and leaves git's to audit.
func countRemaining(ctx context.Context, r *Run, subjects []*Subject) {
	var encrypted []*State
	for _, s := range subjects {
		for _, st := range s.states {
			if st.seen != nil && st.seen.encrypted && st.seen.movedTo == "" && s.target.twin == nil {
				encrypted = append(encrypted, st)
			}
		}
	}
	if r.DryRun || len(encrypted) == 0 {
		return
	}
	remaining := &report.Remaining{Complete: true, Command: r.purgeCommand(encrypted)}
	var mutex sync.Mutex
	sideBySide(encrypted, r.Parallel, func(st *State) {
		_ = r.bounded(ctx, func(ctx context.Context) error {
			copies, whole := st.countHistory(ctx)
			copies += st.countSources()
			mutex.Lock()
			defer mutex.Unlock()
			remaining.Copies, remaining.Complete = remaining.Copies+copies, remaining.Complete && whole
			return nil
		})
	})
	for _, l := range r.newCopyFinder(subjects).scan(ctx, audit.Recognise, func(string, error) { remaining.Complete = false }) {
		if l.owner != nil && l.owner.seen.encrypted {
			remaining.Copies++
		}
	}
	if ctx.Err() == nil {
		r.remaining = remaining
	}
}

// countSources takes each old location for one copy, and contacts none.
func (st *State) countSources() int {
	if st.subject.stack.Detached && st.leftPlaintextAt != "" {
		return 1
	}
	return len(slices.DeleteFunc(st.subject.recordedSources(), func(source pins.Source) bool { return source.Lineage != st.seen.lineage }))
}

// purgeCommand repeats no flag and no query, which may hold secrets.
func (r *Run) purgeCommand(states []*State) string {
	words := []string{"tofuseal", "purge"}
	if first := states[0]; first.subject.stack.Detached && first.leftPlaintextAt != "" && len(states) == 1 {
		from := first.leftPlaintextAt
		if !backends.IsURL(from) {
			from = backends.FileScheme + "://" + from
		}
		return strings.Join(append(words, hclargs.ShellWord(first.shown()), "--from", hclargs.ShellWord(from), "--yes"), " ")
	}
	for _, argument := range r.arguments {
		words = append(words, hclargs.ShellWord(backends.Redact(argument)))
	}
	return strings.Join(append(words, "--yes"), " ")
}
