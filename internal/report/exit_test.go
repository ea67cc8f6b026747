package report_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/report"
)

func TestExitCode(t *testing.T) {
	for name, c := range map[string]struct {
		reasons []fault.Reason
		touched bool
		want    int
	}{
		"done":                    {want: report.ExitDone},
		"locked":                  {reasons: []fault.Reason{fault.Locked}, touched: true, want: report.ExitWaiting},
		"every other wait":        {reasons: []fault.Reason{fault.Unmerged, fault.ManualEdit, fault.Readers, fault.OtherLocations, fault.Retained}, want: report.ExitWaiting},
		"misuse":                  {reasons: []fault.Reason{fault.Usage, fault.Config, fault.Unsupported, fault.NoKey}, want: report.ExitUsage},
		"misuse after a change":   {reasons: []fault.Reason{fault.Usage}, touched: true, want: report.ExitFailed},
		"misuse outranks a wait":  {reasons: []fault.Reason{fault.Locked, fault.Usage, fault.Locked}, want: report.ExitUsage},
		"a failure outranks both": {reasons: []fault.Reason{fault.Usage, fault.Damaged, fault.Locked}, want: report.ExitFailed},
		"interrupted":             {reasons: []fault.Reason{fault.Interrupted}, want: report.ExitFailed},
	} {
		r := report.New("test")
		for _, outcome := range []report.Outcome{report.Changed, report.Unchanged, report.WouldChange, report.Absent} {
			r.Results = append(r.Results, &report.Result{Outcome: outcome})
		}
		for _, reason := range c.reasons {
			r.Results = append(r.Results, report.ForError("test", fault.New(reason, "no")).Results...)
		}
		r.Touched = c.touched
		assert.Equal(t, c.want, r.ExitCode(), name)
		assert.Equal(t, c.want == report.ExitDone, r.Err() == nil, name)
	}
}
