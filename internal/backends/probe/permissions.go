package probe

import (
	"context"
	"errors"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/limits"
)

// Permissions has the error of each part of a write that failed.
type Permissions struct{ Lock, Write, Unlock error }

// Permissions tries each part on a scratch key. It goes on after a failure, so that one run finds all that is missing.
func (p Prober) Permissions(ctx context.Context, backend backends.Backend) (found Permissions, _ error) {
	// A login that may not delete is no news, unless something is left.
	warn, mayBeLeft := p.Warn, false
	p.Warn = func(format string, a ...any) {
		if mayBeLeft {
			warn(format, a...)
		}
	}
	err := p.OnScratch(ctx, backend, func(client, _ backends.StateClient) error {
		// Many logins may write a state and not delete it, so nothing is stored where that can be avoided.
		checker, checks := client.(backends.WriteChecker)
		if checks {
			found.Write = errors.Join(checker.CheckWrite(ctx)...)
			checks = !fault.Is(found.Write, fault.Unsupported)
		}
		found.Lock = client.Lock(ctx, p.NewLock())
		// Some stores take a write only under the lock.
		if !checks && (found.Lock == nil || !p.Traits.FencedByLock) {
			// Replacing may take another permission than creating.
			if _, found.Write = writeScratch(ctx, client, 1); found.Write == nil {
				mayBeLeft = true
				_, found.Write = writeScratch(ctx, client, 2)
			}
		}
		ctx, cancel := limits.CleanupContext(ctx)
		defer cancel()
		found.Unlock = client.Unlock(ctx)
		mayBeLeft = mayBeLeft || found.Unlock != nil
		return nil
	})
	return found, err
}
