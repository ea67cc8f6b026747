package git

import (
	"context"
	"slices"
	"strings"
)

// Newer returns the paths of the files that the branch has changed since the checked-out commit left it, unless that
// commit has the same change. It is empty where the history does not tell, as in a shallow clone.
func (b *Branch) Newer(ctx context.Context) (paths []string) {
	fork, _ := words(ctx, b.root, "merge-base", "HEAD", b.commit)
	if len(fork) != 1 || fork[0] == b.commit {
		return nil
	}
	changedSince := func(commit string) []string {
		listing, _ := Run(ctx, b.root, "diff-tree", "-r", "-z", "--name-only", commit, b.commit)
		return slices.Sorted(strings.FieldsFuncSeq(string(listing), func(r rune) bool { return r == 0 }))
	}
	differing := changedSince("HEAD")
	for _, name := range changedSince(fork[0]) {
		if _, differs := slices.BinarySearch(differing, name); differs {
			paths = append(paths, b.path(name))
		}
	}
	return paths
}
