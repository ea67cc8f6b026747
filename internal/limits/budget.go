package limits

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// Budget bounds the stored bytes being worked on at once. A state larger than
// the whole budget is worked on alone.
type Budget struct {
	size int64
	room *semaphore.Weighted
}

// NewBudget returns a budget of size bytes.
func NewBudget(size int64) *Budget {
	return &Budget{size: size, room: semaphore.NewWeighted(size)}
}

// A claim reserves once, at its first read. It never waits while holding room,
// so claims cannot deadlock.
type claim struct {
	budget *Budget
	mutex  sync.Mutex
	held   int64
}

type claimKey struct{}

// Claim covers the work on one state, until release is called.
func (b *Budget) Claim(ctx context.Context) (_ context.Context, release func()) {
	c := &claim{budget: b}
	return context.WithValue(ctx, claimKey{}, c), func() {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		b.room.Release(c.held)
		c.held = 0
	}
}

// negligibleShare of a budget is too little to count. A lock's payload or a
// manifest that is read first thus leaves the claim's reservation to the state.
const negligibleShare = 4096

// Reserve waits for room for a state of that size, if ctx has a claim that
// holds none yet.
func Reserve(ctx context.Context, size int64) error {
	c, ok := ctx.Value(claimKey{}).(*claim)
	if !ok || size <= c.budget.size/negligibleShare {
		return nil
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.held > 0 {
		return nil
	}
	size = min(size, c.budget.size)
	if err := c.budget.room.Acquire(ctx, size); err != nil {
		return err
	}
	c.held = size
	return nil
}

// Unbudgeted returns a context in which reads never wait for room. It is for work
// that other tasks wait for, since they may hold all the room meanwhile.
func Unbudgeted(ctx context.Context) context.Context { return context.WithValue(ctx, claimKey{}, nil) }
