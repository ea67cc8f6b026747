package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/colour"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/fold"
)

// ByUrgency has what needs attention first.
var ByUrgency = []Outcome{Failed, Waiting, Changed, WouldChange, Unchanged, Moved, Absent}

// Overall is the most urgent outcome among results.
func Overall(results []*Result) Outcome {
	rank := len(ByUrgency) - 1
	for _, result := range results {
		rank = min(rank, max(slices.Index(ByUrgency, result.Outcome), 0))
	}
	return ByUrgency[rank]
}

// byStack has a group for each environment of each stack.
func (r *Report) byStack() [][]*Result {
	return slices.DeleteFunc(fold.Groups(r.Results, (*Result).Label), func(results []*Result) bool { return results[0].Stack == "" })
}

// WriteProblems closes a run. It explains what failed, then what waits, each once for all the stacks and
// workspaces that share it. Then come the warnings and, for several stacks or an inventory, a summary.
// A run on one stack has no summary, but says that its edits have to be committed.
func (r *Report) WriteProblems(w io.Writer) {
	stopped := slices.DeleteFunc(slices.Clone(r.Results), func(result *Result) bool { return !result.Stopped() || result.Reason == fault.Findings })
	slices.SortStableFunc(stopped, byOutcome)
	r.eachVariant(w, stopped, func(result *Result) string { return cmp.Or(result.Hint, result.Message) }, func(advised []*Result) {
		fmt.Fprintln(w)
		r.eachVariant(w, advised, func(result *Result) string { return result.Message }, func(same []*Result) {
			fmt.Fprintf(w, "%s: %s\n", r.View.Messages.Paint(same[0].Outcome.colour(), r.subjectsOf(same)), Lines(same[0].Message))
		})
		if hint := advised[0].Hint; hint != "" {
			fmt.Fprintln(w, Lines(r.completeIn(hint, advised)))
		}
	})
	for i, warning := range r.Warnings {
		if i == 0 {
			fmt.Fprintln(w)
		}
		fmt.Fprintln(w, r.View.Messages.Paint(colour.Yellow, "Warning:"), Lines(r.completeWarning(warning)))
	}
	if stacks := r.byStack(); (len(stacks) > 1 || r.isInventory()) && r.Audit == nil {
		r.writeSummary(w, stacks)
	} else if r.Edited && r.ExitCode() == ExitDone {
		fmt.Fprintln(w, "\nNext: "+Line(r.next(nil)))
	}
}

func byOutcome(a, b *Result) int { return cmp.Compare(a.Outcome, b.Outcome) }

// eachVariant calls write for the results that have each text. A brief report
// gets one example of many texts that differ only in their stack's names.
func (r *Report) eachVariant(w io.Writer, results []*Result, textOf func(*Result) string, write func([]*Result)) {
	for _, alike := range fold.Groups(fold.Groups(results, textOf), func(same []*Result) string { return same[0].pattern(textOf(same[0])) }) {
		if r.View.Brief && len(alike) > namesTyped {
			write(alike[0])
			fmt.Fprintf(w, "%s%s.\n", fold.Likewise, r.subjectsOf(slices.Concat(alike[1:]...)))
			continue
		}
		for _, same := range alike {
			write(same)
		}
	}
}

func (r *Report) subjectsOf(results []*Result) string {
	var subjects []string
	for _, own := range fold.Groups(results, (*Result).Label) {
		workspaces := fold.Distinct(own, func(result *Result) string { return result.Workspace })
		workspaces = slices.DeleteFunc(workspaces, func(name string) bool { return name == "" })
		subjects = append(subjects, own[0].subject(strings.Join(workspaces, ", ")))
	}
	return r.list(subjects)
}

func (r *Report) list(names []string) string {
	if r.View.Brief {
		return Some(names)
	}
	return strings.Join(names, ", ")
}

func (r *Report) writeSummary(w io.Writer, stacks [][]*Result) {
	counts := map[Outcome]int{}
	var causes []*Result
	for _, results := range stacks {
		outcome := Overall(results)
		counts[outcome]++
		if i := slices.IndexFunc(results, func(result *Result) bool { return result.Outcome == outcome }); results[i].Stopped() {
			causes = append(causes, results[i])
		}
	}
	slices.SortStableFunc(causes, byOutcome)
	paint := func(outcome Outcome) string { return r.View.Messages.Paint(outcome.colour(), string(outcome)) }
	fmt.Fprintf(w, "\n%s\n", r.headline(len(stacks), len(causes), counts[WouldChange]))
	for _, alike := range fold.Groups(causes, func(result *Result) string { return string(result.Outcome) + string(result.Reason) }) {
		fmt.Fprintf(w, "  %d %s (%s): %s\n", len(alike), paint(alike[0].Outcome), Line(string(alike[0].Reason)), r.list(fold.Distinct(alike, (*Result).Label)))
	}
	for _, outcome := range ByUrgency[2:] {
		if count := counts[outcome]; count > 0 && count < len(stacks) && !r.isInventory() {
			fmt.Fprintf(w, "  %d %s\n", count, paint(outcome))
		}
	}
	// An inventory of one stack has just said what is wrong with it.
	if next := r.next(causes); next != "" && (len(stacks) > 1 || len(causes) == 0) {
		fmt.Fprintln(w, "Next: "+Line(next))
	}
}

func (r *Report) headline(total, stopped, wouldChange int) string {
	noun := "stacks"
	switch {
	case slices.ContainsFunc(r.Results, func(result *Result) bool { return result.BackupOf != "" }):
		noun = "backups"
	case slices.ContainsFunc(r.Results, func(result *Result) bool { return result.Environment != "" }):
		noun = "stacks and environments"
	}
	switch {
	case r.isInventory():
		return r.Counts()
	case stopped > 0:
		return fmt.Sprintf("%d of %d %s need attention.", stopped, total, noun)
	case wouldChange > 0:
		return fmt.Sprintf("%d of %d %s would change.", wouldChange, total, noun)
	case r.Err() != nil:
		return fmt.Sprintf("The %d %s are in order, but the run is not done.", total, noun)
	case noun == "backups":
		return fmt.Sprintf("All %d backups open.", total)
	}
	return fmt.Sprintf("All %d %s are done.", total, noun)
}
