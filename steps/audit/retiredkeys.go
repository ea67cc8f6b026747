package audit

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/audit"
	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/leftovers"
)

// fileKey is what a file and its manifest show of its key, with no key service.
type fileKey struct {
	// labels are the names of the metadata, and names the real keys, where something tells them.
	labels, names []string
	version       string
}

func versionText(byLabel map[string]string) string {
	return strings.Join(slices.Sorted(maps.Values(byLabel)), "+")
}

func (k fileKey) isSameKey(other fileKey) bool {
	if len(k.names) > 0 && len(other.names) > 0 {
		return slices.Equal(k.names, other.names)
	}
	return slices.Equal(k.labels, other.labels)
}

// differsFrom is false where nothing shows a difference.
func (k fileKey) differsFrom(live fileKey) bool {
	return !k.isSameKey(live) || k.version != "" && live.version != "" && k.version != live.version
}

func (k fileKey) String() string {
	names := k.names
	if len(names) == 0 {
		names = k.labels
	}
	return strings.TrimSuffix(strings.Join(names, " + ")+"@"+k.version, "@")
}

// retiredKeys reports the copies under a key, or a version, that the state has had and has no longer.
func (a *auditor) retiredKeys(ctx context.Context, owner leftovers.Owner, history []*leftovers.OldVersion) {
	h := owner.State
	snapshot := h.Snapshot()
	if !snapshot.Exists || snapshot.Problem != nil {
		return
	}
	listed, err := h.EarlierBackups(ctx)
	if err != nil {
		a.miss(a.estate.BackupRoot(), err)
	}
	chain, _ := h.Keys.Chain() // Without it, labels stand in for names.
	ofBackup := make([]fileKey, len(listed))
	for i, backup := range listed {
		ofBackup[i] = fileKey{backup.Keys, h.Keys.NamesIn(&backup.Manifest), versionText(backup.KeyVersions)}
	}
	// A version has no manifest, so it borrows the name from the configuration or from a backup.
	ofStored := func(meta map[string][]byte) fileKey {
		key := fileKey{labels: slices.Sorted(maps.Keys(meta)), version: versionText(a.estate.Keyring.VersionsIn(meta))}
		if i := slices.IndexFunc(chain, func(method *encryption.Method) bool { return method.MayOpen(key.labels) }); i >= 0 {
			key.names = chain[i].RealNames()
		} else if i := slices.IndexFunc(ofBackup, func(other fileKey) bool { return slices.Equal(other.labels, key.labels) }); i >= 0 {
			key.names = ofBackup[i].names
		}
		return key
	}
	live := ofStored(snapshot.Meta)

	had := []fileKey{live}
	for _, b := range leftovers.Batches(history, func(old *leftovers.OldVersion) string {
		if key := ofStored(old.Meta); len(key.labels) > 0 && key.differsFrom(live) {
			return key.String()
		}
		return ""
	}) {
		key := ofStored(b[0].Meta)
		had = append(had, key)
		a.find(owner, audit.Finding{Rule: audit.RetiredKey, Message: b.String() + " under", Names: []string{key.String()}, Versions: b.IDs()})
	}
	for i, backup := range listed {
		if backup.Form == backups.AsStored || backup.KeyRole == backups.StateKey {
			had = append(had, ofBackup[i])
		}
	}
	paths := map[string][]string{}
	for i, key := range ofBackup {
		if live.version == "" {
			key.version = "" // There is nothing to compare it with.
		} else if key.version == "" && key.isSameKey(live) {
			key.version = a.versionOf(ctx, owner, listed[i])
		}
		// A recovery key is one that the state never had. So is the key of a state that is still plaintext.
		wasLive := slices.ContainsFunc(had, key.isSameKey) && (snapshot.Encrypted || listed[i].Form == backups.AsStored)
		if len(key.labels) > 0 && wasLive && key.differsFrom(live) {
			paths[key.String()] = append(paths[key.String()], listed[i].Path)
		}
	}
	for name, alike := range paths {
		message := audit.Count(len(alike), "backup", "backups") + " under"
		a.find(owner, audit.Finding{Rule: audit.RetiredKey, Message: message, Names: []string{name}, Versions: alike})
	}
}

// versionOf is for a backup that was copied with no key, which has its version only in the file.
func (a *auditor) versionOf(ctx context.Context, owner leftovers.Owner, backup backups.Backup) (version string) {
	if err := a.estate.Pool.Do(ctx, func(ctx context.Context) error {
		file, err := owner.State.ReadBackup(ctx, backup)
		if err == nil {
			version = versionText(a.estate.Keyring.VersionsIn(file.Meta))
		}
		return err
	}); err != nil {
		a.miss(backup.Path, err)
	}
	return version
}
