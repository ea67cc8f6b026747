package estate

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tofuseal/tofuseal/internal/access"
	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/configedit"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/state"
)

// CheckWrite implements state.Guard. It asks the rule whether a state may be put under a method.
func (s *Stack) CheckWrite(ctx context.Context, h *state.Handle, next *encryption.Method, stale bool) error {
	ring := keyring{ctx: ctx}
	change := access.Change{Stored: ring.stored(h), Next: ring.add(next)}
	// The answer for a state and a key holds for the run, unless time has passed.
	type question struct {
		state        backups.StateID
		stored, next access.Key
	}
	asked := question{h.ID(), change.Stored, change.Next}
	if _, allowed := s.allowed.Load(asked); allowed && !stale || change.Next == change.Stored {
		return nil
	}
	if err := cmp.Or(s.checkKeyIsShared(ctx, h.Store, next), s.checkPassphraseIsShared(h, next)); err != nil {
		return err
	}
	var notBefore time.Time
	if stale {
		notBefore = time.Now()
	}
	ours, err := s.checkoutUsers(ctx, s.files, s.Config(), placeOf(h))
	if err != nil {
		return err
	}
	theirs, err := s.branchUsers(ctx, placeOf(h), notBefore)
	if err != nil {
		return err
	}
	s.markNewer(ctx, &theirs, ours)
	users := s.vouched(ours.with(theirs))
	change.Parties, change.Unknowns = ring.parties(users), len(users.Unknowns)
	if err = s.explain(s.Estate.rule(change), users, &ring); err == nil {
		err = s.checkOthersHaveKey(ctx, h.Store, users, next)
	}
	if err == nil {
		s.allowed.Store(asked, true)
	}
	return err
}

// CheckMove waits for whoever may read a state and cannot be pointed at its new location.
// Once the state has moved, it waits only for readers that an up-to-date checkout could edit.
func (s *Stack) CheckMove(ctx context.Context, h *state.Handle, moved bool) error {
	if s.Estate.Options.IgnoreReaders {
		return nil
	}
	users, err := s.checkoutUsers(ctx, s.files, s.Config(), placeOf(h))
	if err != nil {
		return err
	}
	// A state may move before its stack is merged, so the branch only adds the readers that it can.
	theirs, _ := s.branchUsers(ctx, placeOf(h), time.Time{})
	if unknowns := users.with(theirs).Unknowns; len(unknowns) > 0 && !moved {
		return errUnknowns(unknowns)
	}
	for _, user := range theirs.Known {
		if !user.Writes && !users.inCheckout(user) {
			return fault.New(fault.Unmerged, "%s on %s reads this state, and is not in this checkout", user.Name, theirs.Branch).WithHint(updateHint)
		}
	}
	if moved {
		return nil
	}
	// This comes last, since its advice is a flag that would also pass over the others.
	return s.checkRecordedReaders(ctx, h)
}

// Guarded returns an edit of encryption blocks that asks the rule before it keeps its changes.
func (s *Stack) Guarded(ctx context.Context, apply configedit.Func) configedit.Func {
	return func(draft *stack.Files, in *stack.Stack) (*stack.Stack, error) {
		trial := draft.Draft()
		edited, err := apply(trial, in)
		if err != nil || len(trial.Changes()) == 0 {
			return edited, err
		}
		for _, env := range s.Environments() {
			if err := env.checkEdit(ctx, draft, trial, anyObstacle); err != nil {
				return nil, err
			}
		}
		if err := s.checkSharers(ctx, draft, trial); err != nil {
			return nil, err
		}
		draft.Take(trial)
		return edited, nil
	}
}

// counts picks the obstacles that a check is about.
type counts func(access.Obstacle, Users) bool

func anyObstacle(access.Obstacle, Users) bool { return true }

