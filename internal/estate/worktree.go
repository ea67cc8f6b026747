package estate

import (
	"context"

	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/git"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/internal/targets"
	"github.com/tofuseal/tofuseal/internal/terragrunt"
)

// Tree lists the configuration below a directory.
func (e *Estate) Tree(root string) (*stack.Tree, error) { return e.finder.Tree(root) }

// inputsOf returns what a stack is loaded with.
func (e *Estate) inputsOf(ctx context.Context, t targets.Target) (inputs stack.Inputs, err error) {
	if inputs = e.Options.Inputs; t.Found {
		inputs = inputs.AmongMany(t.Dir, e.states.Backends)
	}
	inputs.Backends = e.states.Backends
	inputs.IsShared = func(path string) bool {
		tree, err := e.Tree(t.WorkTree())
		return err == nil && len(tree.Sharers(path)) > 1
	}
	if stack.IsUnit(t.Dir) {
		inputs.Generated, err = memo.Get(e.Cache, t.Dir, func() (*stack.Generated, error) {
			return terragrunt.Generate(ctx, t.Dir, e.Editor.Secrets)
		})
	}
	return inputs, err
}

// LocalStates returns the files that the module in dir keeps a state in. It is empty for one that cannot be read.
func (e *Estate) LocalStates(ctx context.Context, dir string) (paths []string) {
	store := e.plainStore(dir)
	if store == nil || !store.Traits.Local {
		return nil
	}
	workspaces, _ := store.Workspaces(ctx)
	for _, workspace := range workspaces {
		if id, err := store.ID(workspace); err == nil {
			paths = append(paths, id.Location)
		}
	}
	return paths
}

// plainStore opens the backend that a directory has with no flags. It is nil if that cannot be read.
func (e *Estate) plainStore(dir string) *state.Store {
	module, err := stack.Load(e.Editor.Current, dir, stack.Inputs{Backends: e.states.Backends})
	if err != nil {
		return nil
	}
	config, err := module.Backend(e.Editor.Current)
	if err != nil {
		return nil
	}
	store, _ := e.states.Open(config, dir)
	return store
}

// declaredStore returns the backend of the stack in the work tree that keeps a
// workspace where url does. It is nil if there is none, or if several differ.
func (e *Estate) declaredStore(url *state.Store, workspace string) (found *state.Store) {
	here := disk.Real(".")
	stores, _ := memo.Get(e.Cache, here, func() (stores []*state.Store, _ error) {
		dirs := []string{here}
		if root, inGit := git.Root(here); inGit {
			if tree, err := e.Tree(root); err == nil {
				dirs, _ = tree.Stacks()
			}
		}
		for _, dir := range dirs {
			if store := e.plainStore(dir); store != nil && !stack.IsUnit(dir) {
				stores = append(stores, store)
			}
		}
		return stores, nil
	})
	for _, store := range stores {
		if !store.SameState(url, workspace) {
			continue
		}
		if found != nil && !cty.ObjectVal(found.Config.Args).RawEquals(cty.ObjectVal(store.Config.Args)) {
			return nil
		}
		found = store
	}
	return found
}
