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
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/stack"
)

// atOnce is how many readers are evaluated side by side.
const atOnce = 8

// Tools are what an Index works with.
type Tools struct {
	// Variants returns the stack in a directory, once for each of its environments.
	Variants func(ctx context.Context, dir string) ([]Variant, error)
	// Records, if set, returns what a stack's own states say that it reads.
	Records func(ctx context.Context, files *stack.Files, config *stack.Stack) ([]Record, error)
	// Follow returns what a record stands for, now that its state may have moved. Records needs it.
	Follow func(config *stack.Stack, read Read) []stack.RemoteState
	// Needs, if set, says what the state behind a read may be under.
	Needs func(files *stack.Files, read Read) (needs Needs, known bool)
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
	// Args are Config, completed so that the backend opens.
	Args hclargs.Values
	// Recorded is set if only the reader's own state tells of it. Path is then empty inside a fetched module.
	Recorded bool

	variant int
}

// Variant is one way in which a stack is run.
type Variant struct {
	Environment string
	Config      *stack.Stack
}

// Index knows who reads whom in one tree.
type Index struct {
	Unresolved []Unresolved
	// Unseen are the stacks that fetch modules of the team's own, which may read any state, and whose own
	// states cannot tell. Unlikely are those that fetch only public modules.
	Unseen, Unlikely []Unresolved

	tools      Tools
	readers    map[string]*reader
	byLocation map[string][]Read
	// byBlock has the instances of each data block, and byFile the readers that share an encryption block.
	byBlock    map[block][]Read
	byFile     map[string][]*reader
	workspaces []string

	// settled has, by location, the whole encryption.Chain that a state needs from now on.
	settled sync.Map
}

type reader struct {
	dir string
	// variants are as it was indexed. Reloading one parses only the files that changed.
	variants   []Variant
	reads      []Read
	unresolved []Unresolved
	// file is the real path of its encryption block, if it has one.
	file string
	// opaque readers may read states under names that are not known, and partial
	// ones may read other states under the known names.
	opaque, partial bool
	// callsFetched is set if it has modules that are not local, and byVariables if variables decide what it reads.
	callsFetched, byVariables bool
	unseen                    error
}

type block struct{ path, label string }

func blockOf(state stack.RemoteState) block { return block{disk.Real(state.Path), state.Label} }

// Build indexes a tree. It loads only the stacks that may read state, and
// contacts a backend only for what a reader's configuration leaves open.
func Build(ctx context.Context, tree *stack.Tree, files *stack.Files, tools Tools) *Index {
	x := &Index{
		tools: tools, readers: map[string]*reader{}, byLocation: map[string][]Read{},
		byBlock: map[block][]Read{}, byFile: map[string][]*reader{},
	}
	var all []*reader
	var group errgroup.Group
	group.SetLimit(atOnce)
	mentioning := tree.Mentioning(stack.RemoteStateType, stack.OutputsType)
	dirs := mentioning
	if tools.Records != nil {
		dirs = slices.Compact(slices.Sorted(slices.Values(slices.Concat(mentioning, tree.FetchingModules()))))
	}
	for _, dir := range dirs {
		r := &reader{dir: dir}
		all = append(all, r)
		group.Go(func() error {
			err := x.expand(ctx, files, r)
			if _, mentions := slices.BinarySearch(mentioning, dir); err != nil && mentions {
				r.unresolved = []Unresolved{{Stack: dir, Position: disk.Display(dir), Err: err}}
			} else if err != nil {
				r.unseen = err
			}
			return nil
		})
	}
	_ = group.Wait()
	fetchingOwn := sync.OnceValue(tree.FetchingOwnModules)
	for _, r := range all {
		x.readers[r.dir], x.Unresolved = r, append(x.Unresolved, r.unresolved...)
		if r.unseen != nil {
			u := Unresolved{Stack: r.dir, Position: disk.Display(r.dir), Err: r.unseen}
			if _, own := slices.BinarySearch(fetchingOwn(), r.dir); own {
				x.Unseen = append(x.Unseen, u)
			} else {
				x.Unlikely = append(x.Unlikely, u)
			}
		}
		if r.file != "" {
			x.byFile[r.file] = append(x.byFile[r.file], r)
		}
		for _, read := range r.reads {
			if !slices.Contains(x.workspaces, read.Workspace) {
				x.workspaces = append(x.workspaces, read.Workspace)
			}
			x.byLocation[read.Location] = append(x.byLocation[read.Location], read)
			if !read.Recorded {
				x.byBlock[blockOf(read.RemoteState)] = append(x.byBlock[blockOf(read.RemoteState)], read)
			}
		}
	}
	return x
}

// State is one state of a producer.
type State struct {
	Workspace, Location, Server string
	// Chain is what tofu may find it written with. An empty one is plaintext.
	Chain encryption.Chain
	// Dropped are the methods that it has had, and needs no longer.
	Dropped encryption.Chain
}

// IsAt takes an endpoint that one side leaves to its environment for the other's.
func (r Read) IsAt(state State) bool {
	return r.Location == state.Location && (r.Server == state.Server || r.Server == "" || state.Server == "")
}

// Of returns the reads of those states, in the order of their stacks.
func (x *Index) Of(states ...State) (reads []Read) {
	for _, state := range states {
		for _, read := range x.byLocation[state.Location] {
			if read.IsAt(state) {
				reads = append(reads, read)
			}
		}
	}
	slices.SortStableFunc(reads, func(a, b Read) int { return cmp.Compare(a.Stack, b.Stack) })
	return reads
}

// In returns what the stack in a directory reads in one environment, and where it reads what is not known.
func (x *Index) In(dir, environment string) (reads []Read, unresolved []Unresolved) {
	r := x.readers[dir]
	if r == nil {
		return nil, nil
	}
	return slices.DeleteFunc(slices.Clone(r.reads), func(read Read) bool { return r.variants[read.variant].Environment != environment }), r.unresolved
}

// Workspaces returns those that any data source names.
func (x *Index) Workspaces() []string { return x.workspaces }

// Load reads a reader's configuration as files has it now.
func (x *Index) Load(files *stack.Files, dir string) (*stack.Stack, error) {
	return x.readers[dir].variants[0].Config.Reload(files)
}

func stateOf(read Read, states []State) (State, bool) {
	if i := slices.IndexFunc(states, read.IsAt); i >= 0 {
		return states[i], true
	}
	return State{}, false
}
