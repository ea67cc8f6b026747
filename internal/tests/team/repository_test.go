package team

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/harness/tree"
)

// files maps paths in the repository to content.
type files map[string]string

func (f files) with(other files) files {
	merged := files{}
	maps.Copy(merged, f)
	maps.Copy(merged, other)
	return merged
}

func (f files) has(j job) bool {
	return f[j.stack+"/main.tf"] != "" && (j.environment == "" || f[j.file("tfbackend")] != "")
}

// commit is one of the default branch.
type commit struct {
	files files
	// id is set once git has it.
	id string
}

// clone is somebody's checkout, with the branch that they work on.
type clone struct {
	name, dir string
	// base is the commit that the branch starts from, by its position in the history.
	base      int
	committed bool
	// hidden is the stack that a sparse checkout leaves out.
	hidden string
	// files are as they are now, and start as they were before the edits that are not merged.
	files, start files
	// editedAt is how long the history was when the first of those was made.
	editedAt int
	// commands made the branch, and drafts are the stacks that were written in it by hand.
	commands []command
	drafts   []job
}

func (w *world) tip() commit {
	if len(w.history) == 0 {
		return commit{}
	}
	return w.history[len(w.history)-1]
}

func (w *world) push(all files) { w.history = append(w.history, commit{files: all}) }

func (w *world) git(dir, input string, arguments ...string) string {
	var complaint bytes.Buffer
	git := exec.Command("git", arguments...)
	git.Dir, git.Stdin, git.Stderr = dir, strings.NewReader(input), &complaint
	output, err := git.Output()
	require.NoError(w.t, err, "git %s: %s", arguments, &complaint)
	return string(output)
}

// layOut starts a git directory with no process, since most of the simulation's time goes into those.
func (w *world) layOut(dir, config string) {
	tree.Files{"HEAD": "ref: refs/heads/main\n", "config": config, "refs/heads/.keep": "", "objects/info/.keep": ""}.Write(w.t, dir)
}

// publish gives the remote the commits that it lacks.
func (w *world) publish() {
	first, remote := slices.IndexFunc(w.history, func(c commit) bool { return c.id == "" }), filepath.Join(w.dir, "remote")
	if first < 0 {
		return
	}
	var stream strings.Builder
	if first == 0 {
		w.layOut(remote, "[core]\nbare = true\n[fastimport]\nunpackLimit = 0\n")
	} else {
		fmt.Fprintf(&stream, "reset refs/heads/main\nfrom %s\n", w.history[first-1].id)
	}
	for _, c := range w.history[first:] {
		stream.WriteString("commit refs/heads/main\nmark :1\ncommitter test <test@example.invalid> 0 +0000\ndata 0\ndeleteall\n")
		for name, content := range c.files {
			fmt.Fprintf(&stream, "M 644 inline %s\ndata %d\n%s\n", name, len(content), content)
		}
		stream.WriteString("\nget-mark :1\n")
	}
	for i, id := range strings.Fields(w.git(remote, stream.String(), "fast-import", "--quiet")) {
		w.history[first+i].id = id
	}
}

func (w *world) newClone() *clone {
	c := &clone{name: fmt.Sprint("clone", len(w.clones)+1)}
	c.dir, w.clones = filepath.Join(w.dir, c.name), append(w.clones, c)
	w.layOut(filepath.Join(c.dir, ".git"), "[core]\nsparseCheckout = true\n[remote \"origin\"]\nurl = ../remote\n"+
		"[user]\nname = test\nemail = test@example.invalid\n[maintenance]\nauto = false\n")
	tree.Files{".git/objects/info/alternates": filepath.Join(w.dir, "remote", "objects")}.Write(w.t, c.dir)
	return c
}

// checkOut abandons a clone's branch, and starts another.
func (w *world) checkOut(c *clone, base int, hidden string) {
	c.commands, c.drafts = nil, nil
	if c.files != nil && c.base == base && c.hidden == hidden && !w.isEdited(c) && !c.committed {
		return
	}
	w.note("%s checks out commit %d of %d, without %q", c.name, base+1, len(w.history), hidden)
	w.publish()
	patterns := "/*\n"
	if hidden != "" {
		patterns += "!/" + hidden + "/\n"
	}
	tree.Files{".git/info/sparse-checkout": patterns}.Write(w.t, c.dir)
	for name := range c.files {
		if _, kept := w.history[base].files[name]; !kept || strings.HasPrefix(name, hidden+"/") {
			require.NoError(w.t, os.Remove(filepath.Join(c.dir, name)))
		}
	}
	w.git(c.dir, "", "reset", "--quiet", "--hard", w.history[base].id)
	c.base, c.hidden, c.committed = base, hidden, false
	w.reread(c)
	c.start = c.files
}

// update makes a clone what the default branch is.
func (w *world) update(c *clone) { w.checkOut(c, len(w.history)-1, "") }

func (w *world) isBehind(c *clone) bool { return c.base < len(w.history)-1 }

func (w *world) reread(c *clone) {
	if !w.isEdited(c) {
		c.editedAt = len(w.history)
	}
	c.files = files{}
	root := os.DirFS(c.dir)
	require.NoError(w.t, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if name == ".git" {
			return fs.SkipDir
		}
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(root, name)
		c.files[name] = string(content)
		return err
	}))
}

func (w *world) isEdited(c *clone) bool { return !maps.Equal(c.start, c.files) }

func (w *world) commit(c *clone) {
	w.note("%s commits", c.name)
	c.committed = true
	w.git(c.dir, "", "add", "--all")
	w.git(c.dir, "", "commit", "--quiet", "--allow-empty", "--message=Change")
}

// merged returns the default branch with a clone's edits. It is nil where a careful team would make the branch again:
// if the default branch has moved since the edits were made, if git finds a conflict, or if there is a draft to leave out.
func (w *world) merged(c *clone) files {
	if c.editedAt != len(w.history) || len(c.drafts) > 0 {
		return nil
	}
	all := maps.Clone(w.tip().files)
	for name := range c.start.with(c.files) {
		switch content := c.files[name]; {
		case content == c.start[name]:
		case all[name] != c.start[name] && all[name] != content:
			return nil
		case content == "":
			delete(all, name)
		default:
			all[name] = content
		}
	}
	return all
}

// merge puts a clone's edits on the default branch. A branch that has gone stale is made again, by running its commands again.
func (w *world) merge(c *clone) {
	if commands := c.commands; w.merged(c) == nil {
		w.update(c)
		for _, again := range commands {
			again.killAt = 0
			w.run(c, again)
		}
	}
	if !w.isEdited(c) {
		return
	}
	w.note("%s is merged", c.name)
	w.counts["merges"]++
	w.push(w.merged(c))
	for _, j := range w.jobs {
		decrypts := func(cmd command) bool { return cmd.name == "decrypt" && cmd.covers(j.stack) }
		w.wantsPlaintext[j.stack] = w.configOf(j).state[0] == plaintext && (w.wantsPlaintext[j.stack] || slices.ContainsFunc(c.commands, decrypts))
	}
	w.check()
	// Some people stay on their branch after it is squashed.
	if w.chance(20) {
		w.commit(c)
		c.start, c.commands = c.files, nil
	} else {
		w.checkOut(c, len(w.history)-1, c.hidden)
	}
}
