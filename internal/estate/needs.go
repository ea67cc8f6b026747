package estate

import (
	"context"
	"time"

	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/keys"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/readers"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/internal/targets"
)

// OpenRead returns the state that a data source reads. The caller closes it.
func (e *Estate) OpenRead(read readers.Read, source *keys.Stack) (*state.Handle, error) {
	store, err := e.states.Open(stack.Backend{Type: read.Backend, Args: read.Args}, read.Stack)
	if err != nil {
		return nil, err
	}
	return store.Handle(read.Workspace, source.For(read.In), state.Target{})
}

// stored is a state as the run first saw it.
type stored struct {
	place
	state.Snapshot
}

func (e *Estate) storedFor(ctx context.Context, read readers.Read) (stored, error) {
	return memo.Get(e.Cache, backups.StateID{Location: read.Location, Server: read.Server}, func() (stored, error) {
		h, err := e.OpenRead(read, &keys.Stack{Keyring: e.Keyring})
		if err != nil {
			return stored{}, err
		}
		defer h.Close()
		snapshot, err := h.Read(ctx)
		return stored{placeOf(h), snapshot}, err
	})
}

// followFences is for a data source that only its stack's state tells of. That names the old
// location until the stack is applied again, but nobody can go on reading a fence.
func (e *Estate) followFences(ctx context.Context, config *stack.Stack, read readers.Read) (states []stack.RemoteState) {
	s := e.NewStack(targets.Target{Dir: read.Stack})
	s.Keys.Config = config
	for seen := map[string]bool{}; !seen[read.Location]; {
		seen[read.Location] = true
		at, err := e.storedFor(ctx, read)
		if err != nil || at.MovedTo == "" {
			break
		}
		next, err := s.OpenNeighbour(at.MovedTo, at.store)
		if err != nil {
			break
		}
		// A migration that is run again still has to give its key to the readers of the source.
		if e.Scope.To+e.Scope.At != "" {
			states = append(states, read.RemoteState)
		}
		read.Backend, read.Config, read.Workspace = next.Store.Config.Type, next.Store.Config.Args, next.Workspace
		read.Args, read.Location, read.Server = read.Config, next.Location(), next.Store.Traits.Server
	}
	return append(states, read.RemoteState)
}

// needsOf says what a reader has to keep for one state: the method that it is stored
// under, its writers' chains as files has them, and what the default branch writes.
func (e *Estate) needsOf(ctx context.Context, v *version, files *stack.Files, read readers.Read) (needs readers.Needs, known bool) {
	at, err := e.storedFor(ctx, read)
	if err != nil || at.Problem != nil {
		return needs, false
	}
	needs.Plaintext, needs.StoredUnder = at.Size > 0 && !at.Encrypted, at.KeyNames

	var users Users
	s := e.NewStack(targets.Target{Dir: read.Stack, Base: v.root})
	err = s.addWriters(&users, v, files, at.place, false, "")
	if root, has := s.hasBranch(at.store); has && err == nil {
		var b branch
		if b, err = e.defaultBranch(ctx, root, time.Time{}); err == nil {
			err = s.addWriters(&users, b.version, b.version.files, at.place, true, "")
		}
	}
	for _, writer := range users.Known {
		chain := writer.Chain
		if writer.OnBranch {
			chain = encryption.Chain{chain.Primary()}
		}
		needs.Written, needs.Plaintext = append(needs.Written, chain...), needs.Plaintext || chain.AcceptsPlaintext()
	}
	needs.Foreign = len(users.Known) == 0
	return needs, err == nil && len(users.Unknowns) == 0
}
