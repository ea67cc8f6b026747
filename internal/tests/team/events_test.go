package team

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/fixtures/harness/tree"
)

// event is something that happens in a team. One that is impossible just now does nothing.
type event func(*world)

// everyday has each event as often as it should happen.
var everyday = slices.Concat(
	slices.Repeat([]event{(*world).someCommand}, 4),
	slices.Repeat([]event{(*world).someMerge, (*world).someApply, (*world).carryOn}, 3),
	[]event{
		(*world).callOff, (*world).someRestore, (*world).someMigration, (*world).someCommit, (*world).abandon, (*world).unlock,
		(*world).newWorkspace, (*world).newEnvironment, (*world).newReader, (*world).draftReader,
	},
)

const mostClones, mostStacks, mostEvents = 3, 5, 14

// happen lets some events happen. It stops after any number, so that every point is one that a job is finished from.
func (w *world) happen(events []event) {
	// Each team does two things much more often than others do, so that rare events also meet each other.
	events = slices.Concat(events, slices.Repeat([]event{pick(w, events), pick(w, events)}, len(events)/4))
	for range w.IntN(mostEvents + 1) {
		pick(w, events)(w)
		w.counts["events"]++
	}
}

// someClone returns a clone that may be fresh, behind, sparse or in the middle of a branch.
func (w *world) someClone() *clone {
	if i := w.IntN(mostClones); i < len(w.clones) {
		if c := w.clones[i]; w.isEdited(c) || w.chance(50) {
			return c
		}
		return w.freshen(w.clones[i])
	}
	return w.freshen(w.newClone())
}

func (w *world) freshen(c *clone) *clone {
	base, hidden := len(w.history)-1, ""
	if w.chance(20) {
		base = w.IntN(len(w.history))
	}
	if stacks := w.stacksIn(w.history[base].files); len(stacks) > 1 && w.chance(15) {
		hidden = pick(w, stacks)
	}
	w.checkOut(c, base, hidden)
	return c
}

func (w *world) stacksIn(all files) (stacks []string) {
	for _, j := range where(w.jobs, all.has) {
		if !slices.Contains(stacks, j.stack) {
			stacks = append(stacks, j.stack)
		}
	}
	return stacks
}

// someJobIn favours those that are in the middle of a change.
func (w *world) someJobIn(c *clone) job {
	return pick(w, slices.Concat(where(w.jobs, c.files.has), slices.Repeat(w.changing(c), 2)))
}

// perform runs a command, which may be killed. Its branch is often merged at once.
func (w *world) perform(c *clone, cmd command) {
	if cmd.killAt = 0; w.chance(25) {
		cmd.killAt = 1 + w.IntN(1+w.IntN(16))
	}
	if w.run(c, cmd); w.isEdited(c) && w.chance(40) {
		w.merge(c)
	}
}

func (w *world) someCommand() {
	c := w.someClone()
	cmd := command{name: pick(w, []string{"run encrypt", "run rotate", "run rotate", "encrypt-with-fallback", "re-encrypt", "drop-fallback", "decrypt"})}
	if cmd.name != "drop-fallback" && cmd.name != "decrypt" && w.chance(75) {
		cmd.key = pick(w, keyNames)
	}
	switch j := w.someJobIn(c); w.IntN(10) {
	case 0:
		cmd.job = j
	case 1:
		cmd.stack, cmd.environment = j.stack, j.environment
	case 2, 3, 4, 5, 6:
		cmd.stack = j.stack
	}
	cmd.configOnly = w.chance(10)
	w.perform(c, cmd)
}

// carryOn takes a stack that has a fallback to the next stage.
func (w *world) carryOn() {
	if c := w.someClone(); len(w.changing(c)) > 0 {
		j := pick(w, w.changing(c))
		if cmd := (command{name: "run rotate", job: job{stack: j.stack}}); w.configOf(j).state[0] != plaintext {
			w.perform(c, cmd)
		} else {
			w.perform(c, command{name: "decrypt", job: cmd.job})
		}
	}
}

// changing returns the jobs in a clone that have a fallback on the default branch.
func (w *world) changing(c *clone) []job {
	return where(w.jobs, func(j job) bool { return c.files.has(j) && len(w.configOf(j).state) > 1 })
}

