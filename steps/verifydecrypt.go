package steps

import (
	"context"
	"slices"
	"sync"

	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

// VerifyDecrypt checks that the primary alone opens each state, and that what
// tofuseal wrote has the content of the backup taken before.
var VerifyDecrypt = Step{Name: "verify-decrypt", do: verifyDecrypt}

func verifyDecrypt(ctx context.Context, p *pass) error {
	for _, st := range p.states {
		// What this run wrote is checked from the store, not from memory.
		if st.written && !p.DryRun {
			st.forget()
		}
	}
	present, err := p.survey(ctx, p.states, func(ctx context.Context, st *State, row *report.Result) error {
		primary, err := st.primary()
		if err != nil {
			return err
		}
		if primary.Plain() && !st.seen.encrypted {
			if !p.migrates {
				return notEncrypted()
			}
			row.Message = "a valid plaintext state"
			return nil
		}
		if err := st.checkGivenIsPrimary(); err != nil {
			return err
		}
		row.Message = "the primary opens it"
		if st.written && p.DryRun {
			return st.requirePrimary(ctx)
		}
		return st.openAndCompare(ctx, row)
	})
	if err != nil || len(present) == 0 || !p.WithTofu && !p.Plan {
		return err
	}
	return p.confirmWithTofu(ctx, present)
}

// openAndCompare opens the state and its backup side by side.
func (st *State) openAndCompare(ctx context.Context, row *report.Result) error {
	candidates, err := st.backupsBefore(ctx, st.seen.serial)
	var backup *backups.Backup
	var before *statefile.File
	var aside sync.WaitGroup
	if len(candidates) > 0 {
		seen, loadErr := st.load(ctx)
		if loadErr != nil {
			return loadErr
		}
		stored := seen.object.Data
		aside.Go(func() { backup, before, err = st.replacedBy(ctx, stored, candidates) })
	}
	openErr := st.requirePrimary(ctx)
	aside.Wait()
	switch reason := fault.ReasonOf(err); {
	case openErr != nil:
		return openErr
	case reason == fault.Damaged, reason == fault.Interrupted:
		return err
	case err != nil:
		// Retiring the backup's key is the very purpose of a rotation.
		row.Note("not compared with its backup (" + string(reason) + ")")
	case backup != nil && !st.seen.opened.Payload.SameButSerial(before):
		return fault.New(fault.ContentMismatch, "the state's content differs from the backup that was taken before it was written").
			WithHint("Compare them with `tofuseal pull`. To go back:  tofuseal restore --from %s", hclargs.ShellWord(backup.Path))
	case backup != nil:
		row.Backup = backup.Path
		row.Note("it equals its backup")
	}
	return nil
}

// backupsBefore returns those that tofuseal took before it wrote that serial.
func (st *State) backupsBefore(ctx context.Context, serial uint64) (candidates []backups.Backup, err error) {
	if candidates = slices.Concat(st.earlier, st.taken); st.earlier == nil && len(st.taken) == 0 {
		candidates, err = st.subject.backups.List(ctx, st.place(), serial-1)
	}
	return slices.DeleteFunc(candidates, func(b backups.Backup) bool { return b.Serial != serial-1 || b.ReplacedBy == "" }), err
}

// replacedBy opens the backup whose place the stored bytes took. It is nil if they are not tofuseal's.
func (st *State) replacedBy(ctx context.Context, stored []byte, candidates []backups.Backup) (*backups.Backup, *statefile.File, error) {
	digest := backups.Digest(stored)
	i := slices.IndexFunc(candidates, func(b backups.Backup) bool { return b.ReplacedBy == digest })
	if i < 0 {
		return nil, nil, nil
	}
	file, err := st.subject.backups.Read(ctx, candidates[i])
	if err != nil {
		return nil, nil, err
	}
	opened, err := st.openCopy(ctx, file, &candidates[i].Manifest)
	return &candidates[i], opened.Payload, err
}
