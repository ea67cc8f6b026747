// Package ci speaks to the CI system that runs tofuseal, in the forms that it shows to people.
package ci

import (
	"os"
	"strings"

	"github.com/tofuseal/tofuseal/internal/report"
)

// OnGitHub reports whether this is a job of GitHub Actions.
func OnGitHub() bool { return os.Getenv("GITHUB_ACTIONS") == "true" }

// RunURL returns the page of the job that runs this process, if there is one.
func RunURL() string {
	if run := os.Getenv("GITHUB_RUN_ID"); OnGitHub() && run != "" {
		return os.Getenv("GITHUB_SERVER_URL") + "/" + os.Getenv("GITHUB_REPOSITORY") + "/actions/runs/" + run
	}
	return os.Getenv("CI_JOB_URL")
}

// explanation is what happened and what to do next.
func explanation(result *report.Result) string {
	return report.Lines(strings.TrimSpace(result.Message + "\n" + result.Hint))
}
