//go:build unix

package disk

import (
	"io/fs"
	"os"
	"syscall"
)

// copyOwner gives a new file the owner and group of the one that it replaces.
func copyOwner(file *os.File, old fs.FileInfo) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	have, want := info.Sys().(*syscall.Stat_t), old.Sys().(*syscall.Stat_t)
	// Some network file systems refuse even a change to the same owner.
	if have.Uid == want.Uid && have.Gid == want.Gid {
		return nil
	}
	return file.Chown(int(want.Uid), int(want.Gid))
}
