package retire

import (
	"context"
	"slices"

	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/workers"
)

// checkUsers checks the configurations that write and read the states, in the checkout and on the default branch.
func (r *run) checkUsers(ctx context.Context, owners []*owner) []*report.Result {
	// A reader may have one chain for several states, and so the primaries of them all.
	primaries := map[string]bool{}
	byDir := map[string][]*owner{}
	var dirs []string
	for _, o := range owners {
		primary, _ := o.state.Keys.Primary() // The owner could not have been made if this failed.
		if fingerprint, err := primary.Fingerprint(); err == nil && o.keys.old == nil {
			primaries[fingerprint] = true
		}
		dir := o.stack.Target.Dir
		if byDir[dir] = append(byDir[dir], o); len(byDir[dir]) == 1 {
			dirs = append(dirs, dir)
		}
	}
	rows := make([][]*report.Result, len(dirs))
	workers.Each(dirs, r.estate.Pool.Size(), func(i int, dir string) {
		for _, o := range byDir[dir] {
			l := r.newList(o.stack, o.state)
			o.checkUsers(ctx, l, primaries)
			rows[i] = append(rows[i], l.rows()...)
		}
	})
	return slices.Concat(rows...)
}

func (o *owner) checkUsers(ctx context.Context, l *list, primaries map[string]bool) {
	states, _ := o.state.Keys.Chain() // The owner could not have been made if these failed.
	plans, _ := o.state.Keys.PlanChain()
	if err := o.checkChain(ctx, l, "the configuration", slices.Concat(states, plans)); err != nil {
		l.miss("the configuration", err)
	}
	users, err := o.stack.Users(ctx, o.state)
	if err != nil {
		l.miss("who uses the state", err)
	}
	vouched := o.run.estate.Options.IgnoreReaders
	for _, user := range users.Known {
		if user.Writes && !user.OnBranch && user.Dir == o.stack.Target.Dir {
			continue
		}
		chain := slices.DeleteFunc(slices.Clone(user.Chain), func(method *encryption.Method) bool {
			fingerprint, _ := method.Fingerprint()
			return !user.Writes && primaries[fingerprint]
		})
		name := nameOf(user, users.Branch)
		if err := o.checkChain(ctx, l, name, chain); err != nil && (user.Writes || !vouched) {
			l.miss(name, err)
		}
	}
	for _, unknown := range users.Unknowns {
		if vouched {
			o.run.estate.Console.Warn("with --ignore-readers, you vouch for %s.", unknown)
			continue
		}
		l.stop(fault.New(fault.Readers, "this may read the state with an old key: %s", unknown).
			WithHint("%s\nIf it does not, pass --ignore-readers.", unknown.Remedy))
	}
}

func nameOf(user estate.User, branch string) string {
	name := "the reader at " + user.Name
	if user.Writes {
		name = "the configuration in " + user.Name
	}
	if user.OnBranch {
		name += " on " + branch
	}
	return name
}

// checkChain reports the first method that needs an old key. An error means that nothing tells.
func (o *owner) checkChain(ctx context.Context, l *list, whose string, chain encryption.Chain) error {
	for _, method := range chain {
		found, err := o.keys.ofMethod(ctx, method)
		if found != nil {
			l.stop(fault.New(fault.OldKey, "%s still has %s", whose, found.key).
				WithHint("Run `tofuseal run rotate`, and merge its edits. Remove by hand what that leaves."))
		}
		if found != nil || err != nil {
			return err
		}
	}
	return nil
}
