package estate

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tofuseal/tofuseal/internal/configedit"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/environments"
	"github.com/tofuseal/tofuseal/internal/git"
	"github.com/tofuseal/tofuseal/internal/keys"
	"github.com/tofuseal/tofuseal/internal/lineage"
	"github.com/tofuseal/tofuseal/internal/readers"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/internal/targets"
)

// Stack is a target on its way through a run's steps. A file or URL is a stack
// whose configuration is Detached. One goroutine at a time changes it.
type Stack struct {
	Estate *Estate
	Target targets.Target
	// Environment is the way in which the stack is run. It is empty for a stack that has only one.
	Environment string
	// Directory is nil for a file or URL, and for a stack that cannot be read.
	Directory *Directory
	// Keys has the configuration too, with this stack's own edits, saved or not.
	Keys  *keys.Stack
	Store *state.Store
	// All has every workspace, and States those that --workspace selects.
	All, States []*state.Handle
	// Readers is set once FindReaders has been called.
	Readers *readers.Index
	// Arrivals has where each state came from, if this run moved it.
	Arrivals map[*state.Handle]Arrival

	// tree is the target's work tree, and branchRoot the git repository that the stack is in, or that the command runs in.
	tree       func() string
	branchRoot func() (root string, inGit bool)

	env environments.Environment
	// original is the configuration as the run found it.
	original *stack.Stack
	// destination is where a migration takes the stack.
	destination *state.Store
	// allowed has the writes that the rule has let pass.
	allowed *sync.Map
	// mayBeNew is set if the user has not named this very stack, so that having no state is no failure.
	mayBeNew bool
	// unlisted is set if the store may have workspaces that it refused to list.
	unlisted bool
	files    *stack.Files
	planned  []*configedit.Edit
	saved    *atomic.Bool
	lockFile lockFile
	// twin is set if an earlier target has the very same backend.
	twin bool
	// duplicates has the states that an earlier target has too, with that target's name.
	duplicates map[*state.Handle]string
	// follows is an earlier target that has one of this one's stored states.
	follows *targets.Target

	// located and ready are set once Locate and Prepare have run, and err is why they failed.
	located, ready bool
	err            error
}

// Arrival is what a state that this run moved was before.
type Arrival struct {
	From   *state.Handle
	Source lineage.Reference
	// PlaintextAt is the location that it left, if that may hold plaintext.
	PlaintextAt string
}

// NewStack reads nothing.
func (e *Estate) NewStack(target targets.Target) *Stack {
	return &Stack{
		Estate: e, Target: target, Keys: &keys.Stack{Keyring: e.Keyring},
		files: e.Editor.Original, mayBeNew: target.Found, saved: &atomic.Bool{}, allowed: &sync.Map{},
		tree: sync.OnceValue(target.WorkTree), branchRoot: sync.OnceValues(func() (string, bool) { return git.Root(cmp.Or(target.Dir, ".")) }),
	}
}

// targetInTree is another directory of the stack's work tree, which the user has not named.
func (s *Stack) targetInTree(dir string) targets.Target {
	return targets.Target{Name: disk.Display(dir), Dir: dir, Base: s.tree(), Found: true}
}

// Name is how reports call the stack.
func (s *Stack) Name() string { return s.Target.Name }

// Config is nil if the configuration cannot be read.
func (s *Stack) Config() *stack.Stack { return s.Keys.Config }

// Detached reports whether the target is a file or URL.
func (s *Stack) Detached() bool { return s.Target.Dir == "" }

// Files shows the files with this stack's own edits.
func (s *Stack) Files() *stack.Files { return s.files }

// Narrowed reports whether --workspace leaves some out, or may.
func (s *Stack) Narrowed() bool { return len(s.States) < len(s.All) || s.unlisted }

// MayBeNew reports whether a pattern or a search for environments led to the stack, rather than the user.
func (s *Stack) MayBeNew() bool { return s.mayBeNew }

// State returns nil for a workspace that the stack does not have.
func (s *Stack) State(name string) *state.Handle {
	if i := slices.IndexFunc(s.All, func(h *state.Handle) bool { return h.Name == name }); i >= 0 {
		return s.All[i]
	}
	return nil
}

// NewHandle returns a workspace of any store, with this stack's keys.
func (s *Stack) NewHandle(store *state.Store, workspace string) (*state.Handle, error) {
	inputs := s.Estate.Options.Inputs
	target := state.Target{Name: s.Name(), Environment: s.Environment, Location: s.Target.Location, HasInputs: len(inputs.BackendConfig)+len(inputs.Variables) > 0}
	return store.Handle(workspace, s.Keys.For(workspace), target)
}

// AddState adds a workspace that the store did not list.
func (s *Stack) AddState(workspace string) (h *state.Handle, err error) {
	if at := s.Estate.Scope.At; strings.Contains(at, WorkspacePlaceholder) && !s.Detached() {
		h, err = s.OpenOwnBackend(at, workspace)
	} else {
		h, err = s.NewHandle(s.Store, workspace)
	}
	if err == nil {
		h.Recorded = s.recordedPast(h)
		s.All = append(s.All, h)
	}
	return h, err
}

// MovedTo returns the stack as it is with its states at another place.
func (s *Stack) MovedTo(states []*state.Handle, arrivals map[*state.Handle]Arrival) *Stack {
	moved := *s
	moved.Store, moved.All, moved.States = states[0].Store, states, states
	moved.Arrivals = arrivals
	moved.lockFile = newLockFile(s.lockFile.File)
	return &moved
}

// Close frees what the stack keeps for later steps.
func (s *Stack) Close() {
	s.files.Forget()
	for _, h := range s.All {
		h.Close()
	}
}
