package backups_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backends/local"
	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/memo"
)

func openStore(t *testing.T, dir string) *backups.Store {
	store, err := backups.Open(backends.Table{local.Kind()}, dir, &memo.Cache{})
	require.NoError(t, err)
	return store
}

var stateID = backups.StateID{Location: "s3://bucket/app"}

func saveSerial(t *testing.T, store *backups.Store, id backups.StateID, serial uint64) backups.Backup {
	m := backups.Manifest{Location: id.Location, Server: id.Server, Lineage: "l", Serial: serial, Form: backups.AsStored}
	backup, err := store.Save(t.Context(), m, fixtures.State("l", serial, 0), func(*backups.Manifest) error { return nil })
	require.NoError(t, err)
	return backup
}

func listSerials(t *testing.T, store *backups.Store, only ...uint64) (serials []uint64) {
	listed, err := store.List(t.Context(), stateID, only...)
	require.NoError(t, err)
	for _, backup := range listed {
		serials = append(serials, backup.Serial)
	}
	return serials
}

func TestListGivesOneStatesBackupsInTheOrderTaken(t *testing.T) {
	store := openStore(t, t.TempDir())
	first := saveSerial(t, store, stateID, 10)
	saveSerial(t, store, stateID, 2)
	saveSerial(t, store, backups.StateID{Location: stateID.Location, Server: "minio"}, 3)
	saveSerial(t, store, backups.StateID{Location: "s3://bucket-app"}, 4)
	assert.Equal(t, []uint64{10, 2}, listSerials(t, store))
	assert.Equal(t, []uint64{2}, listSerials(t, store, 2))
	assert.True(t, backups.IsBackup(first.Path))
	require.NoError(t, store.Delete(t.Context(), first))
	assert.Equal(t, []uint64{2}, listSerials(t, store))
	assert.NoFileExists(t, first.Path)
}

func TestASaveThatIsCalledOffLeavesNoBackup(t *testing.T) {
	dir := t.TempDir()
	_, err := openStore(t, dir).Save(t.Context(), backups.Manifest{Location: stateID.Location}, []byte("{}"), func(*backups.Manifest) error { return assert.AnError })
	require.ErrorIs(t, err, assert.AnError)
	left, _ := filepath.Glob(filepath.Join(dir, "*", "*"))
	assert.Empty(t, left)
}

func TestDamageToABackupIsNoticed(t *testing.T) {
	store, damaged := openStore(t, t.TempDir()), 0
	store.OnDamaged = func(error) { damaged++ }
	backup := saveSerial(t, store, stateID, 1)
	file, err := store.Read(t.Context(), backup)
	require.NoError(t, err)
	assert.Equal(t, fixtures.State("l", 1, 0), file.Bytes)

	require.NoError(t, os.WriteFile(backup.Path, fixtures.State("l", 2, 0), 0o600))
	_, err = store.Read(t.Context(), backup)
	assert.Equal(t, fault.Damaged, fault.ReasonOf(err))

	require.NoError(t, os.WriteFile(strings.TrimSuffix(backup.Path, ".tfstate")+".json", []byte("{"), 0o600))
	assert.Empty(t, listSerials(t, store))
	assert.Equal(t, 1, damaged)
}
