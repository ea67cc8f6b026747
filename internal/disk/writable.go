package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// CheckWritable fails unless files can be made in dir, once it exists. It leaves nothing behind.
func CheckWritable(dir string) error {
	temp, err := os.CreateTemp(dir, ".*"+TempSuffix)
	if errors.Is(err, fs.ErrNotExist) && dir != filepath.Dir(dir) {
		return CheckWritable(filepath.Dir(dir))
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return &fs.PathError{Op: "create a file in", Path: dir, Err: failed.Err}
	}
	if err != nil {
		return err
	}
	return errors.Join(temp.Close(), os.Remove(temp.Name()))
}
