package estate

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"time"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/git"
	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/state"
)

// branch is the default branch of one work tree, as the remote had it when it was last asked.
type branch struct {
	*git.Branch
	// version is the checkout's own, where the two have the same files.
	version *version
	// newer is git.Branch.Newer, asked once.
	newer func() (paths []string, certain bool)
}

// branchCache holds the last answer, even if that was a failure.
type branchCache struct {
	mutex  sync.Mutex
	asked  time.Time
	branch branch
	err    error
}

// defaultBranch asks the remote once for each work tree, and again if the last answer is older than notBefore.
func (e *Estate) defaultBranch(ctx context.Context, root string, notBefore time.Time) (branch, error) {
	c, _ := memo.Get(e.Cache, root, func() (*branchCache, error) { return &branchCache{}, nil })
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.asked.After(notBefore) {
		return c.branch, c.err
	}
	c.asked = time.Now()
	var now *git.Branch
	if now, c.err = git.DefaultBranch(ctx, root, e.Options.Base); c.err == nil && (c.branch.version == nil || c.branch.Commit() != now.Commit()) {
		c.branch.Branch, c.branch.newer = now, sync.OnceValues(func() ([]string, bool) { return now.Newer(ctx) })
		c.branch.version, c.err = e.versionOf(ctx, root, now)
	}
	return c.branch, c.err
}

var dataFile = regexp.MustCompile(`\.(tfvars|tfbackend|backend|hcl|conf|config|cfg|json|ya?ml)$`)

// versionOf gives the loader the branch's files in a directory of their own, unless they are the checkout's.
func (e *Estate) versionOf(ctx context.Context, root string, b *git.Branch) (*version, error) {
	mirror := git.Mirror{
		Branch: b, Read: e.Editor.Original.ReadRaw,
		Compared: func(name string) bool { return stack.IsConfigFile(name) || dataFile.MatchString(name) },
		Copied: func(name string) bool {
			return stack.IsConfigFile(name) || filepath.Ext(name) == ".hcl" && name[0] != '.'
		},
	}
	differing, err := mirror.Differences(ctx)
	if len(differing) == 0 {
		return e.checkoutAt(ctx, root), err
	}
	parent, err := os.MkdirTemp("", "tofuseal-branch-")
	if err != nil {
		return nil, err
	}
	e.temporary.Store(parent, true)
	// A location may be computed from the name of its folder.
	dir := filepath.Join(disk.Real(parent), filepath.Base(root))
	if err = os.Mkdir(dir, 0o700); err == nil {
		err = mirror.Write(ctx, dir, differing)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot lay out the files of %s: %w", b.Name(), err)
	}
	e.units.ExpectCopy(ctx, root, dir)
	return e.newVersion(limits.Unbudgeted(ctx), dir, root, stack.Settled()), nil
}

// Close removes the run's temporary files.
func (e *Estate) Close() {
	e.units.Close()
	for dir := range e.temporary.Range {
		_ = os.RemoveAll(dir.(string))
	}
}

// workTree is where to look for the users of the stack's states. For a file or URL,
// that is the repository that the command is run in, and "" outside any.
func (s *Stack) workTree() string {
	if !s.Detached() {
		return s.tree()
	}
	root, _ := git.Root(".")
	return root
}

// hasBranch reports whether others use a store from the default branch.
func (s *Stack) hasBranch(store *state.Store) (root string, has bool) {
	root, inGit := s.branchRoot()
	return root, inGit && !store.Traits.Local && !s.Estate.Options.AllowUnmerged
}

// onBranch returns this very stack, in this environment, as the default branch has it.
func (s *Stack) onBranch(ctx context.Context, b branch) (*stack.Stack, error) {
	type key struct{ Dir, Environment, Commit string }
	return memo.Get(s.Estate.Cache, key{s.Target.Dir, s.Environment, b.Commit()}, func() (*stack.Stack, error) {
		for _, path := range s.original.EncryptionFiles() {
			if err := b.Covers(path); err != nil {
				return nil, err
			}
		}
		if b.version.root == b.version.checkout {
			return s.original, nil
		}
		target := b.version.targetFor(s.Target)
		inputs, err := s.Estate.inputsOf(ctx, target)
		if err != nil {
			return nil, err
		}
		inputs.BackendConfig, inputs.Variables, inputs.Saved = s.env.Inputs.BackendConfig, s.env.Inputs.Variables, s.env.Inputs.Saved
		return stack.Load(b.version.files, target.Dir, inputs)
	})
}

// storeOn opens the backend of a stack on the branch. It is nil if that cannot be evaluated.
func (s *Stack) storeOn(b branch, config *stack.Stack) *state.Store {
	backend, err := config.Backend(b.version.files)
	if err != nil {
		return nil
	}
	store, _ := s.Estate.states.Open(backend, config.Dir())
	return store
}

// knownBranch returns the default branch that others use a store from. It is false if there is none, or if it cannot be established.
func (s *Stack) knownBranch(ctx context.Context, store *state.Store) (_ branch, known bool) {
	root, has := s.hasBranch(store)
	if !has {
		return branch{}, false
	}
	b, err := s.Estate.defaultBranch(ctx, root, time.Time{})
	return b, err == nil
}
