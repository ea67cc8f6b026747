package estate

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/environments"
	"github.com/tofuseal/tofuseal/internal/git"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/pins"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/internal/targets"
	"github.com/tofuseal/tofuseal/internal/terragrunt"
)

// Tree lists the configuration below a directory.
func (e *Estate) Tree(root string) (*stack.Tree, error) {
	return e.units.Tree(context.Background(), root)
}

// Dependencies lists the dependency blocks of a work tree's Terragrunt units.
func (e *Estate) Dependencies(ctx context.Context, root string) []terragrunt.Dependency {
	return e.units.Dependencies(ctx, root)
}

// inputsOf returns what a stack is loaded with.
func (e *Estate) inputsOf(ctx context.Context, t targets.Target) (inputs stack.Inputs, err error) {
	if inputs = environments.Shared(e.Options.Inputs); t.Found {
		inputs = inputs.AmongMany(t.Dir, e.states.Backends)
	}
	inputs.Backends, inputs.Secrets = e.states.Backends, e.Editor.Secrets
	inputs.IsShared = func(path string) bool {
		tree, err := e.Tree(t.WorkTree())
		return err == nil && len(tree.Sharers(path)) > 1
	}
	if stack.IsUnit(t.Dir) || stack.HasStackFile(t.Dir) {
		ownKey := strings.Contains(e.Options.Keys.Key, targets.StackPlaceholder)
		inputs.Generated, err = e.units.Load(ctx, terragrunt.Unit{
			Root: t.WorkTree(), Dir: t.Dir, OwnKey: ownKey, ToEdit: e.Scope.ChangesAccess && e.targetDirs[t.Dir],
		})
	}
	return inputs, err
}

// LocalStates returns the files that the module in dir keeps a state in. It is empty for one that cannot be read.
func (e *Estate) LocalStates(ctx context.Context, dir string) (paths []string) {
	for _, store := range e.plainStores(dir) {
		if !store.Traits.Local {
			continue
		}
		workspaces, _ := store.Workspaces(ctx)
		for _, workspace := range workspaces {
			if id, err := store.ID(workspace); err == nil {
				paths = append(paths, id.Location)
			}
		}
	}
	return paths
}

// plainStores opens the backends that a directory has with no flags and no wrapper, as far as they can be read.
func (e *Estate) plainStores(dir string) (stores []*state.Store) {
	files := e.Editor.Current
	config, err := stack.Load(files, dir, stack.Inputs{Backends: e.states.Backends})
	if err != nil {
		return nil
	}
	if d, err := e.environmentsOf(files, config); err == nil {
		for _, w := range e.writersOf(files, d) {
			if w.store != nil {
				stores = append(stores, w.store)
			}
		}
	}
	if saved, ok := config.SavedBackend(); ok && len(stores) == 0 {
		if store, err := e.states.Open(saved, dir); err == nil {
			stores = append(stores, store)
		}
	}
	return stores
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
			if !stack.IsUnit(dir) {
				stores = append(stores, e.plainStores(dir)...)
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

// lockFileOf keeps the pins of a generated unit beside its stack file, since git does not have the unit's directory.
func lockFileOf(dir string) string {
	separator := string(filepath.Separator)
	return filepath.Join(strings.ReplaceAll(dir, separator+stack.GeneratedDir+separator, separator+"tofuseal-units"+separator), pins.FileName)
}
