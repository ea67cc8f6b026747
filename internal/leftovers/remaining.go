package leftovers

import (
	"context"
	"strings"
	"sync"

	"github.com/tofuseal/tofuseal/internal/audit"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/workers"
)

// CountRemaining ends a rollout by counting the plaintext copies of the states that are
// now encrypted. It samples histories, and leaves git's to audit. It is nil if there is no such state.
func CountRemaining(ctx context.Context, e *estate.Estate, records []*estate.Record, arguments []string) *report.Remaining {
	var encrypted []Owner
	for _, record := range records {
		s := record.Stack
		for _, h := range s.States {
			if h.Snapshot().Encrypted && h.Snapshot().MovedTo == "" && s.DuplicateOf(h) == "" {
				encrypted = append(encrypted, Owner{s, h})
			}
		}
	}
	if len(encrypted) == 0 {
		return nil
	}
	remaining := &report.Remaining{Complete: true, Command: purgeCommand(encrypted, arguments)}
	var mutex sync.Mutex
	workers.Each(encrypted, e.Pool.Size(), func(_ int, o Owner) {
		_ = e.Pool.Do(ctx, func(ctx context.Context) error {
			copies, whole := EstimateHistory(ctx, o.State)
			mutex.Lock()
			defer mutex.Unlock()
			remaining.Copies += copies + o.countSources()
			remaining.Complete = remaining.Complete && whole
			return nil
		})
	})
	for _, file := range NewFinder(e, records, Options{}).Scan(ctx, audit.ForPlaintext(audit.Recognise), func(string, error) { remaining.Complete = false }) {
		if file.Owner.State != nil && file.Owner.State.Snapshot().Encrypted {
			remaining.Copies++
		}
	}
	if ctx.Err() != nil {
		return nil
	}
	return remaining
}

// countSources takes each old location for one copy, and contacts none.
func (o Owner) countSources() (count int) {
	if o.unrecordedSource() != "" {
		return 1
	}
	for _, source := range o.Stack.Sources() {
		if source.Lineage == o.State.Snapshot().Lineage {
			count++
		}
	}
	return count
}

// unrecordedSource is where a file or URL, which has no lock file, has just left plaintext.
func (o Owner) unrecordedSource() string {
	if !o.Stack.Detached() {
		return ""
	}
	return o.Stack.Arrivals[o.State].PlaintextAt
}

// purgeCommand repeats no flag and no query, which may hold secrets.
func purgeCommand(owners []Owner, arguments []string) string {
	words := []string{"tofuseal", "purge"}
	if from := owners[0].unrecordedSource(); from != "" && len(owners) == 1 {
		if !backends.IsURL(from) {
			from = backends.FileScheme + "://" + from
		}
		return strings.Join(append(words, hclargs.ShellWord(owners[0].State.String()), "--from", hclargs.ShellWord(from), "--yes"), " ")
	}
	for _, argument := range arguments {
		words = append(words, hclargs.ShellWord(backends.Redact(argument)))
	}
	return strings.Join(append(words, "--yes"), " ")
}
