package team

import (
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/fixtures/harness/tree"
	"github.com/tofuseal/tofuseal/pipelines"
)

const mostMerges, mostRuns = 2, 10

// finishSomeJob ends a sequence. Somebody finishes the moves that are under way, and then takes one stack or all to a key.
func (w *world) finishSomeJob() {
	c := w.someClone()
	if !slices.ContainsFunc(w.applied(), c.files.has) {
		w.update(c)
	}
	w.note("-- finishing")
	for _, stack := range where(w.stacksIn(w.tip().files), w.isMoving) {
		cmd := w.moves[stack]
		cmd.killAt = 0
		w.update(c)
		if w.finish(c, cmd); w.isMoving(stack) {
			w.fail(undone, "%s still meets a fence", stack)
		}
	}
	for _, j := range w.jobs {
		if err := w.plan(w.tip().files, j); err != nil {
			w.fail(undone, "no state is moving, but %s cannot plan: %v", j, err)
		}
	}
	cmd := command{name: pick(w, []string{"run encrypt", "run rotate", "run rotate", "decrypt"})}
	id := ""
	if cmd.name != "decrypt" {
		cmd.key = pick(w, keyNames)
		id = w.platform.keyID(cmd.key)
	}
	if w.chance(60) {
		cmd.stack = pick(w, where(w.applied(), c.files.has)).stack
	}
	hasState := func(stack string) bool {
		return slices.ContainsFunc(w.applied(), func(j job) bool { return j.stack == stack })
	}
	targets := where(where(w.stacksIn(c.files), hasState), cmd.covers)
	// The job must not grow when the checkout is brought up to date, or a new stack is applied.
	if len(targets) < len(w.stacksIn(w.tip().files)) {
		cmd.among = strings.Join(targets, " ")
	}
	w.finish(c, cmd)
	for _, stack := range targets {
		w.checkSettled(stack, id)
	}
}

type effort struct{ runs, merges int }

// finish runs a command and does what its output says, until it exits 0 and its edits are merged.
func (w *world) finish(c *clone, cmd command) (spent effort) {
	for spent.runs < mostRuns {
		spent.runs++
		r := w.run(c, cmd)
		if w.clearTheWay(c, &cmd, r) {
			continue
		}
		switch told := r.ExitCode() == 0 || says(r, "Commit and merge"); {
		case r.ExitCode() == 0 && !w.isEdited(c):
			return spent
		case !told || !w.isEdited(c):
			w.fail(undone, "the output names nothing that can be done")
		case w.merged(c) == nil:
			w.update(c)
			continue
		}
		if spent.merges++; spent.merges > mostMerges {
			w.fail(undone, "it takes more than %d merges", mostMerges)
		}
		if w.merge(c); r.ExitCode() == 0 {
			return spent
		}
	}
	w.fail(undone, "it takes more than %d runs", mostRuns)
	return spent
}

// says reports whether the message or hint of a step that stopped has that text.
func says(r *pipelines.Report, text string) bool {
	return slices.ContainsFunc(r.Results, func(row *pipelines.Result) bool {
		return row.Stopped() && strings.Contains(strings.ToLower(row.Message+" "+row.Hint), strings.ToLower(text))
	})
}

// clearTheWay follows one piece of advice other than to merge, and reports whether there was any.
func (w *world) clearTheWay(c *clone, cmd *command, r *pipelines.Report) bool {
	neverRead := where(w.jobs, func(j job) bool { return says(r, upstreamVariable(j.stack)) })
	switch {
	case (says(r, "up to date") || says(r, "Update this checkout")) && (w.isBehind(c) || c.hidden != ""):
		w.update(c)
	case says(r, "unlock"):
		w.note("the locks are freed")
		w.unlock()
	case says(r, "run rotate --key") && cmd.name == "run encrypt":
		cmd.name = "run rotate"
	case says(r, "pass the key that it had") && cmd.keyFile == "":
		cmd.key, cmd.keyFile = "", w.keyFile(w.movedUnder[cmd.stack])
	case says(r, "--force") && cmd.site > 0 && !cmd.force:
		cmd.force = true
	case says(r, "--var-file") && !cmd.withVariables && w.chance(50):
		cmd.withVariables = true
	case says(r, "apply that stack") && len(neverRead) > 0:
		for _, j := range neverRead {
			w.apply(j)
		}
	case cmd.site > 0 && says(r, "by hand"):
		return w.repointByHand(c, *cmd)
	default:
		return false
	}
	return true
}

// repointByHand puts the new places in the variable files.
func (w *world) repointByHand(c *clone, cmd command) bool {
	edits := tree.Files{}
	for _, j := range w.jobsOf(cmd.stack) {
		from, to := w.configOf(j).place, w.place(j.stack, j.environment, cmd.site)
		for name, content := range c.files {
			if strings.HasSuffix(name, ".tfvars") && strings.Contains(content, from) && from != to {
				edits[name] = strings.ReplaceAll(content, from, to)
			}
		}
	}
	edits.Write(w.t, c.dir)
	w.reread(c)
	return len(edits) > 0
}
