package estate

import (
	"cmp"
	"context"
	"slices"

	"github.com/tofuseal/tofuseal/internal/access"
	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/workers"
)

// checkSharers asks the rule for the other stacks that use an edited file. Their readers in the checkout are
// kept in step later in the run. This is about what the run cannot reach: the default branch's, and the unknowns.
func (s *Stack) checkSharers(ctx context.Context, before, after *stack.Files) error {
	if s.Detached() || s.Store == nil {
		return nil
	}
	for _, change := range after.Changes() {
		// Every stack that shares the file makes the same edit.
		type edit struct{ Path, Before, After string }
		type verdict struct{ err error }
		v, _ := memo.Get(s.Estate.Cache, edit{change.Path, backups.Digest(change.Before), backups.Digest(change.After)}, func() (verdict, error) {
			return verdict{s.checkSharersOf(ctx, change.Path, before, after)}, nil
		})
		if v.err != nil {
			return v.err
		}
	}
	return nil
}

func (s *Stack) checkSharersOf(ctx context.Context, path string, before, after *stack.Files) error {
	e := s.Estate
	tree, err := e.Tree(s.tree())
	if err != nil {
		return err
	}
	index, err := e.checkoutAt(ctx, s.tree()).readers()
	if err != nil {
		return err
	}
	unreachable := index.HasUnknowns() || len(e.observed) > 0
	// If the branch cannot tell, the stack's own check has dealt with that.
	if b, known := s.knownBranch(ctx, s.Store); known && b.version.root != b.version.checkout {
		if err := e.checkSharersAreHere(b, tree, path); err != nil {
			return err
		}
		theirs, err := b.version.readers()
		unreachable = unreachable || err != nil || theirs.HasUnknowns() || !theirs.Empty()
	}
	if !unreachable {
		return nil
	}
	dirs := tree.Sharers(path)
	waits := make([]error, len(dirs))
	workers.Each(dirs, e.Pool.Size(), func(i int, dir string) {
		// One that cannot be read gets a row of its own when the run tries to keep it in step.
		if other, err := s.Sharer(ctx, dir); err == nil {
			for _, env := range other.Environments() {
				if err := env.checkEdit(ctx, before, after, isOutOfReach); fault.Is(err, fault.Unmerged) || fault.Is(err, fault.Readers) {
					waits[i] = fault.New(fault.ReasonOf(err), "%s also uses %s, and %w", env.Label(), disk.Display(path), err).WithHint("%s", fault.HintOf(err))
				}
			}
		}
	})
	return cmp.Or(waits...)
}

func isOutOfReach(o access.Obstacle, users Users) bool {
	return o.Clause == access.NoUnknown || users.Known[o.Party].OnBranch && !users.Known[o.Party].Writes
}

// checkSharersAreHere waits if the branch has a stack that uses the file, and the checkout lacks that stack.
func (e *Estate) checkSharersAreHere(b branch, here *stack.Tree, path string) error {
	there, err := e.Tree(b.version.root)
	if err != nil {
		return err
	}
	theirs, _ := there.Stacks()
	ours, _ := here.Stacks()
	// Finding who uses a file may take a process for each stack, so it comes last.
	suspects, _ := memo.Get(e.Cache, [2]string{b.version.root, "lacking"}, func() ([]string, error) {
		return slices.DeleteFunc(slices.Clone(theirs), func(dir string) bool {
			_, isHere := slices.BinarySearch(ours, b.version.inCheckout(dir))
			return isHere && !b.hasNewer(b.version.inCheckout(dir), nil)
		}), nil
	})
	if len(suspects) == 0 {
		return nil
	}
	for _, dir := range there.Sharers(b.version.fromCheckout(path)) {
		if inCheckout := b.version.inCheckout(dir); slices.Contains(suspects, dir) && !slices.Contains(here.Sharers(path), inCheckout) && !disk.Within(inCheckout, path) {
			return fault.New(fault.Unmerged, "%s on %s also uses %s, and this checkout does not have it as it is there", disk.Display(inCheckout), b.Name(), disk.Display(path)).
				WithHint(updateHint)
		}
	}
	return nil
}

// Sharer returns another directory of the work tree in all its environments, as the run found it.
func (s *Stack) Sharer(ctx context.Context, dir string) (*Stack, error) {
	e := s.Estate
	other := e.NewStack(s.targetInTree(dir))
	other.Readers = s.Readers
	d, err := e.findEnvironments(ctx, e.Editor.Original, other.Target)
	if err != nil {
		return nil, err
	}
	other.Directory, other.env, other.Environment = d, d.List[0], d.List[0].Name
	d.Stacks = []*Stack{other}
	if err := other.LoadConfig(ctx); err != nil {
		return nil, err
	}
	other.Store, other.err = other.ConfiguredStore()
	return other, nil
}
