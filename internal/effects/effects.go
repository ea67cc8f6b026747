// Package effects is the one way by which a run changes a store or a file. A dry
// run is the other implementation of the same interface, so no step tests for it.
package effects

import (
	"context"
	"io/fs"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backups"
)

// Effects wraps every call that changes something.
type Effects interface {
	// StateClient returns the client to lock and write a state with.
	StateClient(backends.StateClient) backends.StateClient
	// SaveBackup is backups.Store.Save.
	SaveBackup(ctx context.Context, m backups.Manifest, data []byte, complete func(*backups.Manifest) error) (backups.Backup, error)
	// SaveFile replaces a file as a whole, and reads it back.
	SaveFile(path string, perm fs.FileMode, data []byte) error
	// SaveConfig is SaveFile for a file that the run may read again.
	SaveConfig(path string, data []byte) error
	// RemoveFile deletes a file.
	RemoveFile(path string) error
	// Change runs any other deletion or renaming.
	Change(change func() error) error
	// Probe runs a test of a store that leaves nothing behind.
	Probe(test func() error) error
	// Touched reports whether the run has tried to change anything.
	Touched() bool
}
