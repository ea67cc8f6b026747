package state

import (
	"context"

	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/internal/web"
)

// Held is a source's lock, taken ahead of its move so that several moves all happen or none does.
type Held struct {
	h          *Handle
	request    lockRequest
	waited     bool
	unanswered web.Unanswered
	// over is set once the lock has been given back, or has become the fence.
	over bool
}

// Hold takes the source's lock, and reads nothing. It returns nil for a source that is fenced, which nobody writes.
func (m Move) Hold(ctx context.Context, operation string) (_ *Held, err error) {
	if m.From.Snapshot().MovedTo != "" || !m.From.Store.Traits.Locks {
		return nil, nil
	}
	held := &Held{h: m.From, request: m.sourceLock(operation)}
	if held.waited, err = m.From.lock(held.unanswered.Watch(ctx), held.request); err != nil {
		return nil, held.unlock(ctx, err) // Even a failed request may have arrived.
	}
	m.From.lockChecked = true
	return held, nil
}

// Release gives back a lock that no move has used. It does nothing otherwise, or for nil.
func (held *Held) Release(ctx context.Context) error {
	if held == nil || held.over {
		return nil
	}
	return held.unlock(ctx, nil)
}

func (held *Held) unlock(ctx context.Context, cause error) error {
	held.over = true
	return held.h.unlock(ctx, held.request.info, held.unanswered.Any(), cause)
}

// use is like Handle.update, from the point where the lock has been taken.
func (held *Held) use(ctx context.Context, guard Guard, work func() error) (err error) {
	h := held.h
	defer func() {
		if held.over = true; err != nil || !held.request.stays {
			err = held.unlock(ctx, err)
		}
	}()
	if err := limits.Reserve(ctx, h.Snapshot().Size); err != nil {
		return err
	}
	if err := h.fetch(ctx); err != nil {
		return err
	}
	if h.Snapshot().Problem == nil {
		if err := guard.CheckPins(ctx, h); err != nil {
			return err
		}
	}
	return work()
}
