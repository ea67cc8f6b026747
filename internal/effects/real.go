package effects

import (
	"bytes"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/fault"
)

// Real makes the changes.
type Real struct {
	Backups *backups.Store
	// Write is like disk.Write, and Remove like os.Remove.
	Write  func(path string, perm fs.FileMode, parts ...[]byte) error
	Remove func(path string) error

	touched atomic.Bool
}

// StateClient implements Effects.
func (r *Real) StateClient(client backends.StateClient) backends.StateClient {
	return recordingClient{client, &r.touched}
}

type recordingClient struct {
	backends.StateClient
	touched *atomic.Bool
}

func (c recordingClient) Write(ctx context.Context, data []byte, over backends.Object) error {
	c.touched.Store(true)
	return c.StateClient.Write(ctx, data, over)
}

// SaveBackup implements Effects.
func (r *Real) SaveBackup(ctx context.Context, m backups.Manifest, data []byte, complete func(*backups.Manifest) error) (backups.Backup, error) {
	r.touched.Store(true)
	return r.Backups.Save(ctx, m, data, complete)
}

// SaveFile writes a second time if the first did not last, since the former content is gone by then.
func (r *Real) SaveFile(path string, perm fs.FileMode, data []byte) error {
	r.touched.Store(true)
	for range 2 {
		if err := r.Write(path, perm, data); err != nil {
			return err
		}
		if stored, err := os.ReadFile(path); err == nil && bytes.Equal(stored, data) {
			return nil
		}
	}
	return fault.New(fault.ReadBack, "the disk accepted the file twice, but does not hold it").
		WithHint("Check the disk and the file, then run the same command again.")
}

// SaveConfig implements Effects.
func (r *Real) SaveConfig(path string, data []byte) error {
	// The pins of a generated Terragrunt unit have a directory of their own.
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return r.SaveFile(path, 0o644, data)
}

// RemoveFile implements Effects.
func (r *Real) RemoveFile(path string) error {
	return r.Change(func() error { return r.Remove(path) })
}

// Change implements Effects.
func (r *Real) Change(change func() error) error {
	r.touched.Store(true)
	return change()
}

// Probe implements Effects.
func (r *Real) Probe(test func() error) error { return test() }

// Touched implements Effects.
func (r *Real) Touched() bool { return r.touched.Load() }
