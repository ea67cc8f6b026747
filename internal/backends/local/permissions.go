package local

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tofuseal/tofuseal/internal/disk"
)

// CheckWrite opens the file as a write would. Its directory takes the staged copy and the lock's record.
// The caller must not hold the lock, which closing the file would free.
func (s *stateClient) CheckWrite(context.Context) (missing []error) {
	file, err := os.OpenFile(s.path, os.O_RDWR, 0)
	if err == nil {
		err = file.Close()
	}
	for _, err := range []error{err, disk.CheckWritable(filepath.Dir(s.path))} {
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			missing = append(missing, describe(err))
		}
	}
	return missing
}
