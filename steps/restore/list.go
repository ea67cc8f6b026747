package restore

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/report"
)

// list reports a row for everything that --from could name, newest first.
func list(ctx context.Context, s *estate.Stack, results *estate.Results) error {
	for _, h := range s.States {
		listed, err := h.EarlierBackups(ctx)
		if err != nil {
			return err
		}
		add := func(from, what string, when time.Time) *report.Result {
			row := results.NewRow()
			row.Workspace, row.Location, row.Backup = h.Workspace, h.Location(), from
			if !when.IsZero() {
				what += ", " + when.UTC().Format(time.RFC3339)
			}
			row.Message = fmt.Sprintf("--from %s  (%s)", hclargs.ShellWord(from), what)
			return row
		}
		for _, backup := range slices.Backward(listed) {
			what := "taken by " + backup.Step
			if backup.Origin != "" {
				what += " of " + backup.Origin
			}
			row := add(backup.Path, what, backup.Time)
			row.Lineage, row.Serial = backup.Lineage, backup.Serial
			row.Encrypted = backup.Encryption != "" || len(backup.Keys) > 0
			row.Keys = append(row.Keys, backup.Keys...)
		}
		versions, err := h.Versions(ctx)
		if err != nil && !fault.Is(err, fault.Unsupported) {
			s.Estate.Console.Warn("the store's own history of %s was not listed: %v", h, err)
		}
		for _, version := range versions {
			add(versionPrefix+version.ID, "the store's "+version.Kind, version.Modified)
		}
	}
	if len(results.Rows) == 0 {
		row := results.NewRow()
		row.Outcome, row.Message = report.Absent, "no backup in "+disk.Display(s.Estate.BackupRoot())+"; --backup-dir names another place"
	}
	return nil
}
