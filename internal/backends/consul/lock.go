package consul

import (
	"cmp"
	"context"
	"time"

	"github.com/hashicorp/consul/api"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
)

const (
	lockSuffix     = "/.lock"
	lockInfoSuffix = "/.lockinfo"
	// Consul's delay gives a holder time to notice a lost session. Every write
	// here checks the session, so none is needed; zero would mean the default.
	lockDelay = time.Millisecond
)

type session struct {
	id           string
	stopRenewing context.CancelFunc
}

func (s *stateClient) lockKey() string     { return folderOf(s.key) + lockSuffix }
func (s *stateClient) lockInfoKey() string { return folderOf(s.key) + lockInfoSuffix }

func (s *stateClient) heldBy(id string) *api.KVTxnOp {
	return &api.KVTxnOp{Verb: api.KVCheckSession, Key: s.lockKey(), Session: id}
}

// stillLocked fails a transaction once the session that this client locked with has ended.
func (s *stateClient) stillLocked() []*api.KVTxnOp {
	if s.session == nil {
		return nil
	}
	return []*api.KVTxnOp{s.heldBy(s.session.id)}
}

func (c *client) newSession(ctx context.Context) (*session, error) {
	id, _, err := c.api.Session().Create(&api.SessionEntry{Name: api.DefaultLockSessionName, TTL: api.DefaultLockSessionTTL, LockDelay: lockDelay}, writing(ctx))
	if err != nil {
		return nil, describe(err)
	}
	// The lock outlives the call that took it.
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		_ = c.api.Session().RenewPeriodic(api.DefaultLockSessionTTL, id, writing(ctx), nil) // Write notices a failure.
	}()
	return &session{id, stop}, nil
}

func (s *stateClient) Lock(ctx context.Context, info backends.LockInfo) error {
	if !s.config.Lock {
		return nil
	}
	var err error
	if s.session, err = s.newSession(ctx); err != nil {
		return err
	}
	// "tofu force-unlock" takes the ID for a session's.
	info.ID, info.Path = s.session.id, s.key
	err = s.transact(ctx,
		&api.KVTxnOp{Verb: api.KVLock, Key: s.lockKey(), Session: info.ID, Flags: api.LockFlagValue},
		&api.KVTxnOp{Verb: api.KVSet, Key: s.lockInfoKey(), Value: info.Encode()})
	if err == nil {
		return nil
	}
	if !fault.Is(err, fault.Conflict) {
		s.session.stopRenewing()
		return err
	}
	if err := s.endSession(ctx); err != nil {
		return err
	}
	holder, err := s.Holder(ctx)
	if err != nil {
		return err
	}
	return backends.Held(*cmp.Or(holder, &backends.LockInfo{Info: "just released, or in Consul's delay after a lost session"}))
}

// endSession always stops renewing, so a session that cannot be destroyed expires.
func (s *stateClient) endSession(ctx context.Context) error {
	s.session.stopRenewing()
	_, err := s.api.Session().Destroy(s.session.id, writing(ctx))
	s.session = nil
	return describe(err)
}

// clearLock deletes the lock's keys if that session still holds them.
func (s *stateClient) clearLock(ctx context.Context, id string) error {
	if err := s.transact(ctx, s.heldBy(id), deleteKey(s.lockInfoKey()), deleteKey(s.lockKey())); !fault.Is(err, fault.Conflict) {
		return err
	}
	return nil
}

func (s *stateClient) Unlock(ctx context.Context) error {
	if s.session == nil {
		return nil
	}
	// Either of the two frees the lock.
	cleared, ended := s.clearLock(ctx, s.session.id), s.endSession(ctx)
	if cleared == nil || ended == nil {
		return nil
	}
	return cleared
}

func (s *stateClient) Holder(ctx context.Context) (*backends.LockInfo, error) {
	lock, err := s.get(ctx, s.lockKey())
	if err != nil {
		return nil, err
	}
	return s.holderOf(ctx, lock)
}

func (s *stateClient) holderOf(ctx context.Context, lock *api.KVPair) (*backends.LockInfo, error) {
	if lock == nil || lock.Session == "" {
		return nil, nil
	}
	payload, err := s.get(ctx, s.lockInfoKey())
	if err != nil {
		return nil, err
	}
	// An expired session leaves its payload behind, and tofu writes its own only after it has locked.
	if payload != nil {
		if info := backends.DecodeLockInfo(payload.Value); info.ID == lock.Session {
			return &info, nil
		}
	}
	return &backends.LockInfo{ID: lock.Session}, nil
}

func (s *stateClient) ForceUnlock(ctx context.Context, id string) error {
	holder, err := s.Holder(ctx)
	if err = cmp.Or(err, backends.CheckHolder(holder, id)); err != nil {
		return err
	}
	if err := s.clearLock(ctx, id); err != nil {
		return err
	}
	_, err = s.api.Session().Destroy(id, writing(ctx))
	return describe(err)
}
