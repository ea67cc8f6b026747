package memo_test

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/internal/memo"
)

func TestOneBuildServesAllWhoAsk(t *testing.T) {
	var cache memo.Cache
	var builds atomic.Int32
	var group sync.WaitGroup
	for range 16 {
		group.Go(func() {
			value, err := memo.Get(&cache, []string{"a"}, func() (int32, error) { return builds.Add(1), nil })
			assert.NoError(t, err)
			assert.EqualValues(t, 1, value)
		})
	}
	group.Wait()
}

func TestKeysDifferByValueAndType(t *testing.T) {
	type name string
	var cache memo.Cache
	builds := 0
	build := func() (int, error) {
		builds++
		return builds, nil
	}
	_, _ = memo.Get(&cache, "a", build)
	_, _ = memo.Get(&cache, "b", build)
	_, _ = memo.Get(&cache, name("a"), build)
	assert.Equal(t, 3, builds)
	text, _ := memo.Get(&cache, "a", func() (string, error) { return "text", nil })
	assert.Equal(t, "text", text)
}

func TestAFailureIsNotRemembered(t *testing.T) {
	var cache memo.Cache
	_, err := memo.Get(&cache, "a", func() (int, error) { return 1, assert.AnError })
	require.ErrorIs(t, err, assert.AnError)
	value, err := memo.Get(&cache, "a", func() (int, error) { return 2, nil })
	require.NoError(t, err)
	assert.Equal(t, 2, value)
}
