package git

import "context"

// Head names the commit that dir has checked out, with "-dirty" if tracked files differ. It is "" if there is none.
func Head(ctx context.Context, dir string) string {
	root, inGit := Root(dir)
	if !inGit {
		return ""
	}
	commit, err := words(ctx, root, "rev-parse", "--verify", "HEAD")
	if err != nil || len(commit) != 1 {
		return ""
	}
	if changed, err := Run(ctx, root, "--no-optional-locks", "status", "--porcelain", "--untracked-files=no"); err != nil || len(changed) > 0 {
		return commit[0] + "-dirty"
	}
	return commit[0]
}
