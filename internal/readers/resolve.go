package readers

import (
	"context"
	"fmt"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/stack"
)

// expand evaluates a reader in every way that it may be run.
func (x *Index) expand(ctx context.Context, files *stack.Files, r *reader) error {
	environments, err := x.tools.Variants(ctx, r.dir)
	if err != nil {
		return err
	}
	if paths := environments[0].Config.EncryptionFiles(); len(paths) > 0 {
		r.file = disk.Real(paths[0])
	}
	for _, env := range environments {
		x.expandEnvironment(ctx, files, r, env)
	}
	if x.tools.Records != nil && (r.callsFetched || len(r.unresolved) > 0 || r.byVariables) {
		x.addRecords(ctx, files, r)
	} else {
		r.opaque = r.callsFetched || len(r.unresolved) > 0
	}
	return nil
}

// expandEnvironment covers each of its workspaces, and each variable file if it has none of its own.
func (x *Index) expandEnvironment(ctx context.Context, files *stack.Files, r *reader, env Variant) {
	first := env.Config.RemoteStates(files, backends.DefaultWorkspace)
	configs, workspaces := []*stack.Stack{env.Config}, []string{backends.DefaultWorkspace}
	hasFile := slices.ContainsFunc(env.Config.Inputs().Variables, func(v stack.VariableInput) bool { return v.IsFile })
	if r.byVariables = r.byVariables || first.ByVariables; first.ByVariables && (env.Environment == "" || !hasFile) {
		configs = append(configs, env.Config.Variants(files)...)
	}
	if first.ByWorkspace {
		if listed, err := x.workspacesOf(ctx, files, env.Config); err == nil {
			workspaces = listed
		} else {
			r.partial = true
			for _, state := range first.States {
				// It may be any state of that kind.
				state.Config, state.Parts = nil, nil
				r.addUnresolved(state, fmt.Errorf("what it reads depends on its workspaces, which cannot be listed: %w", err))
			}
		}
	}
	type instance struct{ position, name string }
	var failed []stack.RemoteState
	resolved := map[instance]bool{}
	for _, config := range configs {
		r.variants = append(r.variants, Variant{env.Environment, config})
		for _, workspace := range workspaces {
			reading := config.RemoteStates(files, workspace)
			r.callsFetched = r.callsFetched || reading.Opaque
			for _, state := range reading.States {
				read, err := x.locate(r.dir, workspace, state)
				if state.Err = err; err != nil {
					failed = append(failed, state)
					continue
				}
				resolved[instance{state.Position, state.Name}], resolved[instance{state.Position, ""}] = true, true
				read.variant = len(r.variants) - 1
				r.add(read)
			}
		}
	}
	// A data source often has no value without a variable file, or in the default workspace.
	for _, state := range failed {
		if !resolved[instance{state.Position, state.Name}] {
			r.addUnresolved(state, state.Err)
		}
	}
}

func (r *reader) add(read Read) {
	same := func(known Read) bool {
		return known.Name == read.Name && known.In == read.In && known.Location == read.Location &&
			r.variants[known.variant].Environment == r.variants[read.variant].Environment
	}
	if !slices.ContainsFunc(r.reads, same) {
		r.reads = append(r.reads, read)
	}
}

func (r *reader) addUnresolved(state stack.RemoteState, cause error) {
	r.unresolved = append(r.unresolved, Unresolved{Stack: r.dir, Position: state.Position, Err: cause, state: state})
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
	read, err := Locate(x.tools.Backends, x.tools.Cache, dir, state)
	read.In = workspace
	return read, err
}

// Locate finds the state that a data source in a directory reads, and contacts nothing.
func Locate(table backends.Table, cache *memo.Cache, dir string, state stack.RemoteState) (Read, error) {
	if state.Err != nil {
		return Read{}, state.Err
	}
	kind, err := table.ByType(state.Backend)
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
	backend, err := kind.Open(backends.Settings{Args: values, Dir: dir, Cache: cache})
	if err != nil {
		return Read{}, err
	}
	stateClient, err := backend.StateClient(state.Workspace)
	if err != nil {
		return Read{}, err
	}
	state.Unknown = nil
	return Read{RemoteState: state, Stack: dir, Location: stateClient.Location(), Server: backend.Traits().Server, Args: values}, nil
}
