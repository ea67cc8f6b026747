//go:build !unix

package disk

import (
	"io/fs"
	"os"
)

// copyOwner does nothing on Windows, where a new file takes its access rules from the folder.
func copyOwner(*os.File, fs.FileInfo) error { return nil }
