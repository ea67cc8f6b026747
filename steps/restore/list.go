package restore

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/internal/statefile"
	"github.com/tofuseal/tofuseal/internal/workers"
)

// choice is something that --from could name.
type choice struct {
	from, what string
	written    time.Time
	// manifest is nil for a version in the store.
	manifest *backups.Manifest
	read     func(context.Context, *state.Handle) (*statefile.File, error)
}

// list reports a row for every choice. One that does not open is listed too, and says so.
func list(ctx context.Context, s *estate.Stack, results *estate.Results) error {
	pool := s.Estate.Pool
	for _, h := range s.States {
		var choices []choice
		if err := pool.Do(ctx, func(ctx context.Context) (err error) {
			defer h.Close()
			choices, err = backupsOf(ctx, h)
			choices = append(choices, versionsOf(ctx, s, h)...)
			return err
		}); err != nil {
			results.Row(h).Stop(err)
			continue
		}
		rows := make([]*report.Result, len(choices))
		for i, c := range choices {
			row := results.NewRow()
			row.Workspace, row.Location, row.Backup, row.Written = h.Name, h.Location(), c.from, c.written
			row.Message, rows[i] = fmt.Sprintf("--from %s  (%s)", hclargs.ShellWord(c.from), c.what), row
		}
		workers.Each(choices, pool.Size(), func(i int, c choice) {
			if err := pool.Do(ctx, func(ctx context.Context) error { return c.describe(ctx, h.Another(), rows[i]) }); err != nil {
				rows[i].Reason = fault.ReasonOf(err)
				rows[i].Note("not opened (" + string(rows[i].Reason) + ")")
			}
		})
	}
	if len(results.Rows) == 0 {
		row := results.NewRow()
		row.Outcome, row.Message = report.Absent, "no backup in "+disk.Display(s.Estate.BackupRoot())+"; --backup-dir names another place"
	}
	return ctx.Err()
}

// backupsOf returns the state's own, newest first, and then those that have only the lineage in common with it.
func backupsOf(ctx context.Context, h *state.Handle) (choices []choice, _ error) {
	own, err := h.EarlierBackups(ctx)
	if err != nil {
		return nil, err
	}
	related, err := h.BackupsOfLineage(ctx, cmp.Or(h.Snapshot().Lineage, h.Recorded.Lineage))
	if err != nil && !fault.Is(err, fault.PermissionDenied) { // The search for its own has warned of that.
		return nil, err
	}
	listed := map[string]bool{}
	add := func(backup backups.Backup, elsewhere string) {
		what := "taken by " + backup.Step
		if backup.Origin != "" {
			what += " of " + backup.Origin
		}
		if backup.Folder() != h.BackupFolder() {
			what += fmt.Sprintf(elsewhere, disk.Display(backup.Location))
		}
		read := func(ctx context.Context, h *state.Handle) (*statefile.File, error) { return h.ReadBackup(ctx, backup) }
		choices, listed[backup.Path] = append(choices, choice{backup.Path, what, backup.Time, &backup.Manifest, read}), true
	}
	for _, backup := range slices.Backward(own) {
		add(backup, ", while the state was at %s")
	}
	for _, backup := range slices.Backward(related) {
		if !listed[backup.Path] {
			add(backup, " at %s, which has this lineage but may be another state")
		}
	}
	return choices, nil
}

func versionsOf(ctx context.Context, s *estate.Stack, h *state.Handle) (choices []choice) {
	versions, err := h.Versions(ctx)
	if err != nil && !fault.Is(err, fault.Unsupported) {
		s.Estate.Console.Warn("the store's own history of %s was not listed: %v", h, err)
	}
	for _, version := range versions {
		read := func(ctx context.Context, h *state.Handle) (*statefile.File, error) {
			data, err := h.ReadVersion(ctx, version)
			if err != nil {
				return nil, err
			}
			return statefile.Parse(data)
		}
		choices = append(choices, choice{estate.VersionPrefix + version.ID, "the store's " + version.Kind, version.Modified, nil, read})
	}
	return choices
}

// describe goes as far as it can: the manifest, then the file, then its content.
func (c choice) describe(ctx context.Context, h *state.Handle, row *report.Result) error {
	if m := c.manifest; m != nil {
		row.Lineage, row.Serial, row.Encrypted = m.Lineage, m.Serial, m.Encryption != "" || len(m.Keys) > 0
		row.Keys, row.KeyVersions = append(row.Keys, m.Keys...), m.KeyVersions
	}
	file, err := c.read(ctx, h)
	if err != nil {
		return err
	}
	if c.manifest == nil {
		estate.DescribeSnapshot(state.Describe(file, h.Store.Traits), row)
	}
	opened, err := h.Keys.DecryptFile(ctx, file, c.manifest)
	if err == nil {
		estate.DescribeContent(opened, row)
	}
	return err
}
