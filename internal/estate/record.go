package estate

import (
	"slices"

	"github.com/tofuseal/tofuseal/internal/report"
)

// Record is a stack with what each step has reported for it so far.
type Record struct {
	Stack *Stack
	Steps []*Results
}

// Rows returns the rows of all steps, in order.
func (r *Record) Rows() (rows []*report.Result) {
	for _, step := range r.Steps {
		rows = append(rows, step.Rows...)
	}
	return rows
}

// Outcome sums up the steps.
func (r *Record) Outcome() report.Outcome { return report.Overall(r.Rows()) }

// Stopped reports whether any step failed or waits.
func (r *Record) Stopped() bool { return slices.ContainsFunc(r.Steps, (*Results).Stopped) }

// Passed returns a step's results, or nil if it did not run to its end.
func (r *Record) Passed(step string) *Results {
	for _, results := range r.Steps {
		if results.Step == step && !results.Stopped() && !results.Halted {
			return results
		}
	}
	return nil
}
