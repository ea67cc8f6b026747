// Package workers runs tasks side by side, within one run's bounds on requests and memory.
package workers

import (
	"context"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/tofuseal/tofuseal/internal/limits"
)

// Each works on up to limit items at once, and starts them in order.
func Each[T any](items []T, limit int, work func(i int, item T)) {
	var group errgroup.Group
	group.SetLimit(limit)
	for i, item := range items {
		group.Go(func() error {
			work(i, item)
			return nil
		})
	}
	_ = group.Wait()
}

// Pool bounds the tasks of a whole run, however many loops start them.
type Pool struct {
	size   int
	places *semaphore.Weighted
	budget *limits.Budget
}

// NewPool allows size tasks at once, which together work on about that many stored bytes.
func NewPool(size int, bytes int64) *Pool {
	return &Pool{size: size, places: semaphore.NewWeighted(int64(size)), budget: limits.NewBudget(bytes)}
}

// Size is how many tasks run at once.
func (p *Pool) Size() int { return p.size }

// Do runs one task. A task must not call Do, since it would wait for a place while it holds one.
func (p *Pool) Do(ctx context.Context, task func(context.Context) error) error {
	if err := p.places.Acquire(ctx, 1); err != nil {
		return err
	}
	defer p.places.Release(1)
	ctx, release := p.budget.Claim(ctx)
	defer release()
	return task(ctx)
}