func (s *Stack) checkEdit(ctx context.Context, before, after *stack.Files, counts counts) error {
	if s.Store == nil {
		return nil
	}
	was, err := s.original.Reload(before)
	if err != nil {
		return err
	}
	now, err := s.original.Reload(after)
	if err != nil {
		return err
	}
	for at, h := range s.placesAfterMerge(ctx) {
		if err := s.checkEditFor(ctx, at, h, [2]*stack.Files{before, after}, [2]*stack.Stack{was, now}, counts); err != nil {
			return err
		}
	}
	return nil
}

// checkEditFor takes the files and the stack before and after. h is nil for a state that the run has not listed.
func (s *Stack) checkEditFor(ctx context.Context, at place, h *state.Handle, files [2]*stack.Files, configs [2]*stack.Stack, counts counts) error {
	// An edit may be what repairs a configuration.
	before, _ := s.checkoutUsers(ctx, files[0], configs[0], at)
	after, err := s.checkoutUsers(ctx, files[1], configs[1], at)
	if err != nil {
		return err
	}
	ring := keyring{ctx: ctx}
	change := access.Change{Stored: ring.stored(h)}
	theirs, err := s.branchUsers(ctx, at, time.Time{})
	s.markNewer(ctx, &theirs, before)
	before, after = s.vouched(before.with(theirs)), s.vouched(after.with(theirs))
	// Many stacks name one default workspace, and none of them uses it.
	if h != nil && h.WasRead() && !h.Snapshot().Exists {
		isOtherWriter := func(user User) bool { return user.Writes && user.Dir != s.Target.Dir }
		before.Known, after.Known = slices.DeleteFunc(before.Known, isOtherWriter), slices.DeleteFunc(after.Known, isOtherWriter)
	}
	ring.addPrimaries(before, after)
	change.Before, change.Parties, change.Unknowns = ring.parties(before), ring.parties(after), len(after.Unknowns)
	// Without the branch, an edit may still add keys: the write will wait for it.
	if err != nil && (!fault.Is(err, fault.Unmerged) || change.TakesKeysAway()) {
		return err
	}
	return s.explain(slices.DeleteFunc(s.Estate.rule(change), func(o access.Obstacle) bool { return !counts(o, after) }), after, &ring)
}

// vouched leaves out the unknowns, if the user has vouched for them with --ignore-readers.
func (s *Stack) vouched(users Users) Users {
	if !s.Estate.Options.IgnoreReaders {
		return users
	}
	for _, unknown := range users.Unknowns {
		s.Estate.Console.Warn("with --ignore-readers, you vouch for %s.", unknown)
	}
	users.Unknowns = nil
	return users
}

// CheckReadersCanFollow waits for those that have one of the stack's fallbacks for its states, and cannot be edited:
// the unknowns, and readers that only the default branch has. Once it is dropped, nothing says which key they should lose.
func (s *Stack) CheckReadersCanFollow(ctx context.Context) error {
	ring := keyring{ctx: ctx}
	for _, h := range s.All {
		users, err := s.Users(ctx, h)
		if err != nil {
			return ctx.Err() // The edit will fail for the same reason.
		}
		chain, _ := h.Keys.Chain()
		isFallback := func(method *encryption.Method) bool {
			return slices.ContainsFunc(chain[min(1, len(chain)):], func(old *encryption.Method) bool { return ring.add(old) == ring.add(method) })
		}
		users = s.vouched(users)
		for _, user := range users.Known {
			if !user.Writes && !users.inCheckout(user) && slices.ContainsFunc(user.Chain, isFallback) {
				return fault.New(fault.Unmerged, "%s on %s has the old key too, and this checkout does not have it as it is there", user.Name, users.Branch).
					WithHint(updateHint)
			}
		}
		if unknowns := slices.DeleteFunc(users.Unknowns, func(u Unknown) bool { return !slices.ContainsFunc(u.chain, isFallback) }); len(unknowns) > 0 {
			return errUnknowns(unknowns)
		}
	}
	return nil
}
