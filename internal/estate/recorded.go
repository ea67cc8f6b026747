package estate

import (
	"context"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/keys"
	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/readers"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/internal/targets"
	"github.com/tofuseal/tofuseal/internal/workers"
)

// recordedReads returns what the states of a directory say that they last read. It fails unless all can be opened.
func (e *Estate) recordedReads(ctx context.Context, files *stack.Files, config *stack.Stack) (records []readers.Record, _ error) {
	d, err := e.environmentsOf(files, config)
	if err != nil {
		return nil, err
	}
	for _, w := range e.writersOf(files, d) {
		if w.err != nil {
			return nil, w.err
		}
		workspaces, err := w.store.Workspaces(ctx)
		if err != nil {
			return nil, err
		}
		source := &keys.Stack{Keyring: e.Keyring, Config: w.config}
		for _, workspace := range workspaces {
			id, err := w.store.ID(workspace)
			if err != nil {
				return nil, err
			}
			// Both versions of the work tree ask.
			reads, err := memo.Get(e.Cache, id, func() ([]stack.RemoteState, error) { return recordedIn(ctx, w.store, workspace, source) })
			if err != nil {
				return nil, err
			}
			for _, read := range reads {
				records = append(records, readers.Record{RemoteState: read, In: workspace, Environment: w.env.Name})
			}
		}
	}
	return records, nil
}

func recordedIn(ctx context.Context, store *state.Store, workspace string, source *keys.Stack) ([]stack.RemoteState, error) {
	h, err := store.Handle(workspace, source.For(workspace), state.Target{})
	if err != nil {
		return nil, err
	}
	defer h.Close()
	if snapshot, err := h.Read(ctx); err != nil || snapshot.Size == 0 {
		return nil, err
	}
	opened, err := h.Decrypt(ctx)
	if err != nil {
		return nil, err
	}
	return readers.RecordedIn(opened.Payload), nil
}

// checkRecordedReaders waits for the readers of a state whose files do not spell its location, and so cannot be given another.
func (s *Stack) checkRecordedReaders(ctx context.Context, h *state.Handle) error {
	if err := s.FindReaders(ctx); err != nil {
		return err
	}
	var positions []string
	for _, read := range s.ReadsOf(h) {
		if read.Recorded {
			positions = append(positions, read.Position)
		}
	}
	if len(positions) == 0 {
		return nil
	}
	return fault.New(fault.Readers, "these have read the state, and get its location from something that tofuseal cannot edit:\n  %s", strings.Join(slices.Compact(positions), "\n  ")).
		WithHint("Nothing was moved. Pass --ignore-readers to move it, and give them the new location in the same merge.")
}

// foreignRead is a data source in a state that no target stack owns.
type foreignRead struct {
	readers.Read
	in string
}

// splitObserved takes the states under a URL prefix out of a run that changes the keys of stacks. Their
// owners are elsewhere, and would be locked out. They only tell who else reads the stacks' states.
func (e *Estate) splitObserved(all []targets.Target) (changed []targets.Target) {
	if !e.Scope.ChangesAccess || !slices.ContainsFunc(all, func(t targets.Target) bool { return t.Dir != "" }) {
		return all
	}
	for _, t := range all {
		if t.Below != "" {
			e.observed = append(e.observed, t)
		} else {
			changed = append(changed, t)
		}
	}
	return changed
}

// foreignReaders names the observed states that have read a place.
func (e *Estate) foreignReaders(ctx context.Context, at place) (unknowns []Unknown) {
	if len(e.observed) == 0 {
		return nil
	}
	reads, _ := memo.Get(e.Cache, "foreign", func() ([]foreignRead, error) { return e.findForeignReads(limits.Unbudgeted(ctx)), nil })
	for _, read := range reads {
		if read.IsAt(at.asRead()) {
			unknowns = append(unknowns, Unknown{
				Position: read.in, Cause: "this state belongs to no stack here, and its data source " + read.Name + " reads yours",
				Remedy: "In the repository of that state, run tofuseal's `readers --fix --key KEY` and merge the edit.",
			})
		}
	}
	return unknowns
}

func (e *Estate) findForeignReads(ctx context.Context) []foreignRead {
	found := make([][]foreignRead, len(e.observed))
	workers.Each(e.observed, e.Pool.Size(), func(i int, t targets.Target) {
		s := e.NewStack(t)
		err := s.Prepare(ctx)
		if err != nil || len(s.All) == 0 || e.isOwned(ctx, placeOf(s.All[0])) {
			return
		}
		h := s.All[0]
		defer s.Close()
		if snapshot, err := h.Read(ctx); err == nil && (snapshot.Foreign || snapshot.MovedTo != "") {
			return
		}
		opened, err := h.Decrypt(ctx)
		if err != nil {
			e.Console.Warn("%s belongs to no stack here and cannot be opened (%s), so what it reads is not known.", h, fault.ReasonOf(err))
			return
		}
		for _, recorded := range readers.RecordedIn(opened.Payload) {
			if read, err := readers.Locate(e.states.Backends, e.Cache, s.Config().Dir(), recorded); err == nil {
				found[i] = append(found[i], foreignRead{read, h.String()})
			}
		}
	})
	return slices.Concat(found...)
}

// isOwned reports whether a stack in a work tree of the run keeps its state there.
func (e *Estate) isOwned(ctx context.Context, at place) bool {
	return slices.ContainsFunc(e.workTrees, func(root string) bool {
		writers, _ := e.checkoutAt(ctx, root).writersAt(at)
		return len(writers) > 0
	})
}
