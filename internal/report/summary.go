package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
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

const namesShown = 5

// Some lists the first few names, and counts the rest.
func Some(names []string) string {
	if len(names) <= namesShown+1 {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:namesShown], ", "), len(names)-namesShown)
}

// groups splits results by a key, in the order of first appearance.
func groups[K comparable](results []*Result, keyOf func(*Result) K) (grouped [][]*Result) {
	positions := map[K]int{}
	for _, result := range results {
		i, known := positions[keyOf(result)]
		if !known {
			i, positions[keyOf(result)], grouped = len(grouped), len(grouped), append(grouped, nil)
		}
		grouped[i] = append(grouped[i], result)
	}
	return grouped
}

func stackOf(result *Result) string { return result.Stack }

func (r *Report) byStack() [][]*Result {
	return slices.DeleteFunc(groups(r.Results, stackOf), func(results []*Result) bool { return results[0].Stack == "" })
}

// WriteProblems explains what failed, then what waits, each once for all the
// stacks and workspaces that share it. Several stacks also get a summary.
func (r *Report) WriteProblems(w io.Writer) {
	stopped := slices.DeleteFunc(slices.Clone(r.Results), func(result *Result) bool { return !result.Stopped() || result.Reason == fault.Findings })
	slices.SortStableFunc(stopped, func(a, b *Result) int { return cmp.Compare(a.Outcome, b.Outcome) })
	for _, advised := range groups(stopped, func(result *Result) string { return cmp.Or(result.Hint, result.Message) }) {
		fmt.Fprintln(w)
		for _, alike := range groups(advised, func(result *Result) string { return result.Message }) {
			fmt.Fprintf(w, "%s: %s\n", Line(subjectsOf(alike)), Lines(alike[0].Message))
		}
		if hint := advised[0].Hint; hint != "" {
			fmt.Fprintln(w, Lines(hint))
		}
	}
	if stacks := r.byStack(); len(stacks) > 1 && r.Audit == nil {
		fmt.Fprintf(w, "\n%s\n", Lines(r.summary(stacks)))
	}
}

func subjectsOf(results []*Result) string {
	var subjects []string
	for _, own := range groups(results, stackOf) {
		var workspaces []string
		for _, result := range own {
			if result.Workspace != "" && !slices.Contains(workspaces, result.Workspace) {
				workspaces = append(workspaces, result.Workspace)
			}
		}
		subject := cmp.Or(own[0].Stack, "tofuseal")
		if names := strings.Join(workspaces, ", "); names != "" {
			subject += " (" + names + ")"
		}
		subjects = append(subjects, subject)
	}
	return Some(subjects)
}

func (r *Report) summary(stacks [][]*Result) string {
	names := map[Outcome][]string{}
	var causes []*Result
	for _, results := range stacks {
		outcome := Overall(results)
		names[outcome] = append(names[outcome], results[0].Stack)
		if i := slices.IndexFunc(results, func(result *Result) bool { return result.Outcome == outcome }); results[i].Stopped() {
			causes = append(causes, results[i])
		}
	}
	text := fmt.Sprintf("All %d stacks are done.", len(stacks))
	if len(causes) > 0 {
		text = fmt.Sprintf("%d of %d stacks need attention.", len(causes), len(stacks))
	}
	slices.SortStableFunc(causes, func(a, b *Result) int { return cmp.Compare(a.Outcome, b.Outcome) })
	for _, alike := range groups(causes, func(result *Result) string { return string(result.Outcome) + string(result.Reason) }) {
		var stacks []string
		for _, result := range alike {
			stacks = append(stacks, Line(result.Stack))
		}
		text += fmt.Sprintf("\n  %d %s (%s): %s", len(alike), alike[0].Outcome, alike[0].Reason, Some(stacks))
	}
	for _, outcome := range ByUrgency[2:] {
		if count := len(names[outcome]); count > 0 {
			text += fmt.Sprintf("\n  %d %s", count, outcome)
		}
	}
	if next := r.next(names, causes); next != "" {
		text += "\nNext: " + next
	}
	return text
}

// next repeats no flag, since a flag may hold a secret.
func (r *Report) next(names map[Outcome][]string, causes []*Result) string {
	waitsFor := func(reasons ...fault.Reason) bool {
		return slices.ContainsFunc(causes, func(result *Result) bool { return slices.Contains(reasons, result.Reason) })
	}
	const again = "run the same command again."
	switch failed := names[Failed]; {
	case waitsFor(fault.Interrupted) && len(failed) > namesShown:
		return again
	case len(failed) > 0 && len(failed) <= namesShown && len(failed) == len(causes) && !r.Edited && r.Command != "unlock":
		words := []string{"tofuseal", r.Command}
		for _, name := range failed {
			words = append(words, asTarget(name))
		}
		return "fix what failed, then run `" + strings.Join(words, " ") + "` with the same flags."
	case len(failed) > 0 && r.Edited:
		return "fix what failed, commit and merge the edits (`git status`), then " + again
	case len(failed) > 0:
		return "fix what failed, then " + again
	case waitsFor(fault.ManualEdit, fault.Readers):
		return "make the edits above, commit and merge all edits together (`git status`), then " + again
	case waitsFor(fault.Unmerged):
		return "commit and merge the edits (`git status`), then " + again
	case len(causes) > 0:
		return "do as it says above, then " + again
	case r.Edited:
		return "commit the edits (`git status`)."
	case len(names[WouldChange]) > 0 && r.Command != "purge":
		return "run the same command without --dry-run."
	}
	return ""
}

// asTarget spells a stack's name so that it is one word, and no flag.
func asTarget(name string) string {
	if strings.HasPrefix(name, "-") {
		name = "./" + name
	}
	return hclargs.ShellWord(Line(name))
}
