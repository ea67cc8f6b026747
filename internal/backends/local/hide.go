package local

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/disk"
)

// hiddenSuffix keeps the name within the usual ignore pattern, *.tfstate.*.
const hiddenSuffix = ".moved"

// Hide implements backends.Hider.
func (s *stateClient) Hide() (string, error) {
	hidden := s.path + hiddenSuffix
	if disk.Exists(hidden) {
		// An earlier state's, which was left alone when somebody began anew.
		if err := rename(hidden, hidden+time.Now().UTC().Format(".20060102T150405.000Z")); err != nil {
			return "", err
		}
	}
	return hidden, rename(s.path, hidden)
}

// Visible implements backends.Hider.
func (s *stateClient) Visible() bool { return disk.Exists(s.path) }

// readHidden stands in for a state file that is missing.
func (s *stateClient) readHidden(ctx context.Context) (backends.Object, error) {
	file, err := os.Open(s.path + hiddenSuffix)
	if errors.Is(err, fs.ErrNotExist) {
		return backends.Object{}, nil
	}
	if err != nil {
		return backends.Object{}, describe(err)
	}
	defer file.Close()
	return readFile(ctx, file)
}

// takeBack returns what was set aside to its place, where it can be locked and written.
func (s *stateClient) takeBack() error {
	if disk.Exists(s.path) || !disk.Exists(s.path+hiddenSuffix) {
		return nil
	}
	return rename(s.path+hiddenSuffix, s.path)
}

func rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return describe(err)
	}
	return disk.SyncDir(filepath.Dir(to))
}
