package report

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/tofuseal/tofuseal/internal/audit"
	"github.com/tofuseal/tofuseal/internal/colour"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fold"
)

// A brief table with more rows than this is folded. An inventory's rows are what was asked for, so it may be longer.
const (
	rowsShown          = 12
	inventoryRowsShown = 30
)

type column struct {
	title string
	cell  func(*Result) string
	// optional columns are left out where no row has anything in them.
	optional bool
	// colour is nil for a column that has none.
	colour func(*Result) colour.Colour
}

func (c column) isEmptyIn(results []*Result) bool {
	return c.optional && !slices.ContainsFunc(results, func(result *Result) bool { return c.cell(result) != "" })
}

var (
	stackColumn       = column{title: "STACK", cell: func(r *Result) string { return r.Stack }}
	environmentColumn = column{title: "ENVIRONMENT", cell: func(r *Result) string { return r.Environment }, optional: true}
	workspaceColumn   = column{title: "WORKSPACE", cell: func(r *Result) string { return r.Workspace }}
	serialColumn      = column{title: "SERIAL", cell: (*Result).serialText}
	keyColumn         = column{title: "KEY", cell: func(r *Result) string { return r.keyText(shortVersion) }}
	writtenColumn     = column{title: "WRITTEN", cell: (*Result).writtenText, optional: true}
	resourcesColumn   = column{title: "RESOURCES", cell: (*Result).resourcesText, optional: true}
	detailColumn      = column{title: "DETAIL", cell: (*Result).detail}

	stepColumns = []column{
		stackColumn, environmentColumn, workspaceColumn,
		{title: "BACKUP OF", cell: func(r *Result) string { return r.BackupOf }, optional: true},
		{title: "STEP", cell: func(r *Result) string { return r.Step }},
		{title: "OUTCOME", cell: func(r *Result) string { return string(r.Outcome) }, colour: func(r *Result) colour.Colour { return r.Outcome.colour() }},
		serialColumn, keyColumn, writtenColumn, resourcesColumn, detailColumn,
	}
	inventoryColumns = []column{
		stackColumn, environmentColumn, workspaceColumn,
		{title: "LOCATION", cell: (*Result).locationText, optional: true},
		{title: "STAGE", cell: (*Result).stageText, colour: func(r *Result) colour.Colour { return r.Stage.colour() }},
		{title: "KEY", cell: func(r *Result) string { return r.keyNames(shortVersion) }, optional: true},
		serialColumn, writtenColumn, resourcesColumn,
		{title: "LOCK", cell: func(r *Result) string { return string(r.LockStatus) }},
		{title: "DETAIL", cell: (*Result).detail, optional: true},
	}
)

// WriteTable prints a row for each result, or for several that are alike. Problems are explained by WriteProblems.
func (r *Report) WriteTable(w io.Writer) error {
	if len(r.byStack()) == 0 {
		return nil
	}
	columns, limit := stepColumns, rowsShown
	if r.isInventory() {
		columns, limit = inventoryColumns, inventoryRowsShown
	}
	results := r.tableRows()
	columns = slices.DeleteFunc(slices.Clone(columns), func(c column) bool { return c.isEmptyIn(results) })
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	r.writeRow(table, columns, nil)
	rows := r.folded(results, limit)
	for _, alike := range rows {
		r.writeRow(table, columns, alike)
	}
	if len(rows) < len(results) {
		fmt.Fprintf(table, "Rows that are alike are folded. --verbose shows all %d.\n", len(results))
	}
	for _, result := range results {
		if result.Difference != nil && !result.Stopped() {
			result.Difference.write(table, r.View)
		}
	}
	if len(r.Secrets) > 0 {
		fmt.Fprintln(table)
	}
	return errors.Join(table.Flush(), audit.WriteSecrets(w, r.Secrets))
}

// writeRow writes the titles if there are no results.
func (r *Report) writeRow(table io.Writer, columns []column, alike []*Result) {
	cells := make([]string, len(columns))
	for i, c := range columns {
		switch values := fold.Distinct(alike, c.cell); {
		case len(values) == 0:
			cells[i] = c.title
		case len(values) == 1:
			cells[i] = cmp.Or(Line(values[0]), "-")
		case i == 0:
			cells[i] = fmt.Sprintf("%s and %d more", Line(values[0]), len(values)-1)
		case i == len(columns)-1:
			cells[i] = Line(values[0]) + ", and so on"
		default:
			cells[i] = "various"
		}
		if c.colour != nil && alike == nil {
			cells[i] = r.View.Table.Paint(colour.Plain, cells[i])
		} else if c.colour != nil {
			cells[i] = r.View.Table.Paint(c.colour(alike[0]), cells[i])
		}
	}
	fmt.Fprintln(table, strings.Join(cells, "\t"))
}

