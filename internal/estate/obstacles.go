package estate

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/access"
	"github.com/tofuseal/tofuseal/internal/fault"
)

const (
	mergeHint = "The states were left alone, since the default branch does not write them that way yet. Commit and merge the configuration, " +
		"then run the same command again. If nobody else uses these states, pass --allow-unmerged."
	orUpdateHint = " If this checkout is behind the default branch, bring it up to date instead."
	updateHint   = "Bring this checkout up to date with the default branch, with all its folders if it is sparse. Then run the same command again."
	keepHint     = "The fallback stays until nobody writes with it. Commit and merge the configuration, then run the same command again. " +
		"If this checkout is behind the default branch, bring it up to date first."
)

// explain returns nil if there is no obstacle. Otherwise it names the one that has to be cleared first.
func (s *Stack) explain(obstacles []access.Obstacle, users Users, ring *keyring) error {
	var waitsForMerge error
	for _, o := range s.notVouchedFor(obstacles, users) {
		if o.Clause == access.NoUnknown {
			return errUnknowns(users.Unknowns)
		}
		user, key := users.Known[o.Party], ring.describe(o.Key)
		inCheckout := users.inCheckout(user)
		branchWrites := slices.ContainsFunc(users.Known, func(w User) bool { return w.OnBranch && w.Writes && ring.add(w.Chain.Primary()) == o.Key })
		switch {
		case o.Clause == access.BranchWritesStored && !s.Edited():
			waitsForMerge = cmp.Or[error](waitsForMerge,
				fault.New(fault.Unmerged, "as %s has it, %s writes %s, and not %s", users.Branch, user.Name, ring.describe(ring.add(user.Chain.Primary())), key).
					WithHint(mergeHint+orUpdateHint))
		case user.OnBranch && !inCheckout:
			return fault.New(fault.Unmerged, "%s on %s uses this state and could not open %s, and this checkout does not have it as it is there", user.Name, users.Branch, key).
				WithHint(updateHint)
		case user.OnBranch:
			waitsForMerge = cmp.Or(waitsForMerge, s.errUnmerged(user, users.Branch, key))
		case o.Clause == access.OpensNextWrite && branchWrites:
			waitsForMerge = cmp.Or[error](waitsForMerge,
				fault.New(fault.Unmerged, "%s still writes %s, which %s could then no longer open", users.Branch, key, user.Name).WithHint(keepHint))
		case user.Writes && user.Dir != s.Target.Dir:
			return fault.New(fault.Readers, "%s keeps its state in the same place, and could not open %s", user.Name, key).
				WithHint("Name that directory as a target too, so that its configuration is kept in step.")
		default:
			return fault.New(fault.Readers, "%s uses this state, and could not open %s", user.Name, key).
				WithHint("Give it that key: the command `readers --fix --key KEY` does, in its directory. --ignore-readers goes on without that.")
		}
	}
	return waitsForMerge
}

// notVouchedFor lets --ignore-readers pass the readers that could not be given the key.
// One that only awaits a merge, or that this checkout lacks, is still in the way.
func (s *Stack) notVouchedFor(obstacles []access.Obstacle, users Users) []access.Obstacle {
	if !s.Estate.Options.IgnoreReaders {
		return obstacles
	}
	vouched := map[string]bool{}
	for _, o := range obstacles {
		if user := users.Known[o.Party]; !user.Writes && !user.OnBranch {
			vouched[user.id] = true
			s.Estate.Console.Warn("with --ignore-readers, you vouch for %s, which lacks the key.", user.Name)
		}
	}
	return slices.DeleteFunc(obstacles, func(o access.Obstacle) bool { return vouched[users.Known[o.Party].id] })
}

func (s *Stack) errUnmerged(user User, branch, key string) error {
	switch {
	case s.Edited() && s.Estate.Options.DryRun:
		return fault.New(fault.Unmerged, "the configuration would be edited, and the states would wait for its merge").
			WithHint("Run the same command without --dry-run to make the edit.")
	case s.Edited():
		return fault.New(fault.Unmerged, "the configuration was edited, and is not on the default branch yet").WithHint(mergeHint)
	}
	return fault.New(fault.Unmerged, "as %s has it, %s could not open %s", branch, user.Name, key).
		WithHint(mergeHint + orUpdateHint)
}

func errUnknowns(unknowns []Unknown) error {
	var lines, remedies []string
	for _, unknown := range unknowns {
		lines = append(lines, "\n  "+unknown.String())
		if !slices.Contains(remedies, unknown.Remedy) {
			remedies = append(remedies, unknown.Remedy)
		}
	}
	return fault.New(fault.Readers, "these may read the state, and tofuseal cannot keep them in step:%s", strings.Join(slices.Compact(lines), "")).
		WithHint("%s\nIf they do not read it, or have the key already, pass --ignore-readers.", strings.Join(remedies, "\n"))
}
