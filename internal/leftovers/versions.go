package leftovers

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/tofuseal/tofuseal/internal/audit"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/internal/workers"
)

// OldVersion is one version in a store's history, and what became of it.
type OldVersion struct {
	backends.Version
	// Copy is zero for a version that is empty or was not read. It has Secrets only during the visit.
	audit.Copy
	Err error
}

// Origin names the version in the manifest of its backup. place is its state's Stack.PinLocation.
func (old *OldVersion) Origin(place string) string { return old.Kind + " " + old.ID + " of " + place }

// Visit gets a version that has content, with a handle that is its own for the call.
type Visit func(ctx context.Context, at *state.Handle, old *OldVersion, data []byte) error

// errUnrecognised is for bytes that are no state, plain or encrypted.
var errUnrecognised = fault.New(fault.Unsupported, "the content is damaged, or not a state")

// maxUnanswered is how many versions in a row may time out, each after its own retries.
const maxUnanswered = 8

// ReadHistory reads each old version once, and hands it to visit, side by side. It keeps no
// content. Trouble with one version is that version's Err, unless the store has stopped answering.
func ReadHistory(ctx context.Context, pool *workers.Pool, h *state.Handle, visit Visit) ([]*OldVersion, error) {
	if !h.Versioned() {
		return nil, nil
	}
	var versions []backends.Version
	if err := pool.Do(ctx, func(ctx context.Context) (err error) {
		versions, err = h.Versions(ctx)
		return err
	}); err != nil {
		return nil, fmt.Errorf("cannot list the old versions: %w", err)
	}
	if len(versions) > 0 {
		h.MakeRoom()
	}
	history := make([]*OldVersion, len(versions))
	for i, version := range versions {
		history[i] = &OldVersion{Version: version}
	}
	return history, EachVersion(ctx, pool, history, func(ctx context.Context, old *OldVersion) error {
		defer func() { old.Secrets = nil }()
		return old.read(ctx, h.Another(), visit)
	})
}

// EachVersion works on versions side by side, and sets the Err of each. It gives up once the store has stopped answering.
func EachVersion(ctx context.Context, pool *workers.Pool, history []*OldVersion, work func(context.Context, *OldVersion) error) error {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	var unanswered atomic.Int64
	workers.Each(history, pool.Size(), func(_ int, old *OldVersion) {
		old.Err = pool.Do(ctx, func(ctx context.Context) error { return work(ctx, old) })
		if !fault.Is(old.Err, fault.Unavailable) {
			unanswered.Store(0)
		} else if unanswered.Add(1) == maxUnanswered {
			giveUp(old.Err)
		}
	})
	return context.Cause(ctx)
}

func (old *OldVersion) read(ctx context.Context, at *state.Handle, visit Visit) error {
	data, err := at.ReadVersion(ctx, old.Version)
	if fault.Is(err, fault.NotFound) || err == nil && len(data) == 0 {
		return nil // It has expired since the listing, or a lock left it.
	}
	if err != nil {
		return err
	}
	var ok bool
	if old.Copy, ok = audit.Examine(data); !ok {
		return errUnrecognised
	}
	if old.Blank {
		return nil
	}
	return visit(ctx, at, old, data)
}

// DeletedWorkspaces returns those of which only old versions are left. A URL or
// --workspace names the states that it means, and so has none.
func DeletedWorkspaces(ctx context.Context, s *estate.Stack) (deleted []*state.Handle, _ error) {
	if !s.Store.KeepsDeletedWorkspaces() || s.Detached() || s.IsTwin() || len(s.Estate.Options.Workspaces) > 0 {
		return nil, nil
	}
	var recorded []string
	if err := s.Estate.Pool.Do(ctx, func(ctx context.Context) (err error) {
		recorded, err = s.Store.RecordedWorkspaces(ctx)
		return err
	}); err != nil {
		return nil, fmt.Errorf("cannot look for deleted workspaces: %w", err)
	}
	listed := map[string]bool{}
	for _, h := range s.All {
		listed[h.Name] = true
	}
	for _, workspace := range recorded {
		if listed[workspace] {
			continue
		}
		h, err := s.NewHandle(s.Store, workspace)
		if err != nil {
			return nil, err
		}
		deleted = append(deleted, h)
	}
	return deleted, nil
}
