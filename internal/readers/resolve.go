package readers

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/stack"
)

// expand evaluates a reader in every way that it may be run: in each of its
// workspaces, and with each of its variable files.
func (x *Index) expand(ctx context.Context, files *stack.Files, r *reader) error {
	inputs, err := x.tools.Inputs(ctx, r.dir)
	if err != nil {
		return err
	}
	s, err := stack.Load(files, r.dir, inputs)
	if err != nil {
		return err
	}
	r.stack = s
	if paths := s.EncryptionFiles(); len(paths) > 0 {
		r.file = disk.Real(paths[0])
	}
	first := s.RemoteStates(files, backends.DefaultWorkspace)
	variants, workspaces := []*stack.Stack{s}, []string{backends.DefaultWorkspace}
	if first.ByVariables {
		variants = append(variants, s.Variants(files)...)
	}
	failures := map[string]error{}
	if first.ByWorkspace {
		if listed, err := x.workspacesOf(ctx, files, s); err == nil {
			workspaces = listed
		} else {
			r.partial, failures[disk.Display(r.dir)] = true, fmt.Errorf("what it reads depends on its workspaces, which cannot be listed: %w", err)
		}
	}
	resolved, seen := map[string]bool{}, map[[3]string]bool{}
	for _, variant := range variants {
		for _, workspace := range workspaces {
			reading := variant.RemoteStates(files, workspace)
			r.opaque = r.opaque || reading.Opaque
			for _, state := range reading.States {
				read, err := x.locate(r.dir, workspace, state)
				if err != nil {
					failures[state.Position+"\x00"+state.Name] = err
					continue
				}
				resolved[state.Position+"\x00"+state.Name], resolved[state.Position+"\x00"] = true, true
				if id := [3]string{read.Name, read.In, read.Location}; !seen[id] {
					seen[id], r.reads = true, append(r.reads, read)
				}
			}
		}
	}
	// A data source often has no value in one variant, such as the default workspace.
	last := ""
	for _, id := range slices.Sorted(maps.Keys(failures)) {
		if position, _, _ := strings.Cut(id, "\x00"); !resolved[id] && position != last {
			r.opaque, last = true, position
			r.unresolved = append(r.unresolved, Unresolved{r.dir, position, failures[id]})
		}
	}
	return nil
}

func (x *Index) workspacesOf(ctx context.Context, files *stack.Files, s *stack.Stack) ([]string, error) {
	block, err := s.Backend(files)
	if err != nil {
		return nil, err
	}
	kind, err := x.tools.Backends.ByType(block.Type)
	if err != nil {
		return nil, err
	}
	backend, err := kind.Open(backends.Settings{Args: block.Args, Dir: s.Dir(), Cache: x.tools.Cache})
	if err != nil {
		return nil, err
	}
	return backend.Workspaces(ctx)
}

func (x *Index) locate(dir, workspace string, state stack.RemoteState) (Read, error) {
	if state.Err != nil {
		return Read{}, state.Err
	}
	kind, err := x.tools.Backends.ByType(state.Backend)
	if err != nil {
		return Read{}, err
	}
	for _, name := range kind.LocationArgs {
		if err := state.Unknown[name]; err != nil {
			return Read{}, err
		}
	}
	values := state.Config
	if state.Unknown["region"] != nil {
		// Backends require it, but a location does not depend on it.
		values = values.With(hclargs.Values{"region": cty.StringVal("us-east-1")})
	}
	backend, err := kind.Open(backends.Settings{Args: values, Dir: dir, Cache: x.tools.Cache})
	if err != nil {
		return Read{}, err
	}
	stateClient, err := backend.StateClient(state.Workspace)
	if err != nil {
		return Read{}, err
	}
	state.Unknown = nil
	return Read{state, dir, workspace, stateClient.Location(), backend.Traits().Server}, nil
}
