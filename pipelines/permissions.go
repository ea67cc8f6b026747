package pipelines

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/internal/workers"
)

// permissionRows is the step of the rows that say what a real run would be denied.
const permissionRows = "permissions"

// checkPermissions ends a dry run, whose steps stop at their first failure and never try a write.
// It adds a row for each permission that the real run would lack, and none if all are there.
func checkPermissions(ctx context.Context, e *estate.Estate, records []*estate.Record) {
	workers.Each(records, e.Pool.Size(), func(_ int, record *estate.Record) {
		rows := record.Rows()
		if record.Stack.Store == nil || record.Stack.Config() == nil || !slices.ContainsFunc(rows, leadsToChange) {
			return
		}
		results := record.Stack.NewResults(permissionRows)
		for _, err := range missingPermissions(ctx, record.Stack, mayBeWritten(record.Stack, rows)) {
			reported := func(row *Result) bool { return row.Stopped() && strings.Contains(row.Message, err.Error()) }
			if !slices.ContainsFunc(rows, reported) && !slices.ContainsFunc(results.Rows, reported) {
				results.NewRow().Stop(err)
			}
		}
		if results.Stopped() {
			record.Steps = append(record.Steps, results)
		}
	})
}

// leadsToChange is also true of a row that has to wait, or that a permission has stopped.
func leadsToChange(row *Result) bool {
	return row.Outcome == report.Changed || row.Outcome == report.Waiting || row.Reason == fault.PermissionDenied
}

// mayBeWritten returns the states that the dry run wrote, or that it did not get to.
func mayBeWritten(s *estate.Stack, rows []*Result) []*state.Handle {
	stopped := slices.ContainsFunc(rows, (*Result).Stopped)
	return slices.DeleteFunc(slices.Clone(s.States), func(h *state.Handle) bool {
		absent := slices.ContainsFunc(rows, func(row *Result) bool { return row.Workspace == h.Name && row.Outcome == report.Absent })
		return !h.Written() && (absent || !stopped)
	})
}

func missingPermissions(ctx context.Context, s *estate.Stack, states []*state.Handle) (missing []error) {
	if s.Edited() && !s.Detached() {
		if err := disk.CheckWritable(s.Target.Dir); err != nil {
			missing = append(missing, fmt.Errorf("the run could not edit the configuration: %w", err))
		}
	}
	if len(states) == 0 {
		return missing
	}
	for _, h := range states {
		for _, method := range methodsOf(h) {
			if err := method.Prove(ctx); err != nil {
				missing = append(missing, err)
			}
		}
	}
	return slices.Concat(missing, s.Store.CheckPermissions(ctx, states), s.Store.CheckBackupPermissions(ctx))
}

// methodsOf returns what a state and its backup would be encrypted with. The steps report a key that is ill-formed.
func methodsOf(h *state.Handle) []*encryption.Method {
	method, _ := h.Keys.Primary()
	if h.Keys.Given().Key != nil {
		method, _ = h.Keys.GivenMethod()
	}
	backup, _ := h.Keys.BackupMethod()
	return slices.DeleteFunc([]*encryption.Method{method, backup}, (*encryption.Method).Plain)
}
