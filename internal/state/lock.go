package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/google/uuid"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/fence"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/internal/web"
)

// ownOperation starts the operation of every lock that tofuseal takes.
const ownOperation = "tofuseal "

var whoAmI = sync.OnceValue(func() string {
	name := "unknown"
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	host, _ := os.Hostname()
	return name + "@" + host
})

func (s *Services) newLock(operation string) backends.LockInfo {
	return backends.LockInfo{
		ID: uuid.NewString(), Operation: ownOperation + operation, Info: s.LockNote,
		Who: whoAmI(), Version: s.Version, Created: time.Now().UTC(),
	}
}

// lockRequest says how to hold a lock.
type lockRequest struct {
	info backends.LockInfo
	// stays keeps the lock if the work succeeds.
	stays bool
	// outer is a lock that this task holds on another location.
	outer *backends.LockInfo
}

// withLock holds the lock around work, and reads the state first. waited says that somebody else held the lock.
func (h *Handle) withLock(ctx context.Context, request lockRequest, work func(waited bool) error) (err error) {
	// Waiting for memory comes first, so that nobody waits for the lock meanwhile.
	if err := limits.Reserve(ctx, h.Snapshot().Size); err != nil {
		return err
	}
	// Even a failed request may have arrived.
	var unanswered web.Unanswered
	defer func() {
		if err != nil || !request.stays {
			err = h.unlock(ctx, request.info, unanswered.Any(), err)
		}
	}()
	waited, err := h.lock(unanswered.Watch(ctx), request)
	if err != nil {
		return err
	}
	h.lockChecked = true
	if !h.Store.Traits.Locks {
		h.Store.services.Console.Warn("%s is unlocked: its backend has no locking configured. Make sure that no tofu is running.", h)
	}
	if err := h.fetch(ctx); err != nil {
		return err
	}
	return work(waited)
}

func (h *Handle) lock(ctx context.Context, request lockRequest) (waited bool, err error) {
	services := h.Store.services
	pause := backoff.NewExponentialBackOff()
	pause.InitialInterval, pause.MaxInterval = 50*time.Millisecond, 2*time.Second
	deadline := time.Now().Add(services.LockTimeout)
	_, err = backoff.Retry(ctx, func() (struct{}, error) {
		err := h.client.Lock(ctx, request.info)
		if !fault.Is(err, fault.Locked) || request.metOuter(err) || !time.Now().Before(deadline) {
			return struct{}{}, backoff.Permanent(err)
		}
		waited = true
		services.Console.SayOnce("Waiting for the lock on %s.", h)
		return struct{}{}, err
	}, backoff.WithBackOff(pause), backoff.WithMaxElapsedTime(0))
	switch holder, held := backends.HolderIn(err); {
	case request.metOuter(err):
		return waited, errSameObject
	case held:
		return waited, h.errHeld(holder)
	case err != nil:
		return waited, fmt.Errorf("cannot lock %s: %w", h, err)
	}
	return waited, nil
}

// metOuter reports whether the lock is held by this very task, under another name.
func (r lockRequest) metOuter(err error) bool {
	holder, held := backends.HolderIn(err)
	return held && r.outer != nil && isSameLock(holder, *r.outer)
}

// isSameLock allows for stores that give a lock an ID of their own.
func isSameLock(a, b backends.LockInfo) bool {
	return a.ID == b.ID || a.Who == b.Who && a.Created.Equal(b.Created)
}

// unlock adds to cause that the lock may be left, with the command that frees it.
func (h *Handle) unlock(ctx context.Context, info backends.LockInfo, unanswered bool, cause error) error {
	ctx, cancel := limits.CleanupContext(ctx)
	defer cancel()
	id, err := info.ID, h.client.Unlock(ctx)
	if err == nil && unanswered {
		id, err = h.freeLateLock(ctx, info)
	}
	if err == nil {
		return cause
	}
	err = fmt.Errorf("cannot unlock %s: %w", h, err)
	reason := fault.ReasonOf(err)
	// Somebody else's lock passes by itself, and ours does not.
	if cause != nil && !fault.Is(cause, fault.Locked) {
		reason = fault.ReasonOf(cause)
	}
	hint := fmt.Sprintf("The state is whole. If its lock is still held, free it with:  %s\nThen run the same command again.", h.unlockCommand(id))
	return fault.New(reason, "%w", errors.Join(cause, err)).WithHint("%s", strings.TrimSpace(hint+"\n"+fault.HintOf(cause)))
}