// callOff goes back to the key that a stack had before its rollout or rotation.
func (w *world) callOff() {
	if c := w.someClone(); len(w.changing(c)) > 0 {
		w.perform(c, w.backTo(pick(w, w.changing(c))))
	}
}

func (w *world) backTo(j job) command {
	former := w.configOf(j).state[1]
	if former == plaintext {
		return command{name: "decrypt", job: job{stack: j.stack}}
	}
	return command{name: "run rotate", job: job{stack: j.stack}, keyFile: w.keyFile(former)}
}

// keyFile describes a key under the name that it has in a configuration.
func (w *world) keyFile(k key) string {
	blocks, _, _ := strings.Cut(w.writeEncryption(sketch{state: chain{k}}), "state {")
	return blocks
}

func (w *world) someRestore() {
	c := w.someClone()
	if j := w.someJobIn(c); len(w.copies[j]) > 0 {
		w.perform(c, command{name: "restore", job: j, from: &w.copies[j][w.IntN(len(w.copies[j]))]})
	}
}

// someMigration starts a move to a new site or an earlier one, or runs the one under way again.
func (w *world) someMigration() {
	c := w.someClone()
	cmd := command{name: "run migrate", job: job{stack: w.someJobIn(c).stack}}
	if w.chance(30) {
		cmd.key = pick(w, keyNames)
	}
	switch {
	case w.isMoving(cmd.stack):
		cmd = w.moves[cmd.stack]
	case w.sites > 0 && w.chance(50):
		cmd.site = 1 + w.IntN(w.sites)
	default:
		w.sites++
		cmd.site = w.sites
	}
	w.perform(c, cmd)
}

// withEditedClone does nothing if no clone has edits.
func (w *world) withEditedClone(act func(*clone)) {
	if edited := where(w.clones, w.isEdited); len(edited) > 0 {
		act(pick(w, edited))
	}
}

func (w *world) someMerge()  { w.withEditedClone(w.merge) }
func (w *world) someCommit() { w.withEditedClone(w.commit) }
func (w *world) abandon()    { w.withEditedClone(w.update) }
func (w *world) someApply()  { w.apply(pick(w, w.jobs)) }

func (w *world) newWorkspace() {
	j := pick(w, w.applied())
	if j.workspace = pick(w, workspaces); !slices.Contains(w.jobs, j) && w.plan(w.tip().files, j) == nil && !w.isMoving(j.stack) {
		w.addJob(j)
		w.apply(j)
	}
}

// newEnvironment copies the files of another.
func (w *world) newEnvironment() {
	like := pick(w, w.jobs)
	j := job{like.stack, pick(w, environments), "default"}
	if like.environment == "" || slices.Contains(w.jobs, j) {
		return
	}
	w.note("the environment %s is merged", j)
	_, values, _ := strings.Cut(w.tip().files[like.file("tfvars")], "\n")
	w.push(w.tip().files.with(w.writeEnvironment(j, values)))
	if w.addJob(j); w.chance(70) {
		w.apply(j)
	}
	w.check()
}

// newReader merges a stack whose author has copied the keys of the states that it reads from the default branch.
func (w *world) newReader() {
	if n := len(w.stacksIn(w.tip().files)); n < mostStacks {
		s := w.randomSketch(fmt.Sprint("reader", n), 1+w.IntN(2))
		w.add(s)
		for _, j := range w.jobsOf(s.name) {
			if w.chance(50) {
				w.apply(j)
			}
		}
		w.check()
	}
}

// draftReader starts a stack in a clone, with only the key that the state it reads is under just now.
func (w *world) draftReader() {
	c := w.someClone()
	from := source{job: w.someJobIn(c)}
	stored := envelopeOf(w.stored(from.job))
	from.keys = where(w.configOf(from.job).state, func(k key) bool { return stored.Meta[k.metadataName] != nil || k == plaintext && stored.Data == nil })
	if len(c.drafts) > 0 || w.generation[from.job] == 0 || w.isMoving(from.stack) {
		return
	}
	w.note("%s drafts a reader of %s with %v", c.name, from.job, from.keys)
	w.platform.create(w.place("draft", "", 0))
	tree.Files(w.write(sketch{name: "draft", sources: []source{from}})).Write(w.t, c.dir)
	c.drafts = []job{{"draft", "", "default"}}
	w.reread(c)
}
