// Package configedit tries, shows and saves edits to configuration files.
//
// An edit is a function of the files. It is made on a snapshot of them, and made
// again if another stack has changed any of those files before it is saved. So
// stacks that have no file in common save side by side, and no edit is lost.
package configedit

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tofuseal/tofuseal/internal/console"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/stack"
)

// Func makes its changes in draft, and returns the stack as it is then.
type Func func(draft *stack.Files, in *stack.Stack) (*stack.Stack, error)

// Editor makes all the edits of one run.
type Editor struct {
	// Original shows the files as they were when the run began, so that one stack's
	// edit is never taken for merged by another. Current shows them as they are.
	Original, Current *stack.Files
	// Save writes a file, so that Current has it.
	Save    func(path string, data []byte) error
	Console *console.Console
	// Secrets are the arguments whose values no diff shows.
	Secrets []string
	// ShowAll lifts the limit on diffs, for a run after which git cannot show them.
	ShowAll bool

	locks dirLocks
	saved atomic.Int64
	held  heldChanges
}

// Edited reports whether any file was saved.
func (e *Editor) Edited() bool { return e.saved.Load() > 0 }

// Edit has been tried, and is saved once nothing speaks against it. A nil Edit changes nothing.
type Edit struct {
	// Config and Files show the stack as if the edit were saved.
	Config *stack.Stack
	Files  *stack.Files

	save  func() error
	saved bool
}

// Save saves the edit, once however often it is called.
func (e *Edit) Save() error {
	if e == nil {
		return nil
	}
	return e.save()
}

// Saved reports whether Save has succeeded.
func (e *Edit) Saved() bool { return e != nil && e.saved }

// trial is an edit's result, and the view of the files that it was made on.
type trial struct {
	view, draft *stack.Files
	edited      *stack.Stack
	changes     []stack.Change
}

func try(files *stack.Files, config *stack.Stack, apply Func) (t trial, err error) {
	t.view = files.Snapshot()
	t.draft = t.view.Draft()
	if t.edited, err = config.Reload(t.view); err == nil {
		t.edited, err = apply(t.draft, t.edited)
	}
	t.changes = t.draft.Changes()
	return t, err
}

// Plan tries an edit on files. It returns nil if there is nothing to change.
func (e *Editor) Plan(files *stack.Files, config *stack.Stack, apply Func) (*Edit, error) {
	t, err := try(files, config, apply)
	if err != nil || len(t.changes) == 0 {
		return nil, err
	}
	edit := &Edit{Config: t.edited, Files: t.draft}
	edit.save = sync.OnceValue(func() error {
		_, err := e.saveTrial(t, config, apply)
		edit.saved = err == nil
		return err
	})
	return edit, nil
}

// Apply makes an edit on the files as they are now, and reports whether it changed any.
func (e *Editor) Apply(config *stack.Stack, apply Func) (changed bool, _ error) {
	if t, err := try(e.Current, config, apply); err == nil {
		return e.saveTrial(t, config, apply)
	}
	return e.saveAlone(config, apply)
}

func (e *Editor) saveTrial(t trial, config *stack.Stack, apply Func) (bool, error) {
	held := t.view.Dirs()
	unlock := e.locks.take(held)
	var err error
	holds := t.view.HoldsIn(e.Current)
	if !holds {
		// Made again, it cannot be overtaken in the directories that are held.
		t, err = try(e.Current, config, apply)
		holds = err == nil && !slices.ContainsFunc(t.view.Dirs(), func(dir string) bool {
			_, isHeld := slices.BinarySearch(held, dir)
			return !isHeld
		})
	}
	if holds {
		defer unlock()
		return e.saveChanges(t.changes)
	}
	unlock()
	return e.saveAlone(config, apply)
}

// saveAlone makes the edit while no other is being saved.
func (e *Editor) saveAlone(config *stack.Stack, apply Func) (bool, error) {
	e.locks.all.Lock()
	defer e.locks.all.Unlock()
	t, err := try(e.Current, config, apply)
	if err != nil {
		return false, err
	}
	return e.saveChanges(t.changes)
}

func (e *Editor) saveChanges(changes []stack.Change) (bool, error) {
	for _, change := range changes {
		if err := e.saveChange(change); err != nil {
			return false, err
		}
	}
	return len(changes) > 0, nil
}

func (e *Editor) saveChange(change stack.Change) error {
	if !e.Original.Overlays(change.Path) {
		e.Original.Set(change.Path, change.Before)
	}
	if err := e.Save(change.Path, change.After); err != nil {
		return fault.WithDefaultHint(fmt.Errorf("cannot save %s: %w", disk.Display(change.Path), err),
			"That file is unchanged, and every state is whole. Run the same command again once it can be written.")
	}
	e.saved.Add(1)
	e.show(change)
	return nil
}
