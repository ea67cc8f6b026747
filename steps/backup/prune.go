package backup

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/state"
)

// prune applies --keep, if the state is the one that its pin expects.
func (step Step) prune(ctx context.Context, s *estate.Stack, h *state.Handle, newest backups.Backup, row *report.Result) error {
	deleter, err := h.NewDeleter(ctx, step.Name(), s)
	if err != nil {
		return fault.New(fault.ReasonOf(err), "the state has a backup, but none was pruned: %w", err)
	}
	earlier, _ := h.EarlierBackups(ctx) // The deleter has listed them.
	pruned := surplus(earlier, newest, step.Keep)
	if len(pruned) > 0 {
		row.Outcome = report.Changed
		row.Note(fmt.Sprintf("pruned %d", len(pruned)))
	}
	for _, backup := range pruned {
		if err := deleter.DeleteBackup(ctx, backup); err != nil {
			return err
		}
	}
	return nil
}

// surplus returns the backups beyond the newest keep of each series. listed has the
// oldest first, and current is the backup of the live state, which always stays.
func surplus(listed []backups.Backup, current backups.Backup, keep int) (pruned []backups.Backup) {
	kept := map[series]int{seriesOf(current): 1}
	highest := map[series]uint64{seriesOf(current): current.Serial}
	for _, backup := range slices.Backward(listed) {
		// A backup of something that was purged or overruled is its only copy, and neither counts nor goes.
		if backup.Path == current.Path || backup.Displaced || backup.Origin != "" {
			continue
		}
		of := seriesOf(backup)
		// After a rollback, the newer backups lack what the one with the highest serial has.
		if kept[of]++; kept[of] > keep && backup.Serial <= highest[of] {
			pruned = append(pruned, backup)
		}
		highest[of] = max(highest[of], backup.Serial)
	}
	slices.Reverse(pruned)
	// A migration's backup leads to the others of the old location, so it stays as long as any of them does.
	left := map[string]int{}
	for _, backup := range listed {
		left[backup.Location]++
	}
	for _, backup := range pruned {
		left[backup.Location]--
	}
	return slices.DeleteFunc(pruned, func(b backups.Backup) bool {
		return b.EndsLocation() && b.Location != current.Location && left[b.Location] > 0
	})
}

// series is backups of which a newer one can stand in for an older.
type series struct{ lineage, recoveryKey string }

func seriesOf(backup backups.Backup) series {
	// A manifest that does not say which key tofuseal chose may be a recovery key's.
	if backup.Form == backups.AsStored || backup.KeyRole == backups.StateKey {
		return series{lineage: backup.Lineage}
	}
	return series{backup.Lineage, strings.Join(backup.Keys, "\n") + backup.Encryption}
}