// folded groups the rows that say the same of several stacks. A failure, a lock and a choice for restore each keep their row.
func (r *Report) folded(results []*Result, limit int) (rows [][]*Result) {
	type likeness struct {
		only               *Result
		facts, detail, key string
	}
	folds := r.View.Brief && len(results) > limit && len(r.byStack()) > 1 && r.Command != "restore"
	// A key for each stack is no reason to list them all.
	for _, byKey := range []bool{true, false} {
		rows = fold.Groups(results, func(result *Result) likeness {
			if !folds || result.Outcome == Failed || result.Lock != nil {
				return likeness{only: result}
			}
			l := likeness{facts: fmt.Sprintln(result.Step, result.Outcome, result.Reason, result.Stage, result.LockStatus, result.Encrypted)}
			if l.detail = result.pattern(result.detail()); byKey {
				l.key = result.pattern(result.keyText(shortVersion))
			}
			return l
		})
		if len(rows) <= limit {
			break
		}
	}
	return rows
}

// tableRows gives a brief chain over several stacks one row for each state: the
// step that stopped it, or else the outcome of them all and the names of those that changed something.
func (r *Report) tableRows() (rows []*Result) {
	if !strings.HasPrefix(r.Command, "run ") {
		return r.Results
	}
	if !r.View.Brief || len(r.byStack()) < 2 {
		// Only some steps learn the real key, and one key must not look like two.
		for _, result := range r.Results {
			rows = append(rows, new(*result))
			rows[len(rows)-1].KeyIDs = nil
		}
		return rows
	}
	for _, steps := range fold.Groups(r.Results, func(result *Result) [3]string { return [3]string{result.Stack, result.Environment, result.Workspace} }) {
		row := *steps[len(steps)-1]
		if !row.Stopped() {
			row.Step, row.Outcome, row.Message = r.Command, Overall(steps), ""
			for _, step := range steps {
				if step.Outcome == Changed || step.Outcome == WouldChange {
					row.Note(step.Step)
				}
			}
		}
		rows = append(rows, &row)
	}
	return rows
}

func (r *Result) detail() string {
	switch {
	case !r.Stopped():
		return r.Message
	case r.LockStatus == LockHeld && r.Lock != nil:
		return fmt.Sprintf("%s; locked by %s (lock %s)", r.Reason, cmp.Or(r.Lock.Who, "an unknown holder"), r.Lock.ID)
	}
	return string(r.Reason)
}

func (r *Result) isDescribed() bool { return r.Lineage != "" || r.Encrypted }

func (r *Result) serialText() string {
	if !r.isDescribed() {
		return ""
	}
	return strconv.FormatUint(r.Serial, 10)
}

func (r *Result) writtenText() string {
	if r.Written.IsZero() {
		return ""
	}
	return r.Written.UTC().Format(time.RFC3339)
}

func (r *Result) resourcesText() string {
	if r.Resources == nil {
		return ""
	}
	return strconv.Itoa(*r.Resources)
}

func (r *Result) locationText() string {
	if shown := disk.Display(r.Location); r.Location != "" && shown != r.Stack {
		return shown
	}
	return ""
}

// Eight characters of a version tell two apart.
const (
	shortVersion = "%s@%.8s"
	wholeVersion = "%s@%s"
)

func (r *Result) keyText(withVersion string) string {
	if r.isDescribed() && !r.Encrypted {
		return "plaintext"
	}
	return r.keyNames(withVersion)
}

// keyNames has the real keys where they are known, and else the names of their metadata.
func (r *Result) keyNames(withVersion string) string {
	if !r.Encrypted {
		return ""
	}
	var names []string
	for _, key := range r.Keys {
		name := cmp.Or(r.KeyIDs[key], strings.TrimPrefix(key, "key_provider."))
		if version := r.KeyVersions[key]; version != "" {
			name = fmt.Sprintf(withVersion, name, version)
		}
		names = append(names, name)
	}
	return cmp.Or(strings.Join(names, ","), "encrypted")
}

// WriteGraph writes who reads whom, as Mermaid.
func (r *Report) WriteGraph(w io.Writer) error {
	_, err := io.WriteString(w, r.Graph)
	return err
}
