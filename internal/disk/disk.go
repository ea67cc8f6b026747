// Package disk writes files so that a crash leaves the old content or the new.
package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
)

// TempSuffix ends the name of a file that is still being written.
const TempSuffix = ".tofuseal-tmp"

// Write replaces the file at path, through any symlink. An existing file keeps
// its owner, group and mode; a new one gets perm.
func Write(path string, perm fs.FileMode, parts ...[]byte) (err error) {
	path = Real(path)
	old, statErr := os.Stat(path)
	dir := filepath.Dir(path)
	temp, err := os.CreateTemp(dir, "."+strings.TrimPrefix(filepath.Base(path), ".")+".*"+TempSuffix)
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			_ = temp.Close()
			_ = os.Remove(temp.Name())
		}
	}()
	var ownerErr error
	if statErr == nil {
		perm = old.Mode()
		ownerErr = copyOwner(temp, old)
	}
	if err := errors.Join(temp.Chmod(perm), fill(temp, parts)); err != nil {
		return err
	}
	if ownerErr != nil {
		// Only root can give a file away. The complete copy stays beside the file until it is overwritten.
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_TRUNC, 0)
		if err != nil {
			return err
		}
		return errors.Join(fill(file, parts), os.Remove(temp.Name()))
	}
	if err := os.Rename(temp.Name(), path); err != nil {
		return err
	}
	return SyncDir(dir)
}

// fill writes a file durably, and closes it.
func fill(file *os.File, parts [][]byte) error {
	for _, part := range parts {
		if _, err := file.Write(part); err != nil {
			return errors.Join(err, file.Close())
		}
	}
	return errors.Join(file.Sync(), file.Close())
}

// SyncDir makes the names in a directory durable, where the system can.
func SyncDir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	handle, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer handle.Close()
	if err := handle.Sync(); !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, syscall.EINVAL) {
		return err
	}
	return nil
}

// MakeDir creates a directory and its parents, durably.
func MakeDir(dir string, perm fs.FileMode) error {
	if _, err := os.Stat(dir); err == nil || dir == filepath.Dir(dir) {
		return err
	}
	if err := MakeDir(filepath.Dir(dir), perm); err != nil {
		return err
	}
	if err := os.Mkdir(dir, perm); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return SyncDir(filepath.Dir(dir))
}
