package steps

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tofuseal/tofuseal/internal/audit"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
)

// oldCopy is one version in a store's history, and what became of it.
type oldCopy struct {
	backends.Version
	// Copy is zero for a version that is empty or was not read. It has no Secrets.
	audit.Copy
	err error
}

// errUnrecognised is for bytes that are no state, plain or encrypted.
var errUnrecognised = fault.New(fault.Unsupported, "the content is damaged, or not a state")

// readHistory reads each old version once, and hands the plaintext ones to
// visit side by side. It keeps no content, and gives up once it is refused.
func (st *State) readHistory(ctx context.Context, visit func(context.Context, backends.Versioned, *oldCopy, []byte) error) ([]*oldCopy, error) {
	s := st.subject
	versioned, ok := st.stateClient.(backends.Versioned)
	if !ok {
		return nil, nil
	}
	var versions []backends.Version
	if err := s.bounded(ctx, func(ctx context.Context) (err error) {
		versions, err = versioned.Versions(ctx)
		return err
	}); err != nil {
		return nil, fmt.Errorf("cannot list the old versions: %w", err)
	}
	copies := make([]*oldCopy, len(versions))
	for i, version := range versions {
		copies[i] = &oldCopy{Version: version}
	}
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	// A state client serves one goroutine at a time. The state's own could be made, so others can.
	stateClients := sync.Pool{New: func() any { stateClient, _ := st.store.StateClient(st.workspace); return stateClient }}
	sideBySide(copies, s.Parallel, func(old *oldCopy) {
		versioned := stateClients.Get().(backends.Versioned)
		defer stateClients.Put(versioned)
		old.err = s.bounded(ctx, func(ctx context.Context) error { return old.read(ctx, versioned, visit) })
		old.Secrets = nil
		if fault.Is(old.err, fault.PermissionDenied) || fault.Is(old.err, fault.Unavailable) {
			giveUp(old.err)
		}
	})
	return copies, context.Cause(ctx)
}

func (old *oldCopy) read(ctx context.Context, versioned backends.Versioned, visit func(context.Context, backends.Versioned, *oldCopy, []byte) error) error {
	data, err := versioned.ReadVersion(ctx, old.Version)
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
	if !old.Exposes() {
		return nil
	}
	return visit(ctx, versioned, old, data)
}

// batch is old copies that a report describes together.
type batch []*oldCopy

// batches groups the copies that have a key, in the order of each key's first.
func batches(copies []*oldCopy, key func(*oldCopy) string) []batch {
	var grouped []batch
	index := map[string]int{}
	for _, old := range copies {
		if k := key(old); k != "" {
			if _, known := index[k]; !known {
				index[k], grouped = len(grouped), append(grouped, nil)
			}
			grouped[index[k]] = append(grouped[index[k]], old)
		}
	}
	return grouped
}

func (b batch) String() string {
	return fmt.Sprintf("%s (%s)", audit.Count(len(b), "old copy", "old copies"), b[0].Kind)
}

func (b batch) ids() []string {
	ids := make([]string, len(b))
	for i, old := range b {
		ids[i] = old.ID
	}
	return ids
}

func (b batch) retainedUntil() time.Time {
	return slices.MaxFunc(b, func(x, y *oldCopy) int { return x.RetainedUntil.Compare(y.RetainedUntil) }).RetainedUntil
}

// retention is empty for copies that can be removed.
func (b batch) retention() string {
	switch until := b.retainedUntil(); {
	case b[0].Retention == "":
		return ""
	case until.IsZero():
		return "; cannot be removed: " + b[0].Retention
	default:
		return fmt.Sprintf("; cannot be removed until %s (%s)", until.UTC().Format(time.RFC3339), b[0].Retention)
	}
}

// unread groups the copies whose content is not known, by cause.
func unread(copies []*oldCopy) []batch {
	return batches(copies, func(old *oldCopy) string {
		if old.err == nil || old.Form != "" {
			return ""
		}
		return old.Kind + old.Retention + string(fault.ReasonOf(old.err))
	})
}

// whyUnread is fault.Unsupported where there is no way to read them.
func (b batch) whyUnread() error {
	if fault.Is(b[0].err, fault.Retained) {
		return fault.New(fault.Unsupported, "%s cannot be read%s", b, b.retention())
	}
	return fmt.Errorf("%s: %w", b, b[0].err)
}
