// Package retry decides how often a failed call is repeated, and after what
// waits. A service says only which of its failures are temporary.
package retry

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/limits"
)

// Policy is Default or ForAMinute, unless the user has set one.
type Policy struct {
	// Tries counts the first one too, so it is at least 1.
	Tries uint
	// The waits double from Shortest to Longest, with jitter.
	Shortest, Longest time.Duration
}

// Default waits for some eleven seconds in all, which outlasts a change of leader.
func Default() Policy {
	return Policy{Tries: 8, Shortest: 100 * time.Millisecond, Longest: 5 * time.Second}
}

// ForAMinute is for what takes that long by design, such as a quota for each minute.
func ForAMinute() Policy {
	policy := Default()
	policy.Tries = 19
	return policy
}

// Do repeats call while its error is temporary, and returns the last result. If
// ctx is cancelled, that is the error: some libraries leave it out of their own.
func Do[T any](ctx context.Context, p Policy, temporary func(error) bool, call func() (T, error)) (T, error) {
	waits := &backoff.ExponentialBackOff{InitialInterval: p.Shortest, MaxInterval: p.Longest, Multiplier: 2, RandomizationFactor: 0.25}
	var patience Patience
	var last error
	result, _ := backoff.Retry(ctx, func() (result T, _ error) {
		start := time.Now()
		if result, last = call(); last != nil && (!temporary(last) || patience.Exhausted(time.Since(start))) {
			return result, backoff.Permanent(last)
		}
		return result, last
	}, backoff.WithBackOff(waits), backoff.WithMaxTries(p.Tries), backoff.WithMaxElapsedTime(0))
	if last != nil && errors.Is(ctx.Err(), context.Canceled) {
		return result, ctx.Err()
	}
	return result, last
}

// Patience ends the retries of one call whose tries are slow. One dead connection
// is survived, and a dead server costs two silences, not one for every try.
type Patience struct {
	failures int
	spent    time.Duration
}

// Exhausted counts a try that failed after that long, and reports whether it was the last.
func (p *Patience) Exhausted(took time.Duration) bool {
	p.failures++
	p.spent += took
	return p.failures > 1 && p.spent > limits.ServerSilence*3/2
}

// Unavailable is what is temporary at a service whose errors have their fault.Reason.
func Unavailable(err error) bool { return fault.Is(err, fault.Unavailable) && !Misaddressed(err) }

// Misaddressed reports an unknown host or an untrusted certificate, which no wait repairs.
func Misaddressed(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	lookup, looked := errors.AsType[*net.DNSError](err)
	return untrusted || looked && lookup.IsNotFound
}
