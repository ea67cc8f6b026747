package report_test

import (
	"encoding/csv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/internal/report"
)

func TestUsersTextStaysTextInEvidence(t *testing.T) {
	r := report.New("status", &report.Result{
		Stack: "=1+1", Environment: "a;@b", Workspace: "x|`y`\n<b>", Location: "s3://b/k", Stage: report.StagePlaintext, Outcome: report.Unchanged,
	})
	r.Evidence = &report.Evidence{Gaps: []report.Gap{{What: "-2", Why: "[a](b)"}}}
	var sheet, page strings.Builder
	require.NoError(t, r.WriteCSV(&sheet))
	rows, err := csv.NewReader(strings.NewReader(sheet.String())).ReadAll()
	require.NoError(t, err)
	assert.Equal(t, []string{"'=1+1", "a;'@b", "x|`y` <b>"}, rows[1][:3])
	assert.Contains(t, rows[2], "'-2: [a](b)")

	require.NoError(t, r.WriteMarkdown(&page))
	assert.Contains(t, page.String(), "| `=1+1` | `a;@b` | `x`&#124;`` `y` <b> `` |")
	assert.Contains(t, page.String(), "- `-2`: `[a](b)`\n")
}

func TestColourKeepsColumnsAligned(t *testing.T) {
	r := report.New("backup", &report.Result{Stack: "a", Outcome: report.Failed}, &report.Result{Stack: "b", Outcome: report.Unchanged})
	var plain, painted strings.Builder
	require.NoError(t, r.WriteTable(&plain))
	r.Show(report.View{Table: true})
	require.NoError(t, r.WriteTable(&painted))
	assert.Contains(t, painted.String(), "\x1b[31mfailed")
	assert.Equal(t, plain.String(), strings.NewReplacer("\x1b[31m", "", "\x1b[39m", "").Replace(painted.String()))
}

func TestEnvironmentsOfOneDirectoryAreToldApart(t *testing.T) {
	r := report.New("run encrypt",
		&report.Result{Stack: "app", Environment: "dev", Workspace: "default", Outcome: report.Changed},
		&report.Result{Stack: "app", Environment: "prod", Workspace: "default", Outcome: report.Failed, Reason: "damaged", Message: "cut short"})
	r.Show(report.View{Brief: true})
	var out strings.Builder
	require.NoError(t, r.WriteTable(&out))
	r.WriteProblems(&out)
	assert.Regexp(t, `(?s)ENVIRONMENT.*\napp +dev .*\napp +prod .*app \(prod: default\): cut short.*1 of 2 .*\(damaged\): app \(prod\)\n`, out.String())
}
