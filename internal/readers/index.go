// Package readers finds the stacks that read other stacks' state, and keeps them
// able to through a change of key or of backend.
package readers

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/stack"
)

// atOnce is how many readers are evaluated side by side.
const atOnce = 8

// Tools are what an Index works with.
type Tools struct {
	// Inputs returns what the stack in a directory is loaded with.
	Inputs func(ctx context.Context, dir string) (stack.Inputs, error)
	// Opens asks a key service whether two spellings, such as an alias and an ARN, are one key.
	Opens    func(reader, writer *encryption.Method) bool
	Backends backends.Table
	Keyring  *encryption.Keyring
	Cache    *memo.Cache
}

// Read is one instance of a terraform_remote_state data source, in one workspace of its stack.
type Read struct {
	stack.RemoteState
	// Stack is the reader's directory, and In its own workspace.
	Stack, In        string
	Location, Server string
}

// Unresolved is a place where a stack reads state that tofuseal cannot name.
type Unresolved struct {
	Stack, Position string
	Err             error
}

// Index knows who reads whom in one tree.
type Index struct {
	Unresolved []Unresolved

	tools      Tools
	readers    map[string]*reader
	byLocation map[string][]Read
	// byBlock has the instances of each data block, and byFile the readers that share an encryption block.
	byBlock map[block][]Read
	byFile  map[string][]*reader

	mutex sync.Mutex
	// settled has, by location, the whole chain that a state needs from now on.
	settled map[string]encryption.Chain
}

type reader struct {
	dir string
	// stack is as it was indexed. Reloading it parses only the files that changed.
	stack      *stack.Stack
	reads      []Read
	unresolved []Unresolved
	// file is the real path of its encryption block, if it has one.
	file string
	// opaque readers may read states under names that are not known, and partial
	// ones may read other states under the known names.
	opaque, partial bool
}

type block struct{ path, label string }

func blockOf(state stack.RemoteState) block { return block{disk.Real(state.Path), state.Label} }

// Build indexes a tree. It loads only the stacks that may read state, and
// contacts a backend only to list the workspaces of a reader that depends on them.
func Build(ctx context.Context, tree *stack.Tree, files *stack.Files, tools Tools) *Index {
	x := &Index{
		tools: tools, readers: map[string]*reader{}, byLocation: map[string][]Read{},
		byBlock: map[block][]Read{}, byFile: map[string][]*reader{}, settled: map[string]encryption.Chain{},
	}
	var all []*reader
	var group errgroup.Group
	group.SetLimit(atOnce)
	for _, dir := range tree.Mentioning(stack.RemoteStateType, stack.OutputsType) {
		r := &reader{dir: dir}
		all = append(all, r)
		group.Go(func() error {
			if err := x.expand(ctx, files, r); err != nil {
				r.unresolved = []Unresolved{{dir, disk.Display(dir), err}}
			}
			return nil
		})
	}
	_ = group.Wait()
	for _, r := range all {
		x.readers[r.dir], x.Unresolved = r, append(x.Unresolved, r.unresolved...)
		if r.file != "" {
			x.byFile[r.file] = append(x.byFile[r.file], r)
		}
		for _, read := range r.reads {
			x.byLocation[read.Location] = append(x.byLocation[read.Location], read)
			x.byBlock[blockOf(read.RemoteState)] = append(x.byBlock[blockOf(read.RemoteState)], read)
		}
	}
	return x
}

// State is one state of a producer.
type State struct {
	Workspace, Location, Server string
	// Chain is what tofu may find it written with. An empty one is plaintext.
	Chain encryption.Chain
}

// isAt takes an endpoint that one side leaves to its environment for the other's.
func (r Read) isAt(state State) bool {
	return r.Location == state.Location && (r.Server == state.Server || r.Server == "" || state.Server == "")
}

// Of returns the reads of those states, in the order of their stacks.
func (x *Index) Of(states ...State) (reads []Read) {
	for _, state := range states {
		for _, read := range x.byLocation[state.Location] {
			if read.isAt(state) {
				reads = append(reads, read)
			}
		}
	}
	slices.SortStableFunc(reads, func(a, b Read) int { return cmp.Compare(a.Stack, b.Stack) })
	return reads
}

// Load reads a reader's configuration as files has it now.
func (x *Index) Load(files *stack.Files, dir string) (*stack.Stack, error) {
	return x.readers[dir].stack.Reload(files)
}

func stateOf(read Read, states []State) (State, bool) {
	if i := slices.IndexFunc(states, read.isAt); i >= 0 {
		return states[i], true
	}
	return State{}, false
}
