package configedit

import (
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"sync"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fold"
	"github.com/tofuseal/tofuseal/internal/pins"
	"github.com/tofuseal/tofuseal/internal/stack"
)

// diffsShown is how many different diffs a brief run shows, where git can show the rest.
const diffsShown = 6

// heldChanges has each file as the run found it and as it leaves it.
type heldChanges struct {
	mutex  sync.Mutex
	byPath map[string]stack.Change
}

// show prints a change at once, or keeps it for ShowHeld.
func (e *Editor) show(change stack.Change) {
	if filepath.Base(change.Path) == pins.FileName {
		return
	}
	if !e.Console.Brief() {
		e.Console.Diff(change.Diff(e.Secrets))
		return
	}
	e.held.mutex.Lock()
	defer e.held.mutex.Unlock()
	if earlier, edited := e.held.byPath[change.Path]; edited {
		change.Before = earlier.Before
	} else if e.held.byPath == nil {
		e.held.byPath = map[string]stack.Change{}
	}
	e.held.byPath[change.Path] = change
}

// positions are the lines of a diff that say where it applies.
var positions = regexp.MustCompile(`\A--- .*\n\+\+\+ .*\n|(?m:^@@ .*\n)`)

type fileDiff struct{ dir, name, text, edit string }

// ShowHeld prints what a brief run has made of each file. Equal diffs are shown once, with the directories that they apply to.
func (e *Editor) ShowHeld() {
	var diffs []fileDiff
	for _, file := range slices.Sorted(maps.Keys(e.held.byPath)) {
		if text := e.held.byPath[file].Diff(e.Secrets); text != "" {
			shown := filepath.ToSlash(disk.Display(file))
			diffs = append(diffs, fileDiff{path.Dir(shown), path.Base(shown), text, positions.ReplaceAllString(text, "")})
		}
	}
	groups := fold.Groups(diffs, func(d fileDiff) string { return d.name + "\n" + fold.Pattern(d.edit, d.dir) })
	for i, alike := range groups {
		if i == diffsShown && !e.ShowAll {
			e.Console.SayOnce("More files are edited; `git diff` shows them.")
			return
		}
		e.Console.Diff(alike[0].text)
		if len(alike) == 1 {
			continue
		}
		but := ""
		if slices.ContainsFunc(alike, func(d fileDiff) bool { return d.edit != alike[0].edit }) {
			but = ", each with its own name"
		}
		dirs := fold.Distinct(alike[1:], func(d fileDiff) string { return d.dir })
		e.Console.SayOnce("The same edit to %s in %s%s.", alike[0].name, fold.Some(dirs), but)
	}
}
