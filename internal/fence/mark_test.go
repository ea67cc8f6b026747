package fence_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fence"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

func TestAFenceKeepsTheSerialOnEveryKindOfStore(t *testing.T) {
	live, err := statefile.Parse(fixtures.State("l", 5, 0))
	require.NoError(t, err)
	for store, stored := range map[backends.Traits]uint64{{}: 5, {RisingSerials: true}: 6} {
		fenced, err := statefile.Parse(fence.Mark(live, store, "s3://there/app").Bytes)
		require.NoError(t, err)
		assert.Equal(t, "s3://there/app", fenced.MovedTo)
		assert.Equal(t, stored, fenced.Serial)
		assert.EqualValues(t, 5, fence.Serial(fenced, store))
		assert.Equal(t, live.Bytes, fence.Lift(fenced, store).Bytes)

		emptied, err := fence.Tombstone(fenced, store)
		require.NoError(t, err)
		assert.NotContains(t, string(emptied.Bytes), fixtures.Canary)
		assert.Equal(t, fenced.MovedTo, emptied.MovedTo)
		assert.EqualValues(t, 5, fence.Serial(emptied, store))
	}
}

func TestOnlyALockWithTheNoteIsAFence(t *testing.T) {
	assert.Equal(t, "gs://there", fence.InLock(&backends.LockInfo{Info: fence.LockNote("gs://there")}))
	assert.Empty(t, fence.InLock(&backends.LockInfo{Info: "it MOVED to another office"}))
	assert.Empty(t, fence.InLock(nil))
}
