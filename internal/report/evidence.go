package report

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/tofuseal/tofuseal/internal/audit"
	"github.com/tofuseal/tofuseal/internal/fault"
)

// Evidence is what an inventory that is filed says about itself.
type Evidence struct {
	Date time.Time
	// Commit is empty outside git.
	Commit, Version string
	// Targets are those of the command line, with no credentials.
	Targets []string
	// Gaps are what the results do not show was left out.
	Gaps  []Gap
	Graph string
}

// Gap is something that an inventory does not cover.
type Gap struct{ What, Why string }

// neverCovered is true of every inventory.
const neverCovered = "States that the targets do not lead to, and readers in other repositories. " +
	"Old versions, backups, saved plans and git's history, which tofuseal audit searches."

// gaps returns why a result says less than the others.
func (r *Result) gaps() (why []string) {
	switch {
	case r.Stopped():
		why = append(why, r.Message)
	case r.Encrypted && r.Stage != StageMoved && r.Resources == nil:
		why = append(why, fmt.Sprintf("it was not opened (%s), so its real key and its resources are unknown", cmp.Or(r.Reason, fault.Other)))
	}
	if r.LockStatus == LockUnknown {
		why = append(why, "its lock was not checked")
	}
	return why
}

func (r *Result) lockText() string {
	if r.Lock == nil {
		return string(r.LockStatus)
	}
	return fmt.Sprintf("held by %s (%s)", cmp.Or(r.Lock.Who, "an unknown holder"), r.Lock.ID)
}

// evidenceColumns are fixed, so that this month's file can be compared with the last.
var evidenceColumns = []column{
	{title: "stack", cell: stackColumn.cell},
	{title: "environment", cell: environmentColumn.cell, optional: true},
	{title: "workspace", cell: workspaceColumn.cell},
	{title: "location", cell: func(r *Result) string { return cmp.Or(r.locationText(), r.Location) }},
	{title: "stage", cell: (*Result).stageText},
	{title: "key", cell: func(r *Result) string { return r.keyNames(wholeVersion) }},
	{title: "serial", cell: (*Result).serialText},
	{title: "written", cell: (*Result).writtenText},
	{title: "resources", cell: (*Result).resourcesText},
	{title: "lock", cell: (*Result).lockText},
	{title: "detail", cell: func(r *Result) string { return r.Message }},
}

// WriteCSV writes one table. Every row has the date, the commit and the version, and the rows with no stack are the gaps.
func (r *Report) WriteCSV(w io.Writer) error {
	e, out := r.Evidence, csv.NewWriter(w)
	write := func(cell func(column) string, rest ...string) {
		var cells []string
		for _, c := range evidenceColumns {
			cells = append(cells, cell(c))
		}
		cells = append(cells, rest...)
		for i := range cells {
			cells[i] = asSpreadsheetText(cells[i])
		}
		_ = out.Write(cells) // Error has it.
	}
	write(func(c column) string { return c.title }, "not_covered", "date", "commit", "tofuseal_version")
	date := e.Date.UTC().Format(time.RFC3339)
	for _, result := range r.Results {
		write(func(c column) string { return c.cell(result) }, strings.Join(result.gaps(), "; "), date, e.Commit, e.Version)
	}
	for _, gap := range e.Gaps {
		write(func(column) string { return "" }, gap.What+": "+gap.Why, date, e.Commit, e.Version)
	}
	write(func(column) string { return "" }, neverCovered, date, e.Commit, e.Version)
	out.Flush()
	return out.Error()
}

// asSpreadsheetText keeps a cell from being run as a formula, also where a spreadsheet splits cells at semicolons.
func asSpreadsheetText(text string) string {
	parts := strings.Split(Line(text), ";")
	for i, part := range parts {
		if first := []rune(strings.TrimLeft(part, ` "`)); len(first) > 0 && strings.ContainsRune("=+-@＝＋－＠", first[0]) {
			parts[i] = "'" + part
		}
	}
	return strings.Join(parts, ";")
}

// WriteMarkdown writes the inventory as a page to file.
func (r *Report) WriteMarkdown(w io.Writer) error {
	e, out := r.Evidence, bufio.NewWriter(w)
	commit := "none, since this is no git work tree"
	if e.Commit != "" {
		commit = audit.Code(e.Commit)
	}
	var targets []string
	for _, target := range e.Targets {
		targets = append(targets, audit.Code(target))
	}
	if len(targets) == 0 {
		targets = []string{audit.Code(".")}
	}
	fmt.Fprintf(out, "## tofuseal status\n\n%s\n\n- Date: %s\n- Commit: %s\n- Version: %s\n- Covered: the live states of %s\n\n",
		r.Counts(), e.Date.UTC().Format(time.RFC3339), commit, audit.Code(e.Version), strings.Join(targets, ", "))
	r.writeMarkdownTable(out)
	fmt.Fprint(out, "\n### Not covered\n\n")
	for _, result := range r.Results {
		for _, why := range result.gaps() {
			fmt.Fprintf(out, "- %s: %s\n", audit.Code(result.Subject()), audit.Code(Line(why)))
		}
	}
	for _, gap := range e.Gaps {
		fmt.Fprintf(out, "- %s: %s\n", audit.Code(gap.What), audit.Code(Line(gap.Why)))
	}
	fmt.Fprintf(out, "- %s\n", neverCovered)
	fmt.Fprintf(out, "\n### Readers\n\nAn arrow leads from a stack to the state that it reads.\n\n```mermaid\n%s```\n", e.Graph)
	return out.Flush()
}

func (r *Report) writeMarkdownTable(out io.Writer) {
	columns := slices.DeleteFunc(slices.Clone(evidenceColumns), func(c column) bool { return c.isEmptyIn(r.Results) })
	row := func(cell func(column) string) {
		for _, c := range columns {
			fmt.Fprintf(out, "| %s ", cell(c))
		}
		fmt.Fprintln(out, "|")
	}
	row(func(c column) string { return strings.ToUpper(c.title[:1]) + c.title[1:] })
	row(func(column) string { return "---" })
	for _, result := range r.Results {
		row(func(c column) string { return asTableCell(c.cell(result)) })
	}
}

// asTableCell makes code spans. A "|" ends a cell even inside one, and renderers differ on escaping it there, so it stands between two.
func asTableCell(text string) string {
	parts := strings.Split(Line(text), "|")
	for i, part := range parts {
		if part != "" {
			parts[i] = audit.Code(part)
		}
	}
	return strings.Join(parts, "&#124;")
}
