package retire

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/tofuseal/tofuseal/internal/audit"
	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/leftovers"
	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/state"
)

// checkBackupFiles checks the copies that tofu keeps beside a local state.
func (o *owner) checkBackupFiles(ctx context.Context, l *list, at *state.Handle) {
	paths, err := at.BackupFiles()
	if err != nil {
		l.miss("tofu's backups of "+at.String(), err)
	}
	for _, path := range paths {
		if o.run.claim(path) {
			o.checkFile(ctx, l, path)
		}
	}
}

// checkFile moves a file that needs an old key into the backups.
func (o *owner) checkFile(ctx context.Context, l *list, path string) {
	if err := o.run.estate.Pool.Do(ctx, func(ctx context.Context) error {
		data, found, err := o.readFile(ctx, path)
		l.add(fileKind, disk.Display(path), found, err, func() (string, error) {
			m, err := o.allow(ctx, found.payload)
			if err != nil || !o.run.Yes {
				return "", err
			}
			return m.DeleteFile(ctx, path, copyOf(disk.Relative(o.stack.Config().Dir(), path), data, found))
		})
		return nil
	}); err != nil {
		l.miss(disk.Display(path), err)
	}
}

func (o *owner) readFile(ctx context.Context, path string) ([]byte, *need, error) {
	data, err := limits.ReadFile(ctx, path)
	if c, _ := audit.Recognise(data); err != nil || c.Form != audit.Encrypted {
		return nil, nil, err
	}
	file, err := audit.Parse(data)
	if err != nil {
		return nil, nil, err
	}
	found, err := o.keys.ofFile(ctx, file, nil)
	return data, found, err
}

// checkFiles lists the saved plans and other encrypted files in the work trees. Somebody may be about to use one, so they stay.
func (r *run) checkFiles(ctx context.Context, records []*estate.Record, owners []*owner) []*report.Result {
	l, finder := r.newList(nil, nil), leftovers.NewFinder(r.estate, records, r.Where)
	for _, file := range finder.Scan(ctx, audit.ForEncrypted(), l.miss) {
		if disk.Within(r.estate.BackupRoot(), file.Path) && backups.IsBackup(file.Path) || !r.claim(file.Path) {
			continue
		}
		if o := r.ownerOf(file.Owner.State); o != nil && file.MovedTo != "" {
			o.checkLocalFence(ctx, l, file.Path)
			continue
		}
		if err := r.estate.Pool.Do(ctx, func(ctx context.Context) error {
			possible, othersFile := r.possibleOwners(file, finder.ModuleOf(file.Path), owners)
			found, err := checkAgainstAll(ctx, file.Path, possible)
			if othersFile && opensWithNoKey(err) {
				return nil
			}
			l.add(fileKind, disk.Display(file.Path), found, err, func() (string, error) { return "", whyFileStays(file) })
			return nil
		}); err != nil {
			l.miss(disk.Display(file.Path), err)
		}
	}
	return l.rows()
}

// checkLocalFence checks a local state that a migration has left.
func (o *owner) checkLocalFence(ctx context.Context, l *list, path string) {
	store, workspace, err := o.stack.OpenLocation(path)
	var source *state.Handle
	if err == nil {
		source, err = o.stack.NewHandle(store, workspace)
	}
	if err != nil {
		l.miss(disk.Display(path), err)
		return
	}
	o.checkFormerLocation(ctx, l, leftovers.FormerLocation{State: source, Name: disk.Display(path)})
}

// possibleOwners returns the states that a file may be of. A plan does not name its own.
// othersFile is set for one in the directory of a stack that is no target.
func (r *run) possibleOwners(file leftovers.File, module string, owners []*owner) (_ []*owner, othersFile bool) {
	if o := r.ownerOf(file.Owner.State); o != nil && file.Lineage != "" {
		return []*owner{o}, false
	}
	if beside := slices.DeleteFunc(slices.Clone(owners), func(o *owner) bool { return o.stack.Target.Dir != module }); module != "" && len(beside) > 0 {
		return beside, false
	}
	familiar := slices.DeleteFunc(slices.Clone(owners), func(o *owner) bool { return !o.keys.knowsLabels(file.KeyNames) })
	if len(familiar) == 0 && (module == "" || owners[0].keys.old != nil) {
		return owners[:1], module != ""
	}
	return familiar, module != ""
}

// checkAgainstAll clears a file that is under a key which any of the owners keeps.
func checkAgainstAll(ctx context.Context, path string, owners []*owner) (found *need, err error) {
	for _, o := range owners {
		_, next, nextErr := o.readFile(ctx, path)
		if next == nil && nextErr == nil {
			return nil, nil
		}
		if found == nil {
			found, err = next, nextErr
		}
	}
	return found, err
}

func whyFileStays(file leftovers.File) error {
	switch {
	case backups.IsBackup(file.Path):
		return fault.New(fault.OldKey, "they are in another backup folder").
			WithHint("Run retire with --backup-dir %s too.", disk.Display(filepath.Dir(filepath.Dir(file.Path))))
	case file.Lineage == "":
		return fault.New(fault.OldKey, "a saved plan is not moved").WithHint("Apply or delete it, or leave it out with --skip-files.")
	}
	return fault.New(fault.OldKey, "it may be in use, so it is not moved").
		WithHint("If it is a live state, rotate its stack. Otherwise delete it, or leave it out with --skip-files.")
}
