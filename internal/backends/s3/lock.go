package s3

import (
	"context"
	"errors"
	"io"
	"net/http/httptrace"
	"slices"
	"sync/atomic"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
)

const (
	lockSuffix   = ".tflock"
	maxLockBytes = 1 << 20
)

// lock is one of the two places where tofu may store its payload.
type lock interface {
	// create does nothing, and says so, if there is a payload.
	create(ctx context.Context, payload string) (created bool, _ error)
	read(ctx context.Context) (payload string, exists bool, _ error)
	// remove leaves any other payload alone.
	remove(ctx context.Context, payload string) error
	// name is the object's key, or the item's LockID.
	name() string
}

type claim struct {
	lock    lock
	payload string
}

// locks are in the order in which tofu takes them.
func (s *stateClient) locks() (locks []lock) {
	if s.backend.UseLockfile {
		locks = append(locks, lockFile{s.backend, s.key + lockSuffix})
	}
	if s.backend.Table != "" {
		locks = append(locks, item{s.backend, s.path(), "Info"})
	}
	return locks
}

func (s *stateClient) Lock(ctx context.Context, info backends.LockInfo) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	lasting, cancel := withGrace(ctx)
	defer cancel()
	info.Path = s.path()
	for _, lock := range s.locks() {
		if err := s.take(lasting, claim{lock, string(info.Encode())}); err != nil {
			// Holding one of two locks would only keep others out. What cannot be
			// given back now stays claimed, for the caller's Unlock.
			_ = s.Unlock(lasting)
			return err
		}
		s.locked = true
	}
	return nil
}

func (s *stateClient) take(ctx context.Context, c claim) error {
	var sent atomic.Int32
	counting := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { sent.Add(1) }})
	created, err := c.lock.create(counting, c.payload)
	tries := sent.Load()
	// Nothing can be left behind, so Unlock must not fail for the same cause and suggest otherwise.
	turnedDown := slices.Contains([]fault.Reason{fault.PermissionDenied, fault.NotFound, fault.Config, fault.Unsupported}, fault.ReasonOf(err))
	if err != nil && (tries == 0 || tries == 1 && turnedDown) {
		return err
	}
	s.claims = append(s.claims, c)
	if created || err != nil {
		return err
	}
	stored, exists, err := c.lock.read(ctx)
	// A rival has just released it, unless an earlier try of ours made it.
	released := errors.Is(err, errLockUnseen) && tries == 1
	if err != nil && !released || stored == c.payload {
		return err
	}
	s.claims = s.claims[:len(s.claims)-1]
	if !exists {
		return backends.Held(backends.LockInfo{})
	}
	return backends.Held(*claim{c.lock, stored}.holder())
}

func (s *stateClient) Unlock(ctx context.Context) error {
	s.locked = false
	var failures []error
	for i, c := range slices.Backward(s.claims) {
		if err := c.lock.remove(ctx, c.payload); err != nil {
			failures = append(failures, err)
		} else {
			s.claims = slices.Delete(s.claims, i, i+1)
		}
	}
	return errors.Join(failures...)
}

func (c claim) holder() *backends.LockInfo {
	return new(backends.DecodeLockInfo([]byte(c.payload)).OrNamed(c.lock.name()))
}

// held returns the locks that anybody holds. One that is seen settles the question, though another cannot be.
func (s *stateClient) held(ctx context.Context) (held []claim, unseen error) {
	for _, lock := range s.locks() {
		switch payload, exists, err := lock.read(ctx); {
		case errors.Is(err, errLockUnseen):
			unseen = err
		case err != nil:
			return nil, err
		case exists:
			held = append(held, claim{lock, payload})
		}
	}
	if len(held) > 0 {
		return held, nil
	}
	return nil, unseen
}

func (s *stateClient) Holder(ctx context.Context) (*backends.LockInfo, error) {
	held, err := s.held(ctx)
	switch {
	case errors.Is(err, errLockUnseen):
		return nil, fault.New(fault.Unsupported, "%w", err)
	case len(held) == 0:
		return nil, err
	}
	return held[0].holder(), nil
}

// ForceUnlock allows for a killed run that held only one of the two locks.
func (s *stateClient) ForceUnlock(ctx context.Context, id string) error {
	held, err := s.held(ctx)
	if err != nil {
		return err
	}
	if len(held) == 0 {
		return backends.CheckHolder(nil, id)
	}
	named := stateClient{claims: slices.DeleteFunc(slices.Clone(held), func(c claim) bool { return c.holder().ID != id })}
	if len(named.claims) == 0 {
		return backends.CheckHolder(held[0].holder(), id)
	}
	return named.Unlock(ctx)
}

type lockFile struct {
	backend *backend
	key     string
}

func (f lockFile) name() string { return f.key }

func (f lockFile) create(ctx context.Context, payload string) (bool, error) {
	err := f.backend.put(ctx, f.key, []byte(payload), f.backend.LockTags, condition{absent: true})
	switch {
	case conditionFailed(err):
		return false, nil
	case notImplemented(err):
		return false, fault.New(fault.Unsupported, "%w", f.backend.explain(err, "create", f.key)).
			WithHint("The lock file needs conditional writes. If this store has none, set use_lockfile to false (in a URL: ?use_lockfile=false). " +
				"A store with no key service answers the same to encrypt = true.")
	}
	return err == nil, f.backend.explain(err, "create", f.key)
}

var errLockUnseen = errors.New("the lock file may be missing")

func (f lockFile) read(ctx context.Context) (string, bool, error) {
	// Not limits.ReadAll, which would reserve memory for a state of the lock's size.
	object, err := f.backend.getIfThere(ctx, f.key, func(_ context.Context, body io.Reader, _ int64) ([]byte, error) {
		return io.ReadAll(io.LimitReader(body, maxLockBytes))
	})
	if errors.Is(err, errMayBeMissing) {
		return "", false, fault.New(fault.PermissionDenied, "%w: %w", errLockUnseen, f.backend.explain(err, "read", f.key))
	}
	return string(object.Data), object.Exists, f.backend.explain(err, "read", f.key)
}

// remove reads first, because MinIO and others ignore a condition on a delete.
func (f lockFile) remove(ctx context.Context, payload string) error {
	stored, exists, err := f.read(ctx)
	if !exists || stored != payload {
		return err
	}
	return f.backend.explain(f.backend.delete(ctx, f.key, ""), "delete", f.key)
}
