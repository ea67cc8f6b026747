package effects_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/fakes/memory"
	"github.com/tofuseal/tofuseal/fixtures/harness/tree"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/effects"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/stack"
)

func clientOf(t *testing.T, store *memory.Store) backends.StateClient {
	backend, err := memory.Kind().Open(backends.Settings{Args: store.Site().Args})
	require.NoError(t, err)
	client, err := backend.StateClient("default")
	require.NoError(t, err)
	return client
}

func TestADryRunReadsItsOwnWritesAndChangesNothing(t *testing.T) {
	ctx, store, dry := t.Context(), memory.New(t), effects.DryRun{Config: &stack.Files{}}
	store.Put("default", []byte("old"))
	store.SetLock("default", &backends.LockInfo{ID: "theirs"})
	client := dry.StateClient(clientOf(t, store))
	require.NoError(t, errors.Join(client.Lock(ctx, backends.LockInfo{ID: "ours"}), client.Write(ctx, []byte("new"), backends.Object{}), client.Unlock(ctx)))
	read, err := client.Read(ctx)
	require.NoError(t, err)
	assert.Equal(t, "new", string(read.Data))
	assert.NoError(t, client.ForceUnlock(ctx, "theirs"))
	assert.Equal(t, fault.Locked, fault.ReasonOf(client.ForceUnlock(ctx, "another")))
	assert.Equal(t, "old", string(store.Get("default")))
	assert.Equal(t, "theirs", store.Lock("default").ID)

	path := filepath.Join(tree.New(t, tree.Files{"main.tf": "old"}), "main.tf")
	failing := func() error { return assert.AnError }
	require.NoError(t, errors.Join(dry.SaveConfig(path, []byte("new")), dry.SaveFile(path, 0o600, nil), dry.RemoveFile(path), dry.Change(failing)))
	seen, _ := dry.Config.Read(path)
	onDisk, _ := os.ReadFile(path)
	assert.Equal(t, []string{"new", "old"}, []string{string(seen), string(onDisk)})
	assert.False(t, dry.Touched())
}

func TestAWriteCountsAsTouchingEvenIfItFails(t *testing.T) {
	ctx, run := t.Context(), &effects.Real{}
	client := run.StateClient(clientOf(t, memory.New(t)))
	require.NoError(t, client.Lock(ctx, backends.LockInfo{ID: "ours"}))
	assert.False(t, run.Touched())
	require.Error(t, client.Write(ctx, nil, backends.Object{Revision: "stale"}))
	assert.True(t, run.Touched())
}

func TestASavedFileIsReadBack(t *testing.T) {
	for lost, want := range []fault.Reason{"", "", fault.ReadBack} {
		run := &effects.Real{Write: func(path string, perm fs.FileMode, parts ...[]byte) error {
			if lost--; lost >= 0 {
				parts = nil
			}
			return disk.Write(path, perm, parts...)
		}}
		assert.Equal(t, want, fault.ReasonOf(run.SaveFile(filepath.Join(t.TempDir(), "file"), 0o600, []byte("new"))))
	}
}
