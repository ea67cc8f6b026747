package estate

import (
	"bytes"
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/git"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/state"
)

const mergeHint = "The states were left alone, since nobody else could read them yet. Commit and merge the configuration, " +
	"then run the same command again. If nobody else uses these states, pass --allow-unmerged."

// CheckWrite implements state.Guard.
func (s *Stack) CheckWrite(ctx context.Context, h *state.Handle, _ *encryption.Method, _ bool) error {
	if h.Store != s.Store {
		return nil
	}
	return s.CheckMerged(ctx, h.Store)
}

// CheckMerged is the merge gate: on a shared store, a state is written only
// under a configuration that the default branch has.
func (s *Stack) CheckMerged(ctx context.Context, store *state.Store) error {
	e := s.Estate
	if store.Traits.Local || s.Detached() || e.Options.AllowUnmerged {
		return nil
	}
	root, inGit := git.Root(s.Target.Dir)
	if !inGit {
		return nil
	}
	if s.Edited() {
		if e.Options.DryRun {
			return fault.New(fault.Unmerged, "the configuration would be edited, and the states would wait for its merge").
				WithHint("Run the same command without --dry-run to make the edit.")
		}
		return fault.New(fault.Unmerged, "the configuration was edited, and is not on the default branch yet").WithHint(mergeHint)
	}
	if err := cmp.Or(e.checkStackMerged(ctx, root, s.Config()), s.FindReaders(ctx)); err != nil {
		return err
	}
	for _, read := range s.ReadsOf(s.All...) {
		type merged struct{}
		if _, err := memo.Get(e.Cache, read.Stack, func() (merged, error) { return merged{}, s.checkReaderMerged(ctx, root, read.Stack) }); err != nil {
			return err
		}
	}
	return nil
}

func (s *Stack) checkReaderMerged(ctx context.Context, root, dir string) error {
	branch, err := s.Estate.defaultBranch(ctx, root)
	// A reader that the branch does not have is nobody else's.
	if err != nil || len(branch.Names(dir)) == 0 {
		return err
	}
	reader, err := s.Readers.Load(s.Estate.Editor.Original, dir)
	if err != nil {
		return err
	}
	return s.Estate.checkStackMerged(ctx, root, reader)
}

// checkStackMerged compares the files that decide a stack's keys, as the run
// found them, with the default branch.
func (e *Estate) checkStackMerged(ctx context.Context, root string, st *stack.Stack) error {
	config, values := st.DefiningFiles()
	if len(config) == 0 {
		return nil
	}
	branch, err := e.defaultBranch(ctx, root)
	if err != nil {
		return err
	}
	// Files of values that git does not have are secrets that everybody sets alone.
	paths := append(config, slices.DeleteFunc(values, func(path string) bool { return !branch.Has(path) })...)
	for _, name := range branch.Names(st.Dir()) {
		if path := filepath.Join(st.Dir(), name); stack.IsConfigFile(name) && !disk.Exists(path) {
			content, err := branch.Read(ctx, path)
			if err != nil {
				return err
			}
			if bytes.Contains(content, []byte("key_provider")) || bytes.Contains(content, []byte("method.")) {
				paths = append(paths, path)
			}
		}
	}
	for _, path := range paths {
		content, _ := e.Editor.Original.ReadRaw(path)
		same, err := branch.Holds(ctx, path, content)
		if err != nil {
			return err
		}
		if !same {
			return fault.New(fault.Unmerged, "%s differs from %s", disk.Display(path), branch.Name()).WithHint(mergeHint)
		}
	}
	return nil
}

// defaultBranch asks once for each work tree, even if that fails.
func (e *Estate) defaultBranch(ctx context.Context, root string) (*git.Branch, error) {
	type answer struct {
		branch *git.Branch
		err    error
	}
	got, err := memo.Get(e.Cache, root, func() (answer, error) {
		branch, err := git.DefaultBranch(ctx, root, e.Options.Base)
		return answer{branch, err}, nil
	})
	if err != nil {
		return nil, err
	}
	return got.branch, got.err
}
