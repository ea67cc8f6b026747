package estate

import (
	"context"
	"slices"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/internal/workers"
)

// Task is the work on one state. An error becomes that state's result.
type Task func(ctx context.Context, h *state.Handle, row *report.Result) error

// ForEachState works on states side by side, within the run's bounds.
func (r *Results) ForEachState(ctx context.Context, states []*state.Handle, task Task) {
	rows := make([]*report.Result, len(states))
	for i, h := range states {
		rows[i] = r.Row(h)
	}
	pool := r.stack.Estate.Pool
	workers.Each(states, pool.Size(), func(i int, h *state.Handle) {
		row, backups := rows[i], len(h.Taken())
		err := pool.Do(ctx, func(ctx context.Context) error {
			defer h.Idle()
			return task(ctx, h, row)
		})
		Describe(h, row)
		if taken := h.Taken(); len(taken) > backups && row.Backup == "" {
			row.Backup = taken[len(taken)-1].Path
		}
		if err != nil {
			row.Stop(err)
			NoteHolder(row, err)
		}
	})
}

// NotAState is the message for an object in a listing that is some other kind of file.
const NotAState = "not a state"

// ReadStates reads states, runs task, if any, on those that are there and whole, and
// returns the ones that pass. A pinned state that is gone fails, and so does finding none at all.
func (r *Results) ReadStates(ctx context.Context, states []*state.Handle, task Task) []*state.Handle {
	return r.read(ctx, states, r.stack, task)
}

// ReadStatesToPin is ReadStates for a step that records a pinned state's absence.
func (r *Results) ReadStatesToPin(ctx context.Context, states []*state.Handle, task Task) []*state.Handle {
	return r.read(ctx, states, state.WithoutPins(r.stack), task)
}

// ReadExpected is how a writing step begins. It returns the states only if every one is whole and as its pin says.
func (r *Results) ReadExpected(ctx context.Context, states []*state.Handle) []*state.Handle {
	present := r.ReadStates(ctx, states, func(ctx context.Context, h *state.Handle, _ *report.Result) error {
		return r.stack.CheckPins(ctx, h)
	})
	if r.AbortIfAnyFailed() {
		return nil
	}
	return present
}

func (r *Results) read(ctx context.Context, states []*state.Handle, guard state.Guard, task Task) []*state.Handle {
	s := r.stack
	r.ForEachState(ctx, states, func(ctx context.Context, h *state.Handle, row *report.Result) error {
		snapshot, err := h.Read(ctx)
		switch {
		case err != nil:
			return err
		case s.Target.Below != "" && snapshot.Foreign:
			row.Outcome, row.Message = report.Absent, NotAState
		case snapshot.Problem != nil, snapshot.MovedTo != "" && !s.Estate.Scope.AcceptsFences:
			return h.CheckUsable()
		case !snapshot.Exists:
			row.Outcome = report.Absent
			return guard.CheckPins(ctx, h)
		case task != nil:
			return task(ctx, h, row)
		}
		return nil
	})
	r.PassOverFences(states)
	present := slices.DeleteFunc(slices.Clone(states), func(h *state.Handle) bool { return !isOpen(r.Row(h)) })
	if len(present) == 0 && !r.Stopped() {
		r.reportNoState(ctx, states)
	}
	return present
}

// reportNoState fails a stack that the user named. One that a pattern led to may be new.
func (r *Results) reportNoState(ctx context.Context, states []*state.Handle) {
	s := r.stack
	r.Halted = true
	if len(states) == 0 && !s.mayBeNew {
		r.Stop(fault.New(fault.NotFound, "the backend has no workspace"))
	}
	r.ForEachState(ctx, states, func(ctx context.Context, h *state.Handle, _ *report.Result) error {
		if !s.mayBeNew {
			return h.ErrMissing(ctx)
		}
		if s.Detached() || s.DuplicateOf(h) != "" {
			return nil
		}
		if traces, _ := h.Traces(ctx); traces != "" {
			s.Estate.Console.Warn("%s has no state at %s, but %s. If it was lost, do not apply: see `tofuseal restore`.", s.Name(), h, traces)
		}
		return nil
	})
}
