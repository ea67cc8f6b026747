package retire

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/internal/workers"
)

// ownBackups returns those that have followed the state, and the files with no manifest in their folders.
func ownBackups(ctx context.Context, h *state.Handle, survey []backups.Backup) (own []backups.Backup, _ error) {
	listed, err := h.EarlierBackups(ctx)
	paths, folders := map[string]bool{}, map[string]bool{h.BackupFolder(): true}
	for _, b := range listed {
		paths[b.Path], folders[b.Folder()] = true, true
	}
	for _, b := range survey {
		if paths[b.Path] || b.Orphan() && folders[b.Folder()] {
			own = append(own, b)
		}
	}
	return own, err
}

// checkBackups leaves out those that another state has claimed.
func (o *owner) checkBackups(ctx context.Context, l *list, listed []backups.Backup, own bool) {
	pool, moverFor := o.run.estate.Pool, o.adopter
	if own {
		moverFor = o.moverFor
	}
	workers.Each(listed, pool.Size(), func(_ int, backup backups.Backup) {
		if !o.run.claim(backup.Path) || o.staysUnderRecoveryKey(backup) {
			return
		}
		if err := pool.Do(ctx, func(ctx context.Context) error {
			file, err := o.state.ReadBackup(ctx, backup)
			if err != nil {
				return err
			}
			found, err := o.keys.ofFile(ctx, file, &backup.Manifest)
			if !own && opensWithNoKey(err) {
				return nil // Another stack's passphrase may have a variable of the same name.
			}
			l.add(backupKind, backup.Path, found, err, func() (string, error) {
				m, err := moverFor(cmp.Or(found.payload.Lineage, backup.Lineage))
				if err != nil || !o.run.Yes {
					return "", err
				}
				return m.Reseal(ctx, backup, found.payload)
			})
			return nil
		}); err != nil {
			l.add(backupKind, backup.Path, nil, err, nil)
		}
	})
}

// staysUnderRecoveryKey is for a run that names no key to judge such a backup by. The verdict then says to keep its key.
func (o *owner) staysUnderRecoveryKey(backup backups.Backup) bool {
	if given := o.state.Keys.Given(); given.Backup != nil || given.Old != nil || !o.isRecoveryBackup(backup) {
		return false
	}
	names := o.state.Keys.NamesIn(&backup.Manifest)
	if overlap(names, o.keys.keptNames()) {
		return false
	}
	o.run.keep(cmp.Or(strings.Join(names, " + "), strings.Join(backup.Keys, " + ")) + " (a recovery key, every version)")
	return true
}

// isRecoveryBackup takes a manifest that does not say for a recovery key's, unless the state has been under that key.
func (o *owner) isRecoveryBackup(backup backups.Backup) bool {
	if backup.KeyRole != "" || backup.Form == backups.AsStored || backup.Orphan() {
		return backup.KeyRole == backups.RecoveryKey
	}
	chain, _ := o.state.Keys.Chain()
	return !slices.ContainsFunc(chain, func(method *encryption.Method) bool { return method.MayOpen(backup.Keys) }) &&
		!slices.ContainsFunc(o.backups, func(b backups.Backup) bool { return b.Form == backups.AsStored && slices.Equal(b.Keys, backup.Keys) })
}

// checkOtherBackups looks at the backups of other states, such as deleted ones, if they are under a key that a target has had.
func (r *run) checkOtherBackups(ctx context.Context, owners []*owner) []*report.Result {
	byKey := map[string]*owner{}
	for _, o := range slices.Backward(owners) {
		for _, name := range o.keys.knownNames() {
			byKey[name] = o
		}
	}
	first, shares := owners[0], map[*owner][]backups.Backup{}
	for _, backup := range first.survey {
		if _, claimed := r.seen.Load(backup.Path); claimed {
			continue
		}
		var o *owner
		for _, name := range first.state.Keys.NamesIn(&backup.Manifest) {
			o = cmp.Or(o, byKey[name])
		}
		// One key has several spellings, so --old-key is tried on them all.
		if o == nil && first.keys.old != nil {
			o = first
		}
		shares[o] = append(shares[o], backup)
	}
	l := r.newList(nil, nil)
	for _, o := range owners {
		o.checkBackups(ctx, l, shares[o], false)
	}
	return l.rows()
}
