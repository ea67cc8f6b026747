package ci_test

import (
	"encoding/json"
	"encoding/xml"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/internal/ci"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/report"
)

var (
	changed = &report.Result{Step: "backup", Stack: "app", Workspace: "default", Outcome: report.Changed, Lineage: "l", Serial: 8}
	waiting = &report.Result{Step: "backup", Stack: "app", Workspace: "default", Outcome: report.Waiting, Reason: fault.Locked, Message: "locked", Hint: "Wait."}
	odd     = &report.Result{
		Step: "re-encrypt", Stack: "a,b::c\n<img>", Outcome: report.Failed, Reason: fault.Damaged,
		Message: "100%\n\n::add-mask::x\n[link](y)\x00]]>",
	}
)

func read(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

func tell(t *testing.T, results ...*report.Result) (log, outputs, summary string) {
	env := site.Env{"GITHUB_OUTPUT": filepath.Join(t.TempDir(), "o"), "GITHUB_STEP_SUMMARY": filepath.Join(t.TempDir(), "s")}
	env.Apply(t)
	require.NoError(t, os.WriteFile(env["GITHUB_OUTPUT"], []byte("earlier=kept\n"), 0o600))
	var annotations strings.Builder
	require.NoError(t, ci.TellGitHub(&annotations, report.New("run encrypt", results...)))
	return annotations.String(), read(t, env["GITHUB_OUTPUT"]), read(t, env["GITHUB_STEP_SUMMARY"])
}

func TestGitHub(t *testing.T) {
	log, outputs, summary := tell(t, changed, waiting, odd)
	assert.Equal(t, "::error title=a%2Cb%3A%3Ac <img>%3A damaged::100%25%0A%0A::add-mask::x%0A[link](y) ]]>\n"+
		"::warning title=app (default)%3A locked::locked%0AWait.\n", log)
	assert.Equal(t, "earlier=kept\nfailed=1\nwaiting=1\nchanged=1\nwould-change=0\nunchanged=0\nmoved=0\nabsent=0\noutcome=failed\n", outputs)
	assert.Contains(t, summary, "tofuseal run encrypt: 1 failed, 1 waiting, 1 changed")
	assert.Contains(t, summary, "</th></tr>\n<tr><td>a,b::c<br>&lt;img&gt;</td>", "failures come first")
	assert.NotContains(t, strings.TrimSpace(summary), "\n\n", "a blank line would switch Markdown on")
}

func TestAFleetFitsGitHubsLimits(t *testing.T) {
	log, outputs, summary := tell(t, append(slices.Repeat([]*report.Result{changed}, 20_000), slices.Repeat([]*report.Result{waiting}, 11)...)...)
	assert.Equal(t, 10, strings.Count(log, "\n"))
	assert.Contains(t, outputs, "changed=20000\n")
	assert.Less(t, len(summary), 1<<20)
	assert.Equal(t, 11, strings.Count(summary, "<td>waiting</td>"))
	assert.Contains(t, summary, "more are in the log")
}

func TestDefuse(t *testing.T) {
	for text, want := range map[string]string{
		"::error::x\n":                   ": :error::x\n",
		"a\r \t\u00a0::stop-commands::x": "a\r \t\u00a0: :stop-commands::x",
		"app ###[set-output name=a]b":    "app ### [set-output name=a]b",
		"arn:aws:iam::1:role/[::1] #[a]": "arn:aws:iam::1:role/[::1] #[a]",
	} {
		var log strings.Builder
		defused := ci.Defuse(&log)
		for _, c := range []byte(text) {
			_, err := defused.Write([]byte{c})
			require.NoError(t, err)
		}
		assert.Equal(t, want, log.String())
	}
}

func TestDefusedJSONKeepsItsValues(t *testing.T) {
	var log strings.Builder
	document := `{"stack": "##[error]x"}`
	_, err := io.WriteString(ci.DefuseJSON(&log), document)
	require.NoError(t, err)
	assert.True(t, json.Valid([]byte(log.String())))
	assert.JSONEq(t, document, log.String())
	assert.NotContains(t, log.String(), "##[")
}

func TestJUnit(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "junit.xml")
	require.NoError(t, ci.WriteJUnit(path, report.New("run encrypt", changed, waiting, odd)))
	type testCase struct {
		Class   string `xml:"classname,attr"`
		Name    string `xml:"name,attr"`
		Failure string `xml:"failure"`
		Skipped string `xml:"skipped"`
	}
	var suite struct {
		Failures int        `xml:"failures,attr"`
		Cases    []testCase `xml:"testcase"`
	}
	require.NoError(t, xml.Unmarshal([]byte(read(t, path)), &suite))
	assert.Equal(t, 1, suite.Failures)
	assert.Equal(t, []testCase{
		{Class: "app (default)", Name: "backup"},
		{Class: "app (default)", Name: "backup 2", Skipped: "locked\nWait."},
		{Class: "a,b::c <img>", Name: "re-encrypt", Failure: "100%\n\n::add-mask::x\n[link](y) ]]>"},
	}, suite.Cases)
}

func TestRunURL(t *testing.T) {
	site.Env{"GITHUB_ACTIONS": "", "CI_JOB_URL": ""}.Apply(t)
	assert.Empty(t, ci.RunURL())
	t.Setenv("CI_JOB_URL", "https://gitlab.example/g/p/-/jobs/7")
	assert.Equal(t, "https://gitlab.example/g/p/-/jobs/7", ci.RunURL())
	site.Env{"GITHUB_ACTIONS": "true", "GITHUB_SERVER_URL": "https://github.example", "GITHUB_REPOSITORY": "o/r", "GITHUB_RUN_ID": "9"}.Apply(t)
	assert.Equal(t, "https://github.example/o/r/actions/runs/9", ci.RunURL())
}
