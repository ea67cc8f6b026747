package state

import (
	"context"
	"slices"

	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

// SurveyBackups returns all that the backup store held when this run first asked, of any state.
func (h *Handle) SurveyBackups(ctx context.Context) ([]backups.Backup, error) {
	services := h.Store.services
	return memo.Get(services.Cache, "survey", func() ([]backups.Backup, error) { return services.Backups.Survey(ctx) })
}

// BackupFolder is the backups.Backup.Folder of the backups that are taken of this state.
func (h *Handle) BackupFolder() string { return h.Store.services.Backups.Folder(h.ID()) }

// Reseal replaces a backup by one that has its payload under the backup key, and returns that one's
// path. The new one is read back before the old one goes, so stopping anywhere leaves one or both.
func (d *Deleter) Reseal(ctx context.Context, old backups.Backup, payload *statefile.File) (string, error) {
	// Other tasks may wait for this one while they hold memory, so it must not wait for memory.
	ctx = limits.Unbudgeted(ctx)
	sealer, err := d.sealer(ctx)
	if err != nil {
		return "", err
	}
	all, err := d.live.SurveyBackups(ctx)
	if err != nil {
		return "", err
	}
	left := func(b backups.Backup) bool { return b.Succeeds(old) && d.holds(ctx, b, sealer.Method, payload) }
	if i := slices.IndexFunc(all, left); i >= 0 {
		return all[i].Path, d.DeleteBackup(ctx, old)
	}
	manifest := old.Successor()
	if old.Orphan() {
		replaces := manifest.Replaces
		manifest = d.live.newManifest(d.operation, payload.Lineage, payload.Serial)
		manifest.Replaces, manifest.Origin = replaces, "the file "+replaces.Name
	}
	file, err := d.live.sealBackup(ctx, &manifest, payload, sealer)
	if err != nil {
		return "", err
	}
	saved, err := d.live.saveBackup(ctx, manifest, file.Bytes, nil)
	if err != nil {
		return "", err
	}
	return saved.Path, d.DeleteBackup(ctx, old)
}
