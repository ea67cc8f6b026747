package steps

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
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/limits"
)

// signalGrace is how long cleaning up may take after a signal. A cancelled CI
// job is killed about 7 seconds later.
const signalGrace = 4 * time.Second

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

func (r *Run) newLock(operation string) backends.LockInfo {
	return backends.LockInfo{
		ID: uuid.NewString(), Operation: ownOperation + operation, Info: r.LockNote,
		Who: whoAmI(), Version: r.Version, Created: time.Now().UTC(),
	}
}

// outlasting returns a context that a signal ends only after signalGrace.
func outlasting(ctx context.Context) (context.Context, context.CancelFunc) {
	lasting, cancel := context.WithTimeout(context.WithoutCancel(ctx), limits.ServerSilence)
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(signalGrace, cancel) })
	return lasting, func() {
		stop()
		cancel()
	}
}

// locked holds the state's lock around work, which gets the state as it is then.
// A dry run takes no lock.
func (st *State) locked(ctx context.Context, operation string, work func(context.Context, *sight) error) error {
	return st.lockedAs(ctx, st.subject.newLock(operation), false, work)
}

// lockedAs is like locked. With stay, the lock is kept if work succeeds.
func (st *State) lockedAs(ctx context.Context, info backends.LockInfo, stay bool, work func(context.Context, *sight) error) (err error) {
	// Waiting for memory comes first, so that nobody waits for the lock meanwhile.
	if st.seen != nil {
		if err := limits.Reserve(ctx, st.seen.size); err != nil {
			return err
		}
	}
	read := st.load
	if !st.subject.DryRun {
		// Even a failed request may have arrived.
		defer func() {
			if err != nil || !stay {
				err = st.unlock(ctx, info, err)
			}
		}()
		if err := st.lock(ctx, info); err != nil {
			return err
		}
		read, st.lockSeenTo = st.read, true
	}
	if !st.store.traits.Locks {
		st.subject.warn("%s is unlocked: its backend has no locking configured. Make sure that no tofu is running.", st.shown())
	}
	seen, err := read(ctx)
	if err != nil {
		return err
	}
	return work(ctx, seen)
}

func (st *State) lock(ctx context.Context, info backends.LockInfo) error {
	pause := backoff.NewExponentialBackOff()
	pause.InitialInterval, pause.MaxInterval = 50*time.Millisecond, 2*time.Second
	deadline := time.Now().Add(st.subject.LockTimeout)
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := st.stateClient.Lock(ctx, info)
		if !fault.Is(err, fault.Locked) || !time.Now().Before(deadline) {
			return struct{}{}, backoff.Permanent(err)
		}
		st.subject.sayOnce("Waiting for the lock on %s.", st.shown())
		return struct{}{}, err
	}, backoff.WithBackOff(pause), backoff.WithMaxElapsedTime(0))
	if holder, held := backends.HolderIn(err); held {
		return st.held(holder)
	}
	if err != nil {
		return fmt.Errorf("cannot lock %s: %w", st.shown(), err)
	}
	return nil
}

// awaitEarlierRun is for a state that needs no write. The run that wrote it may
// have been killed before it unlocked, and that job is not done while tofu is locked out.
func (st *State) awaitEarlierRun(ctx context.Context) error {
	traits := st.store.traits
	if st.lockSeenTo || traits.Local || !traits.Locks {
		return nil
	}
	st.lockSeenTo = true
	// Where the store cannot tell, the next tofu will.
	holder, _ := st.stateClient.Holder(ctx)
	if holder == nil || holder.Operation != "" && !strings.HasPrefix(holder.Operation, ownOperation) || strings.HasPrefix(holder.Info, movedNote) {
		return nil
	}
	return st.passLock(ctx)
}

// passLock takes the lock and gives it back.
func (st *State) passLock(ctx context.Context) error {
	return st.locked(ctx, "finish", func(context.Context, *sight) error { return nil })
}

// held says what to do about somebody else's lock, which is never stolen.
func (st *State) held(holder backends.LockInfo) error {
	err := fault.New(fault.Locked, "%w", backends.Held(holder))
	if holder.ID == "" || st.store.traits.Local {
		return err.WithHint("The state is unchanged. Run the same command again when that has ended, or pass --lock-timeout.")
	}
	return err.WithHint("The state is unchanged. Run the same command again later, or pass --lock-timeout. If the holder is dead:  %s", st.unlockCommand(holder.ID))
}

// unlockCommand repeats no login, query or variable, since any of them may be secret.
func (st *State) unlockCommand(id string) string {
	s := st.subject
	words := []string{"tofuseal", "unlock", id, s.target.Name}
	if st.store.named != "" {
		words = append(words, "--at", backends.Redact(st.store.named))
	}
	if st.workspace != backends.DefaultWorkspace {
		words = append(words, "--workspace", st.workspace)
	}
	for i, word := range words {
		words[i] = hclargs.ShellWord(word)
	}
	if given := cmp.Or(st.store.named, s.target.location); given != backends.Redact(given) {
		words = append(words, "# with the URL's login and query")
	} else if len(s.Inputs.BackendConfig)+len(s.Inputs.Variables) > 0 {
		words = append(words, "# with this run's --backend-config and variables")
	}
	return strings.Join(words, " ")
}

// unlock returns cause, unless the lock stays held: that matters more to a team.
func (st *State) unlock(ctx context.Context, info backends.LockInfo, cause error) error {
	ctx, cancel := outlasting(ctx)
	defer cancel()
	err := st.stateClient.Unlock(ctx)
	if err == nil || fault.Is(cause, fault.Locked) {
		return cause
	}
	err = errors.Join(cause, fmt.Errorf("cannot unlock %s: %w", st.shown(), err))
	return fault.New(fault.ReasonOf(err), "%w", err).
		WithHint("The state is whole. If its lock is still held, free it with:  %s\nThen run the same command again.", st.unlockCommand(info.ID))
}
