package local

import (
	"context"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/internal/memo"
)

const gitignore = ".gitignore"

// bucket is a private directory that hides itself from git.
type bucket string

func openBucket(folder *url.URL, _ *memo.Cache) (backends.Bucket, error) {
	return bucket(disk.Real(pathIn(folder))), nil
}

func (b bucket) path(name string) string { return filepath.Join(string(b), filepath.FromSlash(name)) }

func (b bucket) Create(_ context.Context, name string, data []byte) error {
	path := b.path(name)
	if disk.Exists(path) {
		return fault.New(fault.Conflict, "%s exists already", path)
	}
	if err := b.prepare(); err != nil {
		return describe(err)
	}
	if err := disk.MakeDir(filepath.Dir(path), 0o700); err != nil {
		return describe(err)
	}
	return describe(disk.Write(path, 0o600, data))
}

// prepare leaves alone a directory that already has something else in it.
func (b bucket) prepare() error {
	if disk.Exists(b.path(gitignore)) {
		return nil
	}
	if err := disk.MakeDir(string(b), 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(string(b))
	if err != nil || slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return isContent(entry.Name()) }) {
		return err
	}
	return disk.Write(b.path(gitignore), 0o600, []byte("*\n"))
}

func isContent(name string) bool {
	return name != gitignore && !strings.HasSuffix(name, disk.TempSuffix)
}

func (b bucket) Get(ctx context.Context, name string) ([]byte, error) {
	data, err := limits.ReadFile(ctx, b.path(name))
	return data, describe(err)
}

func (b bucket) List(_ context.Context, folder string) ([]string, error) {
	var names []string
	err := filepath.WalkDir(b.path(folder), func(path string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err == nil && !entry.IsDir() && isContent(entry.Name()) {
			names = append(names, disk.Relative(string(b), path))
		}
		return err
	})
	slices.Sort(names)
	return names, describe(err)
}

func (b bucket) Delete(_ context.Context, name string) error {
	return describe(os.Remove(b.path(name)))
}
