package report

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/commandline"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/fold"
)

// namesTyped is how many stacks a repeated command names. With more, it runs on all again.
const namesTyped = 5

// next says what to do after a run. causes has the first result that stopped each stack.
func (r *Report) next(causes []*Result) string {
	has := func(outcome Outcome) bool {
		return slices.ContainsFunc(r.Results, func(result *Result) bool { return result.Outcome == outcome })
	}
	waitsFor := func(reasons ...fault.Reason) bool {
		return slices.ContainsFunc(causes, func(result *Result) bool { return slices.Contains(reasons, result.Reason) })
	}
	again := r.again(nil) + "."
	onlyFailures := !slices.ContainsFunc(causes, func(result *Result) bool { return result.Outcome != Failed })
	switch {
	case r.Command == "retire" && len(causes) == 0:
		return "" // Its verdict has said that.
	case waitsFor(fault.Interrupted) && has(Failed) && len(causes) > namesTyped:
		return again
	case has(Failed) && onlyFailures && len(causes) <= namesTyped && !r.Edited && r.Command != "unlock" && r.Command != "retire":
		return "fix what failed, then " + r.again(causes) + "."
	case has(Failed) && r.Edited:
		return "fix what failed, commit and merge the edits (`git status`), then " + again
	case has(Failed):
		return "fix what failed, then " + again
	case r.DryRun && (has(WouldChange) || waitsFor(fault.Unmerged)):
		return r.again(nil, "dry-run") + "."
	case waitsFor(fault.ManualEdit, fault.Readers):
		return "make the edits above, commit and merge all edits together (`git status`), then " + again
	case waitsFor(fault.Unmerged):
		return "commit and merge the edits (`git status`), then " + again
	case len(causes) > 0:
		return "do as it says above, then " + again
	case r.Edited && strings.HasSuffix(r.Command, "migrate"):
		return "commit and merge the edits (`git status`) at once, so that other checkouts follow the move."
	case r.Edited:
		return "commit the edits (`git status`)."
	case r.isInventory():
		return r.nextInInventory()
	}
	return ""
}

// again says to repeat the command for some results, or for all if there are none.
func (r *Report) again(results []*Result, without ...string) string {
	switch typed := r.View.Typed; {
	case typed != nil && !slices.ContainsFunc(without, typed.Lacks):
		return "run `" + typed.Again(r.scopeOf(results), without...) + "`"
	case len(without) > 0:
		return "run the same command without --" + without[0]
	}
	return "run the same command again"
}

// scopeOf names no more than it takes to reach those results.
func (r *Report) scopeOf(results []*Result) (scope commandline.Scope) {
	stackOf := func(result *Result) string { return result.Stack }
	stacks := fold.Distinct(results, stackOf)
	if len(stacks) == 0 || slices.Contains(stacks, "") {
		return scope
	}
	others := slices.DeleteFunc(slices.Clone(r.Results), func(result *Result) bool { return result.Stack == "" })
	if len(stacks) < len(fold.Distinct(others, stackOf)) {
		scope.Stacks = stacks
	}
	environmentOf := func(result *Result) string { return result.Environment }
	environments := fold.Distinct(results, environmentOf)
	if !slices.Contains(environments, "") && (len(environments) == 1 || len(environments) < len(fold.Distinct(others, environmentOf))) {
		scope.Environments = environments
	}
	return scope
}

// suggestion is a command in a hint: between backticks, or after two spaces up to the line's end.
var suggestion = regexp.MustCompile("(`)(tofuseal [^`\n]+)`|(  )(tofuseal [^\n]+?)(?: # with [^\n]*)?(?m:$)")

// Advice is a result's hint, with commands that reach its state.
func (r *Report) Advice(result *Result) string { return r.completeIn(result.Hint, []*Result{result}) }

// completeIn gives the commands in a text the targets and flags with which they reach those results.
func (r *Report) completeIn(text string, results []*Result) string {
	if r.View.Typed == nil {
		return text
	}
	return suggestion.ReplaceAllStringFunc(text, func(match string) string {
		parts := suggestion.FindStringSubmatch(match)
		return parts[1] + parts[3] + r.View.Typed.Complete(parts[2]+parts[4], r.scopeOf(results)) + parts[1]
	})
}

// completeWarning completes its commands for the stacks or states that it names, if it names any.
func (r *Report) completeWarning(warning string) string {
	if !suggestion.MatchString(warning) {
		return warning
	}
	first := strings.TrimSuffix(strings.Fields(warning)[0], ":")
	named := slices.DeleteFunc(slices.Clone(r.Results), func(result *Result) bool {
		// A folded warning names only a few of its stacks.
		return !strings.Contains(warning, fold.Likewise) && first != result.Stack &&
			!fold.HasWord(warning, result.locationText())
	})
	if len(named) == 0 {
		return warning
	}
	return r.completeIn(warning, named)
}

// Show sets the view. Typed learns which words are no secret, and completes the command that removes plaintext.
func (r *Report) Show(v View) {
	if r.View = v; v.Typed == nil {
		return
	}
	var shown strings.Builder
	for _, result := range r.Results {
		shown.WriteString(result.Stack + " " + result.Environment + " " + result.Workspace + " " + result.Location + " ")
	}
	if v.Typed.Shown = shown.String(); r.Remaining != nil {
		r.Remaining.Command = v.Typed.Complete(r.Remaining.Command, commandline.Scope{})
	}
}
