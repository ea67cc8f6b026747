// Package probe tests a store's locks, conditional writes and versioning, rather than trusting them.
package probe

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/limits"
)

// Prober tests one store.
type Prober struct {
	Type    string
	Traits  backends.Traits
	NewLock func() backends.LockInfo
	Warn    func(format string, a ...any)
}

// Result is what one test found, or why it failed.
type Result struct {
	Message string
	Err     error
}

// OnScratch gives two contenders for a key that no workspace uses, and removes it afterwards.
func (p Prober) OnScratch(ctx context.Context, backend backends.Backend, use func(client, rival backends.StateClient) error) error {
	scratcher, ok := backend.(backends.Scratcher)
	if !ok {
		return fault.New(fault.Unsupported, "a %s backend has no place for a scratch key", p.Type)
	}
	name := "tofuseal-check-" + strings.ToLower(rand.Text()[:10])
	client, err := scratcher.Scratch(name)
	if err != nil {
		return err
	}
	rival, err := scratcher.Scratch(name)
	if err != nil {
		return err
	}
	err = use(client, rival)
	ctx, cancel := limits.CleanupContext(ctx)
	defer cancel()
	if removeErr := client.Remove(ctx); removeErr != nil && !fault.Is(err, fault.PermissionDenied) {
		p.Warn("the scratch key %s was not removed: %v", client.Location(), removeErr)
	}
	return err
}

// All runs every test.
func (p Prober) All(ctx context.Context, client, rival backends.StateClient) []Result {
	var lock Result
	lock.Message, lock.Err = p.Lock(ctx, client, rival)
	results := []Result{lock}
	for _, test := range []func(context.Context, backends.StateClient) (string, error){p.writes, history} {
		var result Result
		result.Err = p.holding(ctx, client, func() (err error) {
			result.Message, err = test(ctx, client)
			return err
		})
		results = append(results, result)
	}
	return results
}

// holding runs work with the client's lock held.
func (p Prober) holding(ctx context.Context, client backends.StateClient, work func() error) error {
	err := client.Lock(ctx, p.NewLock())
	if err == nil {
		err = work()
	}
	ctx, cancel := limits.CleanupContext(ctx)
	defer cancel()
	return errors.Join(err, client.Unlock(ctx))
}

// Lock checks that two contenders exclude each other.
func (p Prober) Lock(ctx context.Context, client, rival backends.StateClient) (string, error) {
	if !p.Traits.Locks {
		return "locks: none are configured", nil
	}
	err := p.holding(ctx, client, func() error {
		err := p.holding(ctx, rival, func() error {
			return fault.New(fault.UnsafeStore, "two contenders both got the lock on %s: the store only pretends to lock", client.Location()).
				WithHint("Two applies could overwrite each other there. Use another store, or another kind of lock.")
		})
		if fault.Is(err, fault.Locked) {
			return nil
		}
		return err
	})
	return "locks: two contenders exclude each other", err
}
