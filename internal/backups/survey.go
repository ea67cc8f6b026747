package backups

import (
	"context"
	"path"
	"slices"
	"strings"
)

// Survey returns every backup file in the store, whichever state it is of, and also those with no manifest.
func (s *Store) Survey(ctx context.Context) (all []Backup, _ error) {
	names, err := s.listNames(ctx, "")
	if err != nil {
		return nil, err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !IsBackup(name) })
	isFile := func(name string) bool { return strings.HasSuffix(name, fileSuffix) }
	listed, err := s.readManifests(ctx, slices.DeleteFunc(slices.Clone(names), isFile), s.OnDamaged)
	byName := map[string]Backup{}
	for _, backup := range listed {
		byName[backup.name] = backup
	}
	for _, name := range names {
		backup, described := byName[name]
		if !described {
			backup = s.backup(name, Manifest{})
			backup.orphan = true
		}
		if isFile(name) {
			all = append(all, backup)
		}
	}
	return all, err
}

// Orphan reports whether the file has no usable manifest, as when a run was killed between the two.
func (b Backup) Orphan() bool { return b.orphan }

// Folder is the same for the backups of one location.
func (b Backup) Folder() string {
	folder, _ := path.Split(b.name)
	return folder
}

// Folder is that of the backups that are taken of a state.
func (s *Store) Folder(of StateID) string { return s.folder(of) }

// Replaced is what a manifest keeps of the backup whose place it took. Old
// versions in the store may be under that key, and nothing else may describe it.
type Replaced struct {
	// Name is the file's, below the backup store.
	Name       string   `json:"name"`
	Keys       []string `json:"keys"`
	Encryption string   `json:"encryption,omitempty"`
}

// Successor returns the manifest of a backup with the same content, before that is encrypted.
func (b Backup) Successor() Manifest {
	m := b.Manifest
	m.Replaces = &Replaced{Name: b.name, Keys: m.Keys, Encryption: m.Encryption}
	if m.Form == AsStored {
		m.Source = m.SHA256
	}
	return m
}

// Succeeds reports whether b was made from old's Successor.
func (b Backup) Succeeds(old Backup) bool { return b.Replaces != nil && b.Replaces.Name == old.name }

// Predecessor describes the key of the backup that this one replaced. It is nil if there was none.
func (m Manifest) Predecessor() *Manifest {
	if m.Replaces == nil {
		return nil
	}
	return &Manifest{Workspace: m.Workspace, Keys: m.Replaces.Keys, Encryption: m.Replaces.Encryption, InBucket: m.InBucket}
}

func (s *Store) folderFor(m Manifest) string {
	if m.Replaces != nil {
		return Backup{name: m.Replaces.Name}.Folder()
	}
	return s.folder(StateID{m.Location, m.Server})
}
