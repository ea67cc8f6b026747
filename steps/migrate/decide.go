package migrate

import (
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/state"
)

// facts are what decides about one workspace, whose source is whole.
type facts struct {
	source, destination state.Snapshot
	// sourceName and destinationName are for messages.
	sourceName, destinationName string
	// destinationOpens is set if the destination is whole, and a key opens it.
	destinationOpens bool
	// sameContent is set if the destination is what a copy would make it.
	sameContent bool
	// fenceIsLock is set where the fence comes before the copy. Any other fence says that the copy was made.
	fenceIsLock bool
	// wasFence is set if the destination was a fence a moment ago, and this run has lifted it.
	wasFence bool
}

// action is what is left to do.
type action struct {
	copies, fences bool
	// displaces is set where --force overrules what the destination holds.
	displaces bool
	// lifts is set where the destination is a fence that this state once left.
	lifts bool
}

func (step Step) decide(f facts) (action, error) {
	source, there := f.source, f.destination
	a := action{fences: source.MovedTo == "" && !step.KeepSource}
	sameLineage := there.Problem == nil && there.Lineage == source.Lineage
	switch {
	case there.Size == 0:
		return step.fill(f, a)
	case sameLineage && there.MovedTo != "" && source.MovedTo != "":
		return a, state.ErrMoved(f.destinationName, there.MovedTo)
	case sameLineage && (there.MovedTo != "" || f.wasFence) && there.Serial <= source.Serial:
		a.copies, a.lifts = true, true
	case sameLineage && source.MovedTo != "" && there.Serial >= source.Serial:
	case sameLineage && there.MovedTo == "" && f.sameContent:
	case f.destinationOpens && there.Blank && there.Serial <= 1 && there.MovedTo == "":
		return step.fill(f, a)
	case step.Force:
		a.copies, a.displaces = true, true
	default:
		return a, occupied(f)
	}
	return a, checkHasContent(f, a)
}

// fill copies into an empty destination. If the state has been there, the copy
// that was left behind lacks whatever was applied since.
func (step Step) fill(f facts, a action) (action, error) {
	if f.source.MovedTo != "" && !f.fenceIsLock && !step.Force {
		return a, fault.New(fault.NotFound, "the state MOVED to %s, but is not there", f.destinationName).
			WithHint("Nothing was changed. Check the destination's server and credentials. If the state is lost, --force copies it as it was when it moved.")
	}
	a.copies = true
	return a, checkHasContent(f, a)
}

func checkHasContent(f facts, a action) error {
	if a.copies && f.source.Tombstone {
		return fault.New(fault.Moved, "the state at %s MOVED to %s and was purged, but the destination does not hold it", f.sourceName, f.source.MovedTo).
			WithHint("Nothing was changed. Point the backend block at the destination; `tofuseal restore` then lists the backups.")
	}
	return nil
}

func occupied(f facts) error {
	const hint = "Nothing was changed. Check the destination. --force backs up what is there and replaces it."
	if f.destination.Problem != nil {
		return fault.New(fault.Occupied, "the destination holds something else: %w", f.destination.Problem).WithHint(hint)
	}
	return fault.New(fault.Occupied, "%s holds another state: lineage %q, serial %d; the source has lineage %q, serial %d",
		f.destinationName, f.destination.Lineage, f.destination.Serial, f.source.Lineage, f.source.Serial).WithHint(hint)
}
