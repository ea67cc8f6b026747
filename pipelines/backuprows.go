package pipelines

import (
	"context"

	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/state"
)

// backupRows is the step that a chain's first rows carry. No such step runs: only the
// write path knows which states change, and it backs them up under their locks.
const backupRows = "backup"

func startBackupRows(ctx context.Context, s *estate.Stack) (results *estate.Results, present []*state.Handle) {
	results = s.NewResults(backupRows)
	return results, results.ReadStates(ctx, s.States, func(_ context.Context, _ *state.Handle, row *Result) error {
		row.Message = "taken only before a write"
		return nil
	})
}

func fillBackupRows(results *estate.Results, present []*state.Handle) {
	for _, h := range present {
		row := results.Row(h)
		if taken := h.Taken(); len(taken) > 0 {
			row.Outcome, row.Backup = report.Changed, taken[len(taken)-1].Path
			row.Message = row.Backup
		} else if h.Written() {
			row.Message = "none: there is no key, and the source keeps everything"
		}
	}
}