// lateLockWait is how long after the unlock a request that got no answer is looked for.
const lateLockWait = time.Second

// freeLateLock frees the lock that an unanswered request has taken since the unlock.
// Such a request can come later still, so the user is told how to free its lock.
func (h *Handle) freeLateLock(ctx context.Context, info backends.LockInfo) (id string, _ error) {
	select {
	case <-time.After(lateLockWait):
	case <-ctx.Done():
	}
	// Where the store does not tell the holder, ForceUnlock still frees no lock but ours.
	id = info.ID
	holder, err := h.Holder(ctx)
	if holder != nil && isSameLock(*holder, info) {
		id = cmp.Or(holder.ID, id)
	}
	if holder != nil || err != nil {
		if err := h.ForceUnlock(ctx, id); err != nil && !fault.Is(err, fault.NotFound) && !fault.Is(err, fault.Locked) {
			return id, err
		}
	}
	h.Store.services.Console.Warn("a request to lock %s got no answer, and may still arrive. If tofu finds this run's lock there, free it with:  %s",
		h, h.unlockCommand(info.ID))
	return id, nil
}

// AwaitEarlierRun is for a state that needs no write. The run that wrote it may
// have been killed before it unlocked, and that job is not done while tofu is locked out.
func (h *Handle) AwaitEarlierRun(ctx context.Context) error {
	traits := h.Store.Traits
	if h.lockChecked || traits.Local || !traits.Locks {
		return nil
	}
	h.lockChecked = true
	// Where the store cannot tell, the next tofu will.
	holder, _ := h.Holder(ctx)
	if holder == nil || holder.Operation != "" && !strings.HasPrefix(holder.Operation, ownOperation) || fence.InLock(holder) != "" {
		return nil
	}
	return h.passLock(ctx)
}

// CheckUnlocked fails if somebody holds the lock. Where the store cannot tell, taking the lock will.
func (h *Handle) CheckUnlocked(ctx context.Context) error {
	if traits := h.Store.Traits; !traits.Locks || traits.FencedByLock && h.Snapshot().MovedTo != "" {
		return nil
	}
	holder, _ := h.Holder(ctx)
	if holder != nil && holder.ID == "" {
		// GitLab tells the ID that unlock needs only to somebody who tries.
		if err := h.passLock(ctx); err != nil {
			return err
		}
		holder, _ = h.Holder(ctx)
	}
	if holder != nil {
		return h.errHeld(*holder)
	}
	return ctx.Err()
}

// passLock takes the lock and gives it back.
func (h *Handle) passLock(ctx context.Context) error {
	return h.withLock(ctx, lockRequest{info: h.Store.services.newLock("finish")}, func(bool) error { return nil })
}

// Holder returns nil if the lock is free.
func (h *Handle) Holder(ctx context.Context) (*backends.LockInfo, error) { return h.client.Holder(ctx) }

// ForceUnlock frees the lock only if it has that ID.
func (h *Handle) ForceUnlock(ctx context.Context, id string) error {
	return h.client.ForceUnlock(ctx, id)
}

// errHeld says what to do about somebody else's lock, which is never stolen.
func (h *Handle) errHeld(holder backends.LockInfo) error {
	err := fault.New(fault.Locked, "%w", backends.Held(holder))
	if holder.ID == "" || h.Store.Traits.Local {
		return err.WithHint("The state is unchanged. Run the same command again when that has ended, or pass --lock-timeout.")
	}
	return err.WithHint("The state is unchanged. Run the same command again later, or pass --lock-timeout. If the holder is dead:  %s",
		h.unlockCommand(holder.ID))
}

// unlockCommand repeats no login, query or variable, since any of them may be secret.
func (h *Handle) unlockCommand(id string) string {
	words := []string{"tofuseal", "unlock", hclargs.ShellWord(id), hclargs.ShellWord(h.target.Name)}
	if h.target.Environment != "" {
		words = append(words, "--env", hclargs.ShellWord(h.target.Environment))
	}
	if h.Store.Named != "" {
		words = append(words, "--at", hclargs.ShellWord(backends.Redact(h.Store.Named)))
	}
	if h.Workspace != backends.DefaultWorkspace {
		words = append(words, "--workspace", hclargs.ShellWord(h.Workspace))
	}
	if given := cmp.Or(h.Store.Named, h.target.Location); given != backends.Redact(given) {
		words = append(words, "# with the URL's login and query")
	} else if h.target.HasInputs {
		words = append(words, "# with this run's --backend-config and variables")
	}
	return strings.Join(words, " ")
}
