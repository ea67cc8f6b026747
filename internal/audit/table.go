package audit

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
)

// plain spells out what a terminal or a CI log would act on.
func plain(text string) string {
	var shown strings.Builder
	shown.Grow(len(text))
	for _, r := range text {
		if strconv.IsGraphic(r) {
			shown.WriteRune(r)
		} else {
			shown.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return strings.ReplaceAll(shown.String(), "##[", `##\[`)
}

// section writes a table and a blank line, or nothing if there are no rows.
func section[T any](w io.Writer, heading string, rows []T, cells func(T) []string) error {
	if len(rows) == 0 {
		return nil
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, heading)
	for _, row := range rows {
		fmt.Fprintln(table, strings.Join(cells(row), "\t"))
	}
	fmt.Fprintln(table)
	return table.Flush()
}

// WriteSecrets writes the table of secrets alone.
func WriteSecrets(w io.Writer, secrets []Exposure) error {
	return section(w, "SECRET TO ROTATE\tSTATE\tADDRESS\tATTRIBUTE", secrets, func(s Exposure) []string {
		return []string{string(s.Evidence), plain(s.State), plain(s.Address), cmp.Or(plain(s.Attribute), "-")}
	})
}

// WriteTable writes the report for a terminal. No line starts with a user's
// text, which a CI runner could take for a command.
func (r Report) WriteTable(w io.Writer) error {
	err := errors.Join(
		section(w, "FINDING\tWHERE\tWHAT", r.Findings, func(f Finding) []string {
			return []string{string(f.Rule), plain(f.place()), f.details(plain)}
		}),
		WriteSecrets(w, r.Secrets),
		section(w, "NOT CHECKED\tWHERE\tWHY", r.NotChecked, func(gap Gap) []string {
			if gap.Failed {
				return []string{"failed", plain(gap.Location), plain(gap.Message)}
			}
			return []string{"out of reach", plain(gap.Location), plain(gap.Message)}
		}),
		section(w, "FOR\tWHAT TO DO", r.rules(), func(rule Explanation) []string { return []string{string(rule.Rule), rule.Remedy} }),
	)
	quoted := func(name string) string { return `"` + plain(name) + `"` }
	if err == nil {
		_, err = fmt.Fprintln(w, strings.Join(append(r.Covered.sentences(quoted), r.Summary()), "\n"))
	}
	return err
}
