package steps

import (
	"bytes"
	"context"
	"path/filepath"
	"slices"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/git"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/stack"
)

const mergeHint = "The states were left alone, since nobody else could read them yet. Commit and merge the configuration, " +
	"then run the same command again. If nobody else uses these states, pass --allow-unmerged."

// checkMerged is the merge gate: on a shared store, a state is written only
// under a configuration that the default branch has.
func (s *Subject) checkMerged(ctx context.Context, in *store) error {
	if in.traits.Local || s.stack.Detached || s.AllowUnmerged {
		return nil
	}
	root, inGit := git.Root(s.stack.Dir())
	if !inGit {
		return nil
	}
	if s.edited {
		if s.DryRun {
			return fault.New(fault.Unmerged, "the configuration would be edited, and the states would wait for its merge").
				WithHint("Run the same command without --dry-run to make the edit.")
		}
		return fault.New(fault.Unmerged, "the configuration was edited, and is not on the default branch yet").WithHint(mergeHint)
	}
	if err := s.checkStackMerged(ctx, root, s.stack); err != nil {
		return err
	}
	return s.checkReadersMerged(ctx, root)
}

// checkStackMerged compares the files that decide a stack's keys, as the run
// found them, with the default branch.
func (r *Run) checkStackMerged(ctx context.Context, root string, st *stack.Stack) error {
	config, values := st.DefiningFiles()
	if len(config) == 0 {
		return nil
	}
	branch, err := r.defaultBranch(ctx, root)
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
		content, _ := r.original.ReadRaw(path)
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
func (r *Run) defaultBranch(ctx context.Context, root string) (*git.Branch, error) {
	type answer struct {
		branch *git.Branch
		err    error
	}
	got, err := memo.Get(r.cache, root, func() (answer, error) {
		branch, err := git.DefaultBranch(ctx, root, r.Base)
		return answer{branch, err}, nil
	})
	if err != nil {
		return nil, err
	}
	return got.branch, got.err
}
