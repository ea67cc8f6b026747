package backups

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

// Fetch reads one file by its path or bucket URL: a backup, or any state or
// plan. The manifest is nil if none lies beside it.
func Fetch(ctx context.Context, table backends.Table, location string, cache *memo.Cache) (*statefile.File, *Manifest, error) {
	kind, folder, err := table.Resolve(location)
	if err != nil {
		return nil, nil, err
	}
	shown := backends.Redact(location)
	if kind.OpenBucket == nil {
		return nil, nil, fault.New(fault.Usage, "%s is neither a file nor an object in a bucket", shown)
	}
	var name string
	folder.Path, name = path.Split(folder.Path)
	folder.RawPath = ""
	if IsBackup(name) {
		name = fileName(name)
	}
	bucket, err := kind.OpenBucket(folder, cache)
	if err != nil {
		return nil, nil, err
	}
	data, err := bucket.Get(ctx, name)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot read %s: %w", shown, err)
	}
	encoded, err := bucket.Get(ctx, manifestName(name))
	var m Manifest
	if err == nil {
		m, err = ParseManifest(encoded, "the manifest of "+shown)
	}
	switch {
	case err == nil && m.SHA256 != "":
		m.InBucket = kind.Type != backends.LocalType
		file, err := m.Check(data, shown)
		return file, &m, err
	case err != nil && IsBackup(name) && !fault.Is(err, fault.NotFound) && !fault.Is(err, fault.Damaged):
		return nil, nil, err
	}
	file, err := statefile.Parse(data)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot use %s: %w", shown, err)
	}
	return file, nil, nil
}

// RemoveFile deletes a file with remove. If it is a backup, its manifest goes first.
func RemoveFile(path string, remove func(string) error) error {
	if IsBackup(path) {
		if err := remove(manifestName(path)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return remove(path)
}
