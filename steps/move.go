package steps

import (
	"bytes"
	"cmp"
	"context"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
)

// move is one workspace on its way, and what is left to do for it.
type move struct {
	from, to       *State
	copies, fences bool
	// displaces is set where --force overrules what the destination holds.
	displaces bool
	// lifts is set where the destination is a fence that this state once left.
	lifts bool
}

func (m *move) inPlace() bool { return m.from.place() == m.to.place() }

// judge decides from the two states as they were last read. It changes nothing.
func (m *move) judge(ctx context.Context) error {
	err := m.compare(ctx)
	if err == nil && m.copies && m.from.seen.hollow {
		return fault.New(fault.Moved, "the state at %s MOVED to %s and was purged, but the destination does not hold it", m.from.shown(), m.from.seen.movedTo).
			WithHint("Nothing was changed. Point the backend block at the destination; `tofuseal restore` then lists the backups.")
	}
	return err
}

func (m *move) compare(ctx context.Context) error {
	s := m.from.subject
	m.copies, m.fences, m.displaces = false, false, false
	source, err := m.from.load(ctx)
	switch {
	case err != nil:
		return err
	case !source.exists:
		return m.from.missing()
	case source.problem != nil:
		return source.problem
	case source.movedTo != "" && (m.inPlace() || source.movedTo != m.fenceText()):
		return m.from.moved(source)
	case m.inPlace():
		return nil
	}
	// With no configuration and no key, an envelope can still travel as it is.
	if _, err := m.from.open(ctx); err != nil && (!s.stack.Detached || !fault.Is(err, fault.NoKey)) {
		return err
	}
	m.fences = source.movedTo == "" && !s.KeepSource
	there, err := m.to.load(ctx)
	if err != nil {
		return err
	}
	// A lock is a fence before the copy is made. Any other fence says that it was made.
	delivered := source.movedTo != "" && !m.from.store.traits.FencedByLock
	if there.size == 0 {
		return m.fill(delivered)
	}
	var unreadable error
	if unreadable = there.problem; unreadable == nil {
		if _, unreadable = m.to.open(ctx); fault.Is(unreadable, fault.Interrupted) || fault.Is(unreadable, fault.Unavailable) {
			return unreadable
		}
	}
	kin := there.problem == nil && there.lineage == source.lineage
	switch {
	case kin && there.movedTo != "" && source.movedTo != "":
		return m.to.moved(there)
	case kin && (there.movedTo != "" || m.lifts) && there.serial <= source.serial:
		m.copies, m.lifts = true, true
	case kin && source.movedTo != "" && there.serial >= source.serial:
	case kin && there.movedTo == "" && m.equal(source, there):
	case unreadable == nil && there.blank && there.serial <= 1 && there.movedTo == "":
		return m.fill(delivered)
	case s.Force:
		m.copies, m.displaces = true, true
	default:
		return m.occupied(source, there)
	}
	return nil
}

// fill copies into an empty destination. If the state has been there, the copy
// that was left behind lacks whatever was applied since.
func (m *move) fill(delivered bool) error {
	if delivered && !m.from.subject.Force {
		return fault.New(fault.NotFound, "the state MOVED to %s, but is not there", m.to.shown()).
			WithHint("Nothing was changed. Check the destination's server and credentials. If the state is lost, --force copies it as it was when it moved.")
	}
	m.copies = true
	return nil
}

func (m *move) equal(source, there *sight) bool {
	if source.opened == nil || there.opened == nil {
		return bytes.Equal(source.file.Bytes, there.file.Bytes)
	}
	serialFits := there.serial == source.serial || m.to.store.traits.RisingSerials && there.serial > source.serial
	return serialFits && there.opened.Payload.SameButSerial(source.opened.Payload)
}

func (m *move) occupied(source, there *sight) error {
	const hint = "Nothing was changed. Check the destination. --force backs up what is there and replaces it."
	if there.problem != nil {
		return fault.New(fault.Occupied, "the destination holds something else: %w", there.problem).WithHint(hint)
	}
	return fault.New(fault.Occupied, "%s holds another state: lineage %q, serial %d; the source has lineage %q, serial %d",
		m.to.shown(), there.lineage, there.serial, source.lineage, source.serial).WithHint(hint)
}

// check finds what would stop the move, before any workspace is copied.
func (m *move) check(ctx context.Context) error {
	if err := m.judge(ctx); err != nil {
		return err
	}
	if !m.copies && !m.fences {
		return cmp.Or(m.to.awaitEarlierRun(ctx), m.from.awaitEarlierRun(ctx))
	}
	if m.fences && !m.from.store.traits.FencedByLock {
		if _, err := m.fenced(m.from.seen); err != nil {
			return err
		}
	}
	if m.copies {
		if err := m.checkCargo(ctx); err != nil {
			return err
		}
	}
	if m.from.subject.LockTimeout > 0 {
		return nil
	}
	for _, st := range []*State{m.from, m.to} {
		if !st.store.traits.Locks || st.store.traits.FencedByLock && st.seen.movedTo != "" {
			continue
		}
		// Where the store cannot tell, taking the lock will.
		holder, _ := st.stateClient.Holder(ctx)
		if holder == nil {
			continue
		}
		if holder.ID != "" || m.from.subject.DryRun {
			return st.held(*holder)
		}
		// GitLab tells the ID that unlock needs only to somebody who tries.
		if err := st.passLock(ctx); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (m *move) checkCargo(ctx context.Context) error {
	primary, err := m.to.primary()
	if err != nil {
		return err
	}
	if reason := m.to.store.traits.RefusesEncryption; reason != "" && (!primary.Plain() || m.from.seen.encrypted) {
		return fault.New(fault.Unsupported, "%s cannot take an encrypted state: %s", m.to.shown(), reason).
			WithHint("Nothing was changed. To go there all the same, run `tofuseal decrypt` first.")
	}
	if m.displaces && !m.to.seen.encrypted {
		if _, err := m.to.backupMethod(); err != nil {
			return err
		}
	}
	if _, limited := m.to.stateClient.(backends.Limited); !limited {
		return m.to.checkWritable(primary)
	}
	cargo, err := m.cargo(ctx)
	if err == nil && cargo.verbatim == nil {
		cargo.verbatim, err = cargo.sealer.SealAs(ctx, cargo.payload, cargo.serial)
	}
	if err != nil {
		return err
	}
	return m.to.checkFits(cargo.verbatim)
}
