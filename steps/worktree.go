package steps

import (
	"context"
	"os"
	"path/filepath"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/git"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/readers"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/terragrunt"
)

const stackHolder = "{stack}"

// workTreeOf is where to look for the stacks that read from dir or share files
// with it. Outside git, that is the working directory, unless it is a whole home or disk.
func workTreeOf(dir string) string {
	if root, inGit := git.Root(dir); inGit {
		return root
	}
	home, _ := os.UserHomeDir()
	if here := disk.Real("."); disk.Within(here, dir) && here != disk.Real(home) && here != filepath.Dir(here) {
		return here
	}
	return dir
}

func (r *Run) treeAt(root string) (*stack.Tree, error) {
	return memo.Get(r.cache, root, func() (*stack.Tree, error) { return stack.ScanTree(root) })
}

func (t Target) workTree() string {
	if t.base != "" {
		return workTreeOf(t.base)
	}
	return workTreeOf(t.dir)
}

// readersIn indexes a work tree as the run found it.
func (r *Run) readersIn(ctx context.Context, root string) (*readers.Index, error) {
	return memo.Get(r.cache, root, func() (*readers.Index, error) {
		tree, err := r.treeAt(root)
		if err != nil {
			return nil, err
		}
		inputs := func(ctx context.Context, dir string) (stack.Inputs, error) {
			return r.inputsOf(ctx, Target{dir: dir, base: root, found: true})
		}
		opens := func(reader, writer *encryption.Method) bool { return reader.Opens(ctx, writer) }
		index := readers.Build(ctx, tree, r.original, readers.Tools{Inputs: inputs, Opens: opens, Backends: r.Backends, Keyring: r.keyring, Cache: r.cache})
		return index, ctx.Err()
	})
}

// inputsOf returns what a stack is loaded with.
func (r *Run) inputsOf(ctx context.Context, t Target) (inputs stack.Inputs, err error) {
	if inputs = r.Inputs; t.found {
		inputs = inputs.AmongMany(t.dir, r.Backends)
	}
	inputs.IsShared = func(path string) bool {
		tree, err := r.treeAt(t.workTree())
		return err == nil && len(tree.Sharers(path)) > 1
	}
	if stack.IsUnit(t.dir) {
		inputs.Generated, err = memo.Get(r.cache, t.dir, func() (*stack.Generated, error) {
			return terragrunt.Generate(ctx, t.dir, r.secretArguments())
		})
	}
	return inputs, err
}

func (r *Run) loadStack(ctx context.Context, files *stack.Files, t Target) (*stack.Stack, error) {
	inputs, err := r.inputsOf(ctx, t)
	if err != nil {
		return nil, err
	}
	return stack.Load(files, t.dir, inputs)
}
