package verifydecrypt

import (
	"context"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

// verifyBackup checks that a target which is a backup is whole, and opens as restore would open it.
func (step Step) verifyBackup(ctx context.Context, s *estate.Stack, results *estate.Results) *estate.Results {
	if step.WithTofu || step.Plan {
		return results.Stop(fault.New(fault.Usage, "--with-tofu and --plan check live states, and this is a backup"))
	}
	row := results.NewRow()
	row.Location = s.States[0].Location()
	row.Backup = row.Location
	return results.Stop(s.Estate.Pool.Do(ctx, func(ctx context.Context) error { return openBackup(ctx, s, row) }))
}

func openBackup(ctx context.Context, s *estate.Stack, row *report.Result) error {
	file, manifest, err := s.Estate.FetchFile(ctx, s.Target.Location)
	if err != nil {
		return err
	}
	estate.DescribeSnapshot(state.Describe(file, s.Store.Traits), row)
	row.Message = "it opens, but has no usable manifest to be checked against"
	if manifest != nil {
		row.Workspace, row.Written = manifest.Workspace, manifest.Time
		row.BackupOf, row.Message = disk.Display(manifest.Location), "it is whole, and opens"
	}
	opened, err := s.DecryptCopy(ctx, file, manifest)
	if err != nil {
		return err
	}
	estate.DescribeContent(opened, row)
	if opened.Payload.Kind != statefile.State {
		row.Note("it holds something other than a whole state")
	}
	if !row.Encrypted {
		row.Reason = fault.NotEncrypted
		row.Note("it is plaintext")
	}
	return nil
}
