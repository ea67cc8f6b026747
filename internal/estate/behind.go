package estate

import (
	"context"
	"slices"
	"time"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/environments"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/stack"
)

// CheckUpToDate waits if the default branch has keys or environments for this stack that the checkout has not
// caught up with. A step would decide from what is no longer so, and its exit 0 could not be believed.
func (s *Stack) CheckUpToDate(ctx context.Context) error {
	if s.Detached() || s.Store == nil {
		return nil
	}
	// If the branch cannot tell, the rule holds up whatever depends on it.
	b, known := s.knownBranch(ctx, s.Store)
	if !known || b.version.root == b.version.checkout {
		return ctx.Err()
	}
	if name := s.environmentOnlyOn(ctx, b); name != "" {
		return fault.New(fault.Unmerged, "%s has the environment %s, which this checkout lacks", b.Name(), name).WithHint(updateHint)
	}
	config, err := s.onBranch(ctx, b)
	if err != nil {
		return ctx.Err()
	}
	chainIn := func(config *stack.Stack) encryption.Chain {
		chain, _ := s.Keys.Keyring.Chain(config.Encryption, encryption.State, config.OpenEvalScope(backends.DefaultWorkspace))
		return chain
	}
	if ring := (keyring{ctx: ctx}); !ring.sameChain(chainIn(s.original), chainIn(config)) && b.hasNewer(s.Target.Dir, b.version.pathsInCheckout(config.EncryptionFiles())) {
		if _, certain := b.newer(); !certain {
			return fault.New(fault.Unmerged, "%s has other encryption for this stack, and this clone's history does not tell which is newer", b.Name()).
				WithHint("If this checkout has an edit, merge it. Otherwise bring the checkout up to date. `git fetch --unshallow` lets tofuseal tell.")
		}
		return fault.New(fault.Unmerged, "%s has changed this stack's encryption since this checkout left it", b.Name()).WithHint(updateHint)
	}
	return nil
}

func (s *Stack) environmentOnlyOn(ctx context.Context, b branch) string {
	if s.Directory == nil || stack.IsUnit(s.Target.Dir) {
		return ""
	}
	d, err := s.Estate.findEnvironments(ctx, b.version.files, b.version.targetFor(s.Target))
	if err != nil {
		return ""
	}
	lacking := func(env environments.Environment) bool {
		return env.Name != "" && !env.OnlySaved && !slices.Contains(s.Directory.names(), env.Name)
	}
	if i := slices.IndexFunc(d.List, lacking); i >= 0 {
		return d.List[i].Name
	}
	return ""
}

// hasNewer reports whether the branch has changed a stack's directory, or one of those files, since the checkout left it.
func (b branch) hasNewer(dir string, files []string) bool {
	newer, _ := b.newer()
	return slices.ContainsFunc(newer, func(path string) bool {
		return slices.Contains(files, path) || disk.Within(dir, path) && stack.IsConfigFile(path)
	})
}

// markNewer sets apart the users whose keys the branch has changed since the checkout left it. A merge keeps
// the branch's version of those, so the checkout's does not stand for them.
func (s *Stack) markNewer(ctx context.Context, theirs *Users, ours Users) {
	root, _ := s.branchRoot()
	ring := keyring{ctx: ctx}
	for i, user := range theirs.Known {
		differs := func(own User) bool { return own.id == user.id && !ring.sameChain(own.Chain, user.Chain) }
		if !slices.ContainsFunc(ours.Known, differs) || user.Dir == s.Target.Dir && user.Writes {
			continue
		}
		if b, err := s.Estate.defaultBranch(ctx, root, time.Time{}); err == nil && b.hasNewer(user.Dir, nil) {
			theirs.Known[i].id += "\nnewer"
		}
	}
}
