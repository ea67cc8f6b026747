package effects

import (
	"context"
	"io/fs"
	"time"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/stack"
)

// DryRun changes nothing, and lets later steps read what earlier ones would have written.
type DryRun struct {
	// Config takes the edits to configuration files.
	Config *stack.Files
}

// StateClient returns a client that takes no lock, and keeps its writes in memory.
func (DryRun) StateClient(client backends.StateClient) backends.StateClient {
	return &dryClient{StateClient: client}
}

type dryClient struct {
	backends.StateClient
	written *backends.Object
}

func (c *dryClient) Read(ctx context.Context) (backends.Object, error) {
	if c.written != nil {
		return *c.written, ctx.Err()
	}
	return c.StateClient.Read(ctx)
}

func (c *dryClient) Write(ctx context.Context, data []byte, _ backends.Object) error {
	c.written = &backends.Object{Exists: true, Data: data, Modified: time.Now()}
	return ctx.Err()
}

func (c *dryClient) Lock(ctx context.Context, _ backends.LockInfo) error { return ctx.Err() }

func (c *dryClient) Unlock(context.Context) error { return nil }

func (c *dryClient) ForceUnlock(ctx context.Context, id string) error {
	holder, err := c.Holder(ctx)
	if err != nil {
		return err
	}
	return backends.CheckHolder(holder, id)
}

// SaveBackup returns a backup that has no path.
func (DryRun) SaveBackup(_ context.Context, m backups.Manifest, _ []byte, complete func(*backups.Manifest) error) (backups.Backup, error) {
	err := complete(&m)
	return backups.Backup{Manifest: m}, err
}

// SaveFile implements Effects.
func (DryRun) SaveFile(string, fs.FileMode, []byte) error { return nil }

// SaveConfig implements Effects.
func (d DryRun) SaveConfig(path string, data []byte) error {
	d.Config.Set(path, data)
	return nil
}

// RemoveFile implements Effects.
func (DryRun) RemoveFile(string) error { return nil }

// Change implements Effects.
func (DryRun) Change(func() error) error { return nil }

// Probe implements Effects.
func (DryRun) Probe(func() error) error { return nil }

// Touched implements Effects.
func (DryRun) Touched() bool { return false }
