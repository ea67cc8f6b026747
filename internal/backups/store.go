package backups

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/statefile"
	"github.com/tofuseal/tofuseal/internal/versioned"
)

// DefaultDir is where backups go, from the working directory.
const DefaultDir = ".tofuseal/backups"

// Store is a directory or a bucket's folder.
type Store struct {
	bucket backends.Bucket
	// root has no credentials. dir is set if it is a directory.
	root, dir string
	// query says how to reach a bucket, and may hold credentials.
	query string
	// OnDamaged, if set, hears of each manifest that List passes over.
	OnDamaged func(error)

	index index
}

// Backup is a stored backup.
type Backup struct {
	Manifest
	name string
	// orphan is set by Survey for a file with no usable manifest.
	orphan bool
	// Path is the file's path or URL, as restore and pull take it.
	Path string
}

// Open contacts and creates nothing.
func Open(table backends.Table, location string, cache *memo.Cache) (*Store, error) {
	kind, folder, err := table.Resolve(location)
	if err != nil {
		return nil, err
	}
	if kind.OpenBucket == nil {
		return nil, fault.New(fault.Usage, "backups cannot be kept in a %s store", kind.Type).
			WithHint("Give --backup-dir a path, or an S3, Google Cloud Storage or Azure URL.")
	}
	s := &Store{root: strings.TrimSuffix(backends.Redact(location), "/"), query: folder.RawQuery}
	if kind.Type == backends.LocalType {
		s.dir = disk.Real(filepath.FromSlash(folder.Host + folder.Path))
	}
	s.bucket, err = kind.OpenBucket(folder, cache)
	return s, err
}

// Root is the store's absolute path, or its URL.
func (s *Store) Root() string {
	if s.dir != "" {
		return s.dir
	}
	return s.root
}

// Reach gives a backup's path the store's own settings, such as its endpoint.
// Any other location stays as it is.
func (s *Store) Reach(location string) string {
	if s.query == "" || !strings.HasPrefix(location, s.root+"/") || strings.Contains(location, "?") {
		return location
	}
	return location + "?" + s.query
}

func (s *Store) backup(name string, m Manifest) Backup {
	m.InBucket = s.dir == ""
	return Backup{Manifest: m, name: name, Path: s.root + "/" + name}
}

// Save stores data and reads it back. The manifest comes last, so a backup that
// has one is whole. complete may add to it, with data no longer held in
// memory; if that fails, no backup is left and its error is returned as it is.
func (s *Store) Save(ctx context.Context, m Manifest, data []byte, complete func(*Manifest) error) (Backup, error) {
	m.FormatVersion, m.Keys = formatVersion, append([]string{}, m.Keys...)
	if m.Replaces == nil || m.Time.IsZero() {
		m.Time = time.Now().UTC()
	}
	name := s.folderFor(m) + newName(m)
	digest := make(chan string, 1)
	go func() { digest <- Digest(data) }()
	err := s.create(ctx, name, data)
	if m.SHA256 = <-digest; err != nil {
		return Backup{}, s.notStored(m, err)
	}
	if err := complete(&m); err != nil {
		_ = s.bucket.Delete(ctx, name) // List passes over it if it stays.
		return Backup{}, err
	}
	manifest, err := versioned.Encode(m)
	if err == nil {
		err = s.create(ctx, manifestName(name), manifest)
	}
	if err != nil {
		return Backup{}, s.notStored(m, err)
	}
	return s.backup(name, m), nil
}

func (s *Store) notStored(m Manifest, err error) error {
	intact := "The state is unchanged."
	if m.Origin != "" {
		intact = "The copy is still there."
	}
	return fault.New(fault.ReasonOf(err), "cannot store a backup in %s: %w", s.root, err).
		WithHint("%s", cmp.Or(fault.HintOf(err), intact+" Check --backup-dir, then run the same command again."))
}

func (s *Store) create(ctx context.Context, name string, data []byte) error {
	if err := s.bucket.Create(ctx, name, data); err != nil {
		return err
	}
	stored, err := s.bucket.Get(limits.Expecting(ctx, data), name)
	if err == nil && !bytes.Equal(stored, data) || fault.Is(err, fault.NotFound) {
		_ = s.bucket.Delete(ctx, name) // List passes over it if it stays.
		return fault.New(fault.ReadBack, "the store does not hold what was written")
	}
	return err
}

// List returns the backups that were taken at one location, oldest first. With serials, it returns only
// those that have one of them. A manifest that is damaged is no backup.
func (s *Store) List(ctx context.Context, id StateID, serials ...uint64) ([]Backup, error) {
	return s.listFolder(ctx, s.folder(id), serials...)
}

func (s *Store) listFolder(ctx context.Context, folder string, serials ...uint64) ([]Backup, error) {
	names, err := s.listNames(ctx, folder)
	if err != nil {
		return nil, err
	}
	names = slices.DeleteFunc(names, func(name string) bool {
		serial, ok := serialIn(name)
		return !ok || len(serials) > 0 && !slices.Contains(serials, serial)
	})
	return s.readManifests(ctx, names, s.OnDamaged)
}

func (s *Store) listNames(ctx context.Context, folder string) ([]string, error) {
	names, err := s.bucket.List(ctx, folder)
	if err != nil {
		return nil, fmt.Errorf("cannot list the backups in %s: %w", s.root, err)
	}
	return names, nil
}

func (s *Store) readManifests(ctx context.Context, names []string, onDamaged func(error)) ([]Backup, error) {
	found := make([]Backup, len(names))
	var group errgroup.Group
	group.SetLimit(8)
	for i, name := range names {
		group.Go(func() error {
			data, err := s.bucket.Get(ctx, name)
			if err == nil {
				var m Manifest
				if m, err = ParseManifest(data, s.root+"/"+name); err == nil {
					found[i] = s.backup(fileName(name), m)
				}
			}
			if fault.Is(err, fault.Damaged) && onDamaged != nil {
				onDamaged(err)
			}
			if fault.Is(err, fault.Damaged) || fault.Is(err, fault.NotFound) {
				return nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, fmt.Errorf("cannot list the backups in %s: %w", s.root, err)
	}
	return slices.DeleteFunc(found, func(b Backup) bool { return b.name == "" }), nil
}

// Read returns a backup's file, checked against its manifest.
func (s *Store) Read(ctx context.Context, b Backup) (*statefile.File, error) {
	data, err := s.bucket.Get(ctx, b.name)
	if err != nil {
		return nil, fmt.Errorf("cannot read the backup %s: %w", b.Path, err)
	}
	if b.Orphan() {
		b.SHA256, b.Form = Digest(data), AsStored
	}
	return b.Check(data, b.Path)
}

// Delete removes the manifest first, so that none is left without its file.
func (s *Store) Delete(ctx context.Context, b Backup) error {
	for _, name := range []string{manifestName(b.name), b.name} {
		if err := s.bucket.Delete(ctx, name); err != nil && !fault.Is(err, fault.NotFound) {
			return fmt.Errorf("cannot delete the backup %s: %w", b.Path, err)
		}
	}
	return nil
}
