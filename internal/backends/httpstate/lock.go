package httpstate

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/google/uuid"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
)

func (r reply) saysLocked() bool {
	return r.status == http.StatusConflict || r.status == http.StatusLocked
}

func (s *stateClient) Lock(ctx context.Context, info backends.LockInfo) error {
	switch {
	case s.lock == nil:
		return nil
	case s.unlock == nil:
		return fault.New(fault.Config, `"lock_address" is set but "unlock_address" is not, so the lock could never be released`)
	case ctx.Err() != nil:
		return ctx.Err()
	}
	info.Path = ""
	sentBefore := s.claim != nil && s.claim.ID == info.ID
	answer, err := s.send(ctx, request{method: s.LockMethod, url: s.lock, body: info.Encode()})
	holder := backends.DecodeLockInfo(answer.body)
	// Some servers echo the request when they refuse it, so our ID proves nothing at the first attempt.
	metOwnLock := answer.saysLocked() && holder.ID == info.ID && (answer.retried || sentBefore)
	switch {
	case err == nil && (answer.status == http.StatusOK || metOwnLock):
		s.claim, s.doubtful = &info, false
		return nil
	case err == nil && answer.saysLocked():
		return backends.Held(s.credible(holder, info))
	case answer.inDoubt(err):
		s.claim, s.doubtful = &info, true
	}
	switch {
	case err != nil:
		return err
	case s.beingDeleted(answer):
		return fault.New(fault.Conflict, "GitLab is deleting the state of this name").WithHint("Wait until it is gone, or use another name.")
	}
	return answer.refusal("lock the state")
}

// credible drops what a refusal merely echoed from our own request.
func (s *stateClient) credible(holder, ours backends.LockInfo) backends.LockInfo {
	switch {
	case holder.ID == ours.ID:
		return backends.LockInfo{}
	case s.gitlab != nil:
		return backends.LockInfo{ID: holder.ID, Who: holder.Who, Created: holder.Created}
	}
	return holder
}

func (s *stateClient) Unlock(ctx context.Context) error {
	if s.claim == nil {
		return nil
	}
	// Many servers unlock whatever ID they are sent, so first learn whose lock it is.
	if s.doubtful {
		if err := s.Lock(ctx, *s.claim); fault.Is(err, fault.Locked) {
			s.claim = nil
			return nil
		} else if err != nil {
			return err
		}
	}
	if err := s.release(ctx, *s.claim); err != nil && !fault.Is(err, fault.Locked) {
		return err
	}
	s.claim = nil
	return nil
}

// release is fault.Locked if the lock is not, or no longer, that holder's.
func (s *stateClient) release(ctx context.Context, holder backends.LockInfo) error {
	target := s.unlock
	// GitLab frees any lock when it sees no ID, and proxies may drop a DELETE's body.
	if s.gitlab != nil {
		target = withLockID(target, holder.ID)
	}
	answer, err := s.send(ctx, request{method: s.UnlockMethod, url: target, body: holder.Encode()})
	switch {
	case err != nil:
		return err
	case answer.status == http.StatusOK, answer.retried && (answer.saysLocked() || answer.status == http.StatusNotFound):
		return nil
	case answer.saysLocked():
		return backends.Held(s.credible(backends.DecodeLockInfo(answer.body), holder))
	}
	return answer.refusal("unlock the state")
}

// ForceUnlock tries to lock, which is the protocol's only way to learn the holder's ID.
func (s *stateClient) ForceUnlock(ctx context.Context, id string) error {
	probe := &stateClient{backend: s.backend}
	err := probe.Lock(ctx, backends.LockInfo{ID: uuid.NewString(), Operation: "tofuseal unlock", Who: "tofuseal", Created: time.Now()})
	holder, held := backends.HolderIn(err)
	if !held {
		if err := errors.Join(err, probe.Unlock(context.WithoutCancel(ctx))); err != nil {
			return err
		}
		return backends.CheckHolder(nil, id)
	}
	if holder.ID == "" {
		return fault.New(fault.Locked, "%w", err).WithHint("The server does not tell the lock's ID. If nobody is using the state, run `tofu force-unlock`.")
	}
	if err := backends.CheckHolder(&holder, id); err != nil {
		return err
	}
	return s.release(ctx, holder)
}
