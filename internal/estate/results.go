package estate

import (
	"slices"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/state"
)

// Results is what one step reports for one stack.
type Results struct {
	Step string
	Rows []*report.Result
	// Halted ends the chain although nothing failed.
	Halted bool
	// Next, if set, is the stack that later steps work on.
	Next *Stack

	stack *Stack
	rowOf map[*state.Handle]*report.Result
}

// NewResults starts a step's results.
func (s *Stack) NewResults(step string) *Results {
	return &Results{Step: step, stack: s, rowOf: map[*state.Handle]*report.Result{}}
}

// NewRow adds a row that is about no one state. It starts out as unchanged.
func (r *Results) NewRow() *report.Result {
	row := &report.Result{Step: r.Step, Stack: r.stack.Name(), Environment: r.stack.Environment, Outcome: report.Unchanged, Keys: []string{}}
	r.Rows = append(r.Rows, row)
	return row
}

// Row returns a state's row.
func (r *Results) Row(h *state.Handle) *report.Result {
	if r.rowOf[h] == nil {
		r.rowOf[h] = r.NewRow()
		Describe(h, r.rowOf[h])
	}
	return r.rowOf[h]
}

// Has reports whether a state has a row.
func (r *Results) Has(h *state.Handle) bool { return r.rowOf[h] != nil }

// Describe puts what is known of a state in a row.
func Describe(h *state.Handle, row *report.Result) {
	row.Workspace, row.Location = h.Name, h.Location()
	if h.WasRead() {
		DescribeSnapshot(h.Snapshot(), row)
	}
	if opened, ok := h.Opened(); ok {
		row.KeyIDs, row.KeyVersions = opened.KeyIDs(), opened.Versions()
	}
}

// DescribeSnapshot puts the facts of a state or file in a row.
func DescribeSnapshot(snapshot state.Snapshot, row *report.Result) {
	row.Encrypted, row.Keys = snapshot.Encrypted, append([]string{}, snapshot.KeyNames...)
	row.KeyIDs, row.KeyVersions = nil, nil
	row.Lineage, row.Serial = snapshot.Lineage, snapshot.Serial
}

// Open returns the rows whose states exist and have not been stopped.
func (r *Results) Open() []*report.Result {
	return slices.DeleteFunc(slices.Clone(r.Rows), func(row *report.Result) bool { return !isOpen(row) })
}

func isOpen(row *report.Result) bool {
	return !row.Stopped() && row.Outcome != report.Absent && row.Outcome != report.Moved
}

// Stop gives a problem of the whole stack to every state that has none of its own.
// A nil error changes nothing. It returns r, so that a step can end with it.
func (r *Results) Stop(err error) *Results {
	if err == nil {
		return r
	}
	rows := r.Open()
	if len(rows) == 0 {
		rows = append(rows, r.NewRow())
	}
	for _, row := range rows {
		row.Stop(err)
	}
	return r
}

// Stopped reports whether any row failed or waits.
func (r *Results) Stopped() bool { return slices.ContainsFunc(r.Rows, (*report.Result).Stopped) }

// AbortIfAnyFailed reports whether any state has a problem, and then says of the others that they were left alone.
func (r *Results) AbortIfAnyFailed() bool {
	i := slices.IndexFunc(r.Rows, (*report.Result).Stopped)
	if i < 0 {
		return false
	}
	for _, row := range r.Open() {
		row.Outcome, row.Reason = report.Waiting, r.Rows[i].Reason
		row.Message = "left alone, because of the workspace " + r.Rows[i].Workspace
	}
	return true
}

// NoteEdit makes an edit show in the rows of states that needed no write.
func (r *Results) NoteEdit(what string) {
	for _, row := range r.Open() {
		row.Outcome = report.Changed
		row.Note(what)
	}
}

// NoteDuplicates says in each row whether an earlier target has the same state.
func (r *Results) NoteDuplicates() {
	for h, row := range r.rowOf {
		if first := r.stack.DuplicateOf(h); first != "" && isOpen(row) {
			row.Note("the same state as " + first)
		}
	}
}

// NoteHolder adds to a row the lock that err names, if it names one.
func NoteHolder(row *report.Result, err error) {
	if holder, held := backends.HolderIn(err); held {
		row.Lock = LockOf(holder)
	}
}

// LockOf is a lock as reports give it.
func LockOf(holder backends.LockInfo) *report.Lock {
	return &report.Lock{ID: holder.ID, Who: holder.Who, Operation: holder.Operation, Info: holder.Info, Since: holder.Created}
}
