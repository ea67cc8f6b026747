package report_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tofuseal/tofuseal/internal/report"
)

func TestARunOnOneStackSaysToCommitItsEdits(t *testing.T) {
	closing := func(command string, edited bool, outcome report.Outcome) string {
		r := report.New(command, &report.Result{Stack: ".", Workspace: "default", Outcome: outcome})
		r.Edited = edited
		var out strings.Builder
		r.WriteProblems(&out)
		return out.String()
	}
	assert.Equal(t, "\nNext: commit the edits (`git status`).\n", closing("run encrypt", true, report.Changed))
	assert.Contains(t, closing("run migrate", true, report.Changed), "Next: commit and merge the edits (`git status`) at once")
	assert.Empty(t, closing("run rotate", false, report.Changed))
	assert.NotContains(t, closing("run encrypt", true, report.Waiting), "Next:")
}
