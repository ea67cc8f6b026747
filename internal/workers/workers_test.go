package workers_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/internal/workers"
)

func TestThePoolBoundsTasksAndTheirBytes(t *testing.T) {
	for name, c := range map[string]struct{ bytes, most int64 }{
		"by places": {1, 4}, "by bytes": {50, 2}, "one that exceeds the bound runs alone": {500, 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				pool, start := workers.NewPool(4, 100), time.Now()
				workers.Each(make([]int, 8), 8, func(int, int) {
					assert.NoError(t, pool.Do(t.Context(), func(ctx context.Context) error {
						err := limits.Reserve(ctx, c.bytes)
						time.Sleep(time.Second)
						return err
					}))
				})
				assert.Equal(t, time.Duration(8/c.most)*time.Second, time.Since(start))
			})
		})
	}
}

func TestACancelledRunStartsNoTask(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	assert.ErrorIs(t, workers.NewPool(1, 1).Do(ctx, func(context.Context) error { return assert.AnError }), context.Canceled)
}

func TestEachStartsInOrder(t *testing.T) {
	var order []string
	workers.Each([]string{"a", "b", "c"}, 1, func(_ int, item string) { order = append(order, item) })
	assert.Equal(t, []string{"a", "b", "c"}, order)
}
