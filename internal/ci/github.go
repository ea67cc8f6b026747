package ci

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"html"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/tofuseal/tofuseal/internal/report"
)

const (
	// GitHub shows ten annotations of each level for a step.
	maxAnnotations = 10
	// GitHub drops a summary of more than 1 MiB, which a step's commands share.
	maxSummaryBytes = 256 << 10
)

// TellGitHub writes annotations to log, and appends the job summary and the step's outputs to their files.
func TellGitHub(log io.Writer, r *report.Report) error {
	byOutcome := map[report.Outcome][]*report.Result{}
	for _, result := range r.Results {
		byOutcome[result.Outcome] = append(byOutcome[result.Outcome], result)
	}
	annotate(log, r, "error", byOutcome[report.Failed])
	annotate(log, r, "warning", byOutcome[report.Waiting])
	return errors.Join(
		appendTo(os.Getenv("GITHUB_OUTPUT"), outputs(r, byOutcome)),
		appendTo(os.Getenv("GITHUB_STEP_SUMMARY"), append(summary(r, byOutcome), leftovers(r)...)))
}

var (
	escapeMessage  = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	escapeProperty = strings.NewReplacer("%", "%25", ":", "%3A", ",", "%2C")
)

func annotate(log io.Writer, r *report.Report, level string, results []*report.Result) {
	for _, result := range results[:min(len(results), maxAnnotations)] {
		advised := *result
		advised.Hint = r.Advice(result)
		title := result.Subject() + ": " + string(result.Reason)
		fmt.Fprintf(log, "::%s title=%s::%s\n", level, escapeProperty.Replace(title), escapeMessage.Replace(explanation(&advised)))
	}
}

// outputs holds only words and numbers of ours, so that a workflow can use them anywhere.
func outputs(r *report.Report, byOutcome map[report.Outcome][]*report.Result) []byte {
	var lines []byte
	for _, outcome := range report.ByUrgency {
		lines = fmt.Appendf(lines, "%s=%d\n", outcome, len(byOutcome[outcome]))
	}
	return fmt.Appendf(lines, "outcome=%s\n", report.Overall(r.Results))
}

// summary is one block of HTML with no blank line, inside which Markdown has no meaning.
func summary(r *report.Report, byOutcome map[report.Outcome][]*report.Result) []byte {
	var counts []string
	var results []*report.Result
	for _, outcome := range report.ByUrgency {
		if some := byOutcome[outcome]; len(some) > 0 {
			counts, results = append(counts, fmt.Sprintf("%d %s", len(some), outcome)), append(results, some...)
		}
	}
	var page bytes.Buffer
	fmt.Fprintf(&page, "<h3>tofuseal %s: %s</h3>\n<table>\n", asHTML(r.Command), cmp.Or(strings.Join(counts, ", "), "nothing to report"))
	writeRow(&page, "th", "Stack", "Workspace", "Step", "Outcome", "Serial", "Keys", "Detail")
	for i, result := range results {
		if page.Len() > maxSummaryBytes {
			fmt.Fprintf(&page, "<tr><td colspan=\"7\">%d more are in the log.</td></tr>\n", len(results)-i)
			break
		}
		serial := ""
		if result.Lineage != "" {
			serial = strconv.FormatUint(result.Serial, 10)
		}
		stack, outcome := result.Stack, string(result.Outcome)
		if result.Environment != "" {
			stack = result.Label()
		}
		if result.Stage != "" {
			outcome += "\n" + string(result.Stage)
		}
		writeRow(&page, "td", stack, result.Workspace, result.Step, outcome, serial, strings.Join(result.Keys, "\n"), explanation(result))
	}
	page.WriteString("</table>\n\n")
	for _, warning := range r.Warnings[:min(len(r.Warnings), maxAnnotations)] {
		fmt.Fprintf(&page, "<p>Warning: %s</p>\n\n", asHTML(warning))
	}
	return page.Bytes()
}

// leftovers is what the run found out about plaintext copies.
func leftovers(r *report.Report) []byte {
	var page bytes.Buffer
	if r.Audit != nil && (r.Audit.WriteMarkdown(&page) != nil || page.Len() > maxSummaryBytes) {
		return []byte("The findings are too many for this page, and are in the log.\n\n")
	}
	if r.Remaining != nil {
		fmt.Fprintf(&page, "<p>%s</p>\n\n", asHTML(r.Remaining.String()))
	}
	return page.Bytes()
}

func writeRow(page *bytes.Buffer, tag string, cells ...string) {
	page.WriteString("<tr>")
	for _, cell := range cells {
		fmt.Fprintf(page, "<%s>%s</%[1]s>", tag, asHTML(cell))
	}
	page.WriteString("</tr>\n")
}

func asHTML(text string) string {
	return strings.ReplaceAll(html.EscapeString(report.Lines(text)), "\n", "<br>")
}

func appendTo(path string, content []byte) error {
	if path == "" {
		return nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}
