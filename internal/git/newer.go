package git

import (
	"context"
	"slices"
	"strings"
)

// Newer returns the paths of the files that the branch has changed since the checked-out commit left it, unless that
// commit has the same change. Where the history does not tell, as in a shallow clone, any that differs may be one.
func (b *Branch) Newer(ctx context.Context) (paths []string, certain bool) {
	fork, _ := words(ctx, b.root, "merge-base", "HEAD", b.commit)
	if certain = len(fork) == 1; certain && fork[0] == b.commit {
		return nil, true
	}
	changedSince := func(commit string) []string {
		listing, _ := Run(ctx, b.root, "diff-tree", "-r", "-z", "--name-only", commit, b.commit)
		return slices.Sorted(strings.FieldsFuncSeq(string(listing), func(r rune) bool { return r == 0 }))
	}
	differing := changedSince("HEAD")
	changed := differing
	if certain {
		changed = changedSince(fork[0])
	} else if b.isParentOfHead(ctx) {
		return nil, true
	}
	for _, name := range changed {
		if _, differs := slices.BinarySearch(differing, name); differs {
			paths = append(paths, b.path(name))
		}
	}
	return paths, certain
}

// isParentOfHead reads the commit itself, which names its parents even where the history is cut off. A pull request's job has such a commit.
func (b *Branch) isParentOfHead(ctx context.Context) bool {
	commit, _ := Run(ctx, b.root, "cat-file", "commit", "HEAD")
	header, _, _ := strings.Cut(string(commit), "\n\n")
	return strings.Contains(header, "\nparent "+b.commit)
}
