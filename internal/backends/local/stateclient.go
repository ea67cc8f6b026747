package local

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/limits"
)

type stateClient struct {
	path string
	// locked is the state file while its lock is held. All access goes through
	// it, since closing another descriptor would drop a POSIX lock.
	locked *os.File
	// created says that locking made the file.
	created bool
	// ownsDir is set for a named workspace, which tofu lists for as long as its directory is there.
	ownsDir bool
	// deleted makes Unlock remove the file.
	deleted bool
}

func newStateClient(path string) *stateClient { return &stateClient{path: disk.Real(path)} }

func (s *stateClient) Location() string { return s.path }

// beside names a hidden file next to the state, as tofu does for its lock's label.
func (s *stateClient) beside(suffix string) string {
	return filepath.Join(filepath.Dir(s.path), "."+strings.TrimPrefix(filepath.Base(s.path), ".")+suffix)
}

// withFile uses the descriptor that this process holds the lock on, or else a new one.
func (s *stateClient) withFile(use func(*os.File) error) error {
	if held, ok := lockedHere.Load(s.path); ok {
		return use(held.(*os.File))
	}
	file, err := os.Open(s.path)
	if err != nil {
		return err
	}
	defer file.Close()
	return use(file)
}

func (s *stateClient) Read(ctx context.Context) (backends.Object, error) {
	var object backends.Object
	err := s.withFile(func(file *os.File) (err error) {
		object, err = readFile(ctx, file)
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return s.readHidden(ctx)
	}
	if s.created && err == nil && len(object.Data) == 0 {
		return backends.Object{}, nil
	}
	if err != nil {
		return backends.Object{}, describe(err)
	}
	staged, err := s.readStage()
	if staged != nil && staged.tore(object.Data) {
		object.Data, object.Unfinished = staged.data, true
	}
	return object, err
}

func readFile(ctx context.Context, file *os.File) (backends.Object, error) {
	info, err := file.Stat()
	if err != nil {
		return backends.Object{}, err
	}
	data, err := limits.ReadAll(ctx, io.NewSectionReader(file, 0, limits.StateBytes+1), info.Size())
	return backends.Object{Exists: true, Data: data, Modified: info.ModTime()}, err
}

// Write never renames over the state. The lock is on the inode, so a tofu that
// was waiting for it would write into the unlinked file, and its apply be lost.
func (s *stateClient) Write(_ context.Context, data []byte, over backends.Object) error {
	if s.locked == nil {
		return errors.New("a local state is only written under its lock")
	}
	if err := s.writeStage(data, over.Data); err != nil {
		return describe(err)
	}
	// Not everything takes the lock: an editor or "tofu -lock=false" does not.
	if same, err := s.holds(over.Data); err != nil || !same {
		return errors.Join(fault.New(fault.Conflict, "the file changed although it was locked"), err, s.removeStage())
	}
	if err := s.overwrite(data); err != nil {
		// The old bytes already have their blocks, so they fit even on a full disk.
		if s.overwrite(over.Data) != nil {
			return describe(err)
		}
		return errors.Join(describe(err), s.removeStage())
	}
	return s.removeStage()
}

// holds reports whether the locked file is still the one at the path, with that content.
func (s *stateClient) holds(data []byte) (bool, error) {
	info, err := s.locked.Stat()
	if err != nil || info.Size() != int64(len(data)) || !s.isAtPath(s.locked) {
		return false, err
	}
	buffer := make([]byte, min(len(data), 256<<10))
	for offset := 0; offset < len(data); offset += len(buffer) {
		chunk := buffer[:min(len(buffer), len(data)-offset)]
		if _, err := s.locked.ReadAt(chunk, int64(offset)); err != nil || !bytes.Equal(chunk, data[offset:offset+len(chunk)]) {
			return false, err
		}
	}
	return true, nil
}

func (s *stateClient) isAtPath(file *os.File) bool {
	opened, openedErr := file.Stat()
	named, namedErr := os.Stat(s.path)
	return openedErr == nil && namedErr == nil && os.SameFile(opened, named)
}

func (s *stateClient) overwrite(data []byte) error {
	if _, err := s.locked.WriteAt(data, 0); err != nil {
		return err
	}
	if err := s.locked.Truncate(int64(len(data))); err != nil {
		return err
	}
	return s.locked.Sync()
}

var backupSuffix = regexp.MustCompile(`^(\.\d+)?\.backup$`)

// BackupFiles are the .backup files that tofu keeps, with or without a timestamp.
func (s *stateClient) BackupFiles() ([]string, error) {
	entries, err := os.ReadDir(filepath.Dir(s.path))
	var paths []string
	for _, entry := range entries {
		if suffix, ok := strings.CutPrefix(entry.Name(), filepath.Base(s.path)); ok && backupSuffix.MatchString(suffix) && !entry.IsDir() {
			paths = append(paths, s.path+suffix)
		}
	}
	return paths, describe(err)
}

// Delete implements backends.Deletable. The file goes with the lock, since Windows removes no open one.
func (s *stateClient) Delete(context.Context) error {
	if s.locked == nil {
		return errors.New("a local state is only deleted under its lock")
	}
	s.deleted = true
	return nil
}

func (s *stateClient) Remove(context.Context) error { return removeIfThere(s.path) }

func removeIfThere(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return describe(err)
	}
	return nil
}
