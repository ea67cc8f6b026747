package terragrunt

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/stack"
)

var backendMark = regexp.MustCompile(`\bbackend\s+"`)

// backendBlock returns the remote_state block, or else the generate block with the backend. It is empty if there is neither.
func (u *unit) backendBlock(files *stack.Files, r *rendered) place {
	if r.RemoteState.Value != nil {
		return u.remoteStateBlock(files, r)
	}
	for label, block := range r.Generate {
		if !block.Value.Disable && backendMark.MatchString(block.Value.Contents) {
			return u.find(files, block.Metadata.File, "generate", label)
		}
	}
	return place{}
}

// member is a unit whose backend comes from the block that is being edited.
type member struct {
	*unit
	now, next stack.Backend
	moves     bool
}

// Repoint implements stack.Wrapper.
func (u *unit) Repoint(draft *stack.Files, moves []stack.BackendMove) error {
	byDir, trial, done := map[string]stack.BackendMove{}, draft.Draft(), map[string]bool{}
	for _, move := range moves {
		byDir[move.Dir] = move
	}
	for _, move := range moves {
		if move.Free || done[move.Dir] {
			continue
		}
		first, err := u.other(move.Dir)
		if err != nil {
			return err
		}
		if err := first.repoint(trial, byDir, done); err != nil {
			return manualBackend(move, err)
		}
	}
	draft.Take(trial)
	return nil
}

func manualBackend(move stack.BackendMove, cause error) error {
	changes := ""
	for _, name := range slices.Sorted(maps.Keys(move.Changes)) {
		changes += "\n  " + name + " = " + spell(nullable(move.Changes[name]))
	}
	return fault.New(fault.ManualEdit, "tofuseal does not edit this backend: %v", cause).
		WithHint("Make the %s backend of %s come to this, run `terragrunt init -reconfigure`, then run the same command again:\n%s",
			move.Type, disk.Display(move.Dir), changes)
}

func nullable(value cty.Value) cty.Value {
	if value.IsNull() {
		return cty.NullVal(cty.String)
	}
	return value
}

// repoint edits the block that gives u its backend, for all the units that it gives one.
func (u *unit) repoint(draft *stack.Files, moves map[string]stack.BackendMove, done map[string]bool) error {
	r, err := u.render(u.edits(draft))
	if err != nil {
		return err
	}
	p := u.backendBlock(draft, r)
	if p.block == nil {
		return errors.New("no remote_state or generate block spells it")
	}
	members, unknown, err := u.members(draft, p.path, moves, done)
	if err != nil || !slices.ContainsFunc(members, func(m member) bool { return m.moves }) {
		return err
	}
	s, err := settingsOf(p)
	if err != nil {
		return err
	}
	changes, err := s.changes(members, unknown)
	if err != nil {
		return err
	}
	trial := draft.Draft()
	err = edit(trial, p.path, func(file stack.WrapperFile) {
		for _, c := range lastFirst(changes) {
			file.Splice(c.start, c.end, c.text)
		}
	})
	if err != nil {
		return err
	}
	for _, m := range members {
		if is, err := m.view(trial); err != nil || !sameBackend(is.backend, m.next) {
			return fmt.Errorf("with the edit to %s, %s would not have the intended backend", p.position(), disk.Display(m.dir))
		}
	}
	draft.Take(trial)
	return nil
}

// members returns the units that get their backend from the file at path. unknown is set if there may be more.
func (u *unit) members(
	files *stack.Files, path string, moves map[string]stack.BackendMove, done map[string]bool,
) (members []member, unknown bool, _ error) {
	dirs, err := u.users(path)
	if err != nil {
		return nil, false, err
	}
	for _, dir := range dirs {
		other, err := u.other(dir)
		var now view
		if err == nil {
			now, err = other.view(files)
		}
		if err != nil && dir == u.dir {
			return nil, false, err
		}
		move, listed := moves[dir]
		if unknown = unknown || err != nil; err != nil || move.Free || other.backendBlock(files, other.first).path != path {
			continue
		}
		m := member{unit: other, now: now.backend, next: now.backend}
		if listed {
			if m.next.Type != move.Type {
				m.next = stack.Backend{Type: move.Type}
			}
			m.next.Args = m.next.Args.With(move.Changes)
			maps.DeleteFunc(m.next.Args, func(name string, value cty.Value) bool {
				_, changed := move.Changes[name]
				return changed && value.IsNull()
			})
			m.moves = !sameBackend(m.now, m.next)
		}
		members, done[dir] = append(members, m), true
	}
	return members, unknown || !disk.Within(u.root, path), nil
}
