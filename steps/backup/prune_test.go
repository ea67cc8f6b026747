package backup

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tofuseal/tofuseal/internal/backups"
)

func TestSurplus(t *testing.T) {
	own := backups.Manifest{Lineage: "l", Form: backups.AsStored}
	sealed := func(role backups.KeyRole, key string) backups.Manifest {
		return backups.Manifest{Lineage: "l", Form: backups.Sealed, KeyRole: role, Keys: []string{"k"}, Encryption: key}
	}
	with := func(change func(*backups.Manifest)) backups.Manifest {
		m := own
		change(&m)
		return m
	}
	serial := func(n uint64) backups.Manifest { return with(func(m *backups.Manifest) { m.Serial = n }) }
	// The last of each list is the live state's, and one of each series is kept.
	for name, c := range map[string]struct {
		listed []backups.Manifest
		pruned string
	}{
		"one series":          {[]backups.Manifest{own, sealed(backups.StateKey, "a"), own}, "01"},
		"two lineages":        {[]backups.Manifest{own, own, with(func(m *backups.Manifest) { m.Lineage = "x" })}, "0"},
		"two recovery keys":   {[]backups.Manifest{sealed(backups.RecoveryKey, "a"), sealed(backups.RecoveryKey, "a"), sealed(backups.RecoveryKey, "b"), own}, "0"},
		"a key of no role":    {[]backups.Manifest{sealed("", "a"), own}, ""},
		"purged or overruled": {[]backups.Manifest{with(func(m *backups.Manifest) { m.Origin = "v" }), with(func(m *backups.Manifest) { m.Displaced = true }), own}, ""},
		"a rollback":          {[]backups.Manifest{serial(7), serial(8), serial(2), serial(3)}, "02"},
	} {
		var listed []backups.Backup
		for i, m := range c.listed {
			listed = append(listed, backups.Backup{Manifest: m, Path: strconv.Itoa(i)})
		}
		pruned := ""
		for _, backup := range surplus(listed, listed[len(listed)-1], 1) {
			pruned += backup.Path
		}
		assert.Equal(t, c.pruned, pruned, name)
	}
}
