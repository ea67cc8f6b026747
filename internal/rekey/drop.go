package rekey

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/tofuseal/tofuseal/internal/configedit"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/internal/workers"
)

// CheckDrop finds what speaks against dropping a stack's fallbacks, once the
// primary alone has opened every state that is present.
func CheckDrop(ctx context.Context, s *estate.Stack, results *estate.Results, present []*state.Handle) error {
	target := s.Config().Encryption.Targets[encryption.State]
	if target == nil {
		return nil
	}
	if err := s.FindReaders(ctx); err != nil || len(target.Fallbacks) == 0 {
		return err
	}
	if err := cmp.Or(checkLocations(s), s.CheckReadersCanFollow(ctx)); err != nil {
		return err
	}
	// tofu makes a key even to read, so decrypting alone proves too little.
	results.ForEachState(ctx, present, func(ctx context.Context, h *state.Handle, _ *report.Result) error {
		primary, err := h.Keys.Primary()
		if err != nil || primary.Plain() {
			return err
		}
		return primary.Prove(ctx)
	})
	results.AbortIfAnyFailed()
	return nil
}

// checkLocations waits for the locations that this run has not read, unless the user vouches for them.
func checkLocations(s *estate.Stack) error {
	names, open := s.Unchecked()
	switch {
	case len(names) == 0 && !open:
		return nil
	case s.Estate.Options.LastLocation:
		if len(names) > 0 {
			s.Estate.Console.SayOnce("%s: with --last-location, you vouch that these need no fallback: %s.", s.Name(), strings.Join(names, ", "))
		}
		return nil
	case open:
		others := "No other location is pinned."
		if len(names) > 0 {
			others = "Not checked: " + strings.Join(names, ", ") + "."
		}
		return fault.New(fault.OtherLocations, "the backend block is partial or computed, so this directory may serve other locations that still need the fallback").
			WithHint("%s Run the same command for each, and pass --last-location with the last; or name them all with {env} in one run.", others)
	}
	return fault.New(fault.OtherLocations, "these were not checked, and may still need the fallback: %s", strings.Join(names, ", ")).
		WithHint("Cover them in one run. If that cannot be done, run the same command for each, and pass --last-location with the last.")
}

// DropFallbacks edits the stacks that have passed CheckDrop in that step, and every step after it.
// It comes after all stacks, because they share files and read each other's states.
func DropFallbacks(ctx context.Context, e *estate.Estate, step string, records []*estate.Record) {
	sharers := newSharerCheck(step, records)
	var ready []*estate.Record
	for _, record := range records {
		results := record.Passed(step)
		switch {
		case results == nil || record.Stack.Config().Encryption.Targets[encryption.State] == nil || record.Stack.Detached():
		case record.Stopped():
			for _, row := range results.Open() {
				row.Note("the fallbacks stay, since a later step did not succeed")
			}
		case !results.Stop(cmp.Or(ctx.Err(), sharers.check(record.Stack))).Stopped():
			ready = append(ready, record)
		}
	}
	workers.Each(ready, e.Pool.Size(), func(_ int, record *estate.Record) {
		record.Passed(step).Stop(tryDrop(ctx, record.Stack))
	})
	var notices atomic.Int64
	workers.Each(slices.DeleteFunc(ready, (*estate.Record).Stopped), e.Pool.Size(), func(_ int, record *estate.Record) {
		s, results := record.Stack, record.Passed(step)
		// The readers come first: the stack's fallback is the only record of which key they have to lose.
		if results.Stop(settleReaders(ctx, s, results)).Stopped() {
			return
		}
		changed, err := drop(ctx, s, results)
		if changed {
			nameBackupsOfDroppedKeys(ctx, s, &notices)
		}
		results.Stop(err)
	})
}

// tryDrop asks the rule, and saves nothing.
func tryDrop(ctx context.Context, s *estate.Stack) error {
	states, err := settled(s)
	if len(states) == 0 {
		return err
	}
	switch _, err := dropEdit(ctx, s)(s.Files().Draft(), s.Config()); {
	case err == nil:
		s.Readers.WillSettle(states...)
	case !fault.Is(err, fault.ManualEdit):
		return err
	}
	return nil
}

func dropEdit(ctx context.Context, s *estate.Stack) configedit.Func {
	primary := s.Config().Encryption.Targets[encryption.State].Method
	return s.Guarded(ctx, func(draft *stack.Files, in *stack.Stack) (*stack.Stack, error) {
		if target := in.Encryption.Targets[encryption.State]; target == nil || target.Method != primary {
			return nil, fault.New(fault.Conflict, "the primary changed while the states were checked").
				WithHint("No fallback was dropped. Stacks that share a file must share its key. Run the same command again.")
		}
		edited, err := Desire(PrimariesAlone).edit(draft, in)
		if err != nil {
			return nil, err
		}
		return edited.RemoveUnusedVariables(draft)
	})
}

func drop(ctx context.Context, s *estate.Stack, results *estate.Results) (changed bool, err error) {
	changed, err = s.SaveEdit(dropEdit(ctx, s))
	switch hadFallbacks := hasFallbacks(s.Config()); {
	case fault.Is(err, fault.ManualEdit) && !hadFallbacks:
		for _, row := range results.Open() {
			row.Note("no fallback; enforced = true is not set, and has to be set by hand")
		}
		return false, nil
	case changed && hadFallbacks:
		results.NoteEdit("fallbacks dropped; commit the configuration")
	case changed:
		results.NoteEdit("configuration edited; commit it")
	}
	return changed, err
}

// sharerCheck lets a shared file lose its fallbacks only when all its stacks have passed.
type sharerCheck struct {
	// passed tells, by directory, whether a stack of this run can do without its fallbacks.
	passed map[string]bool
	// failed has, by directory, the environments that cannot.
	failed map[string][]string
	// lacking remembers, by shared file, the stacks that have not passed.
	lacking map[string][]string
}

func newSharerCheck(step string, records []*estate.Record) sharerCheck {
	c := sharerCheck{map[string]bool{}, map[string][]string{}, map[string][]string{}}
	for _, record := range records {
		s := record.Stack
		passed := record.Passed(step) != nil && !record.Stopped()
		if record.Outcome() == report.Absent && len(record.Rows()) > 0 && !s.Narrowed() {
			names, open := s.Unchecked()
			passed = len(names) == 0 && !open || s.Estate.Options.LastLocation
		}
		if !passed {
			c.failed[s.Target.Dir] = append(c.failed[s.Target.Dir], s.Environment)
		}
		c.passed[s.Target.Dir] = len(c.failed[s.Target.Dir]) == 0
	}
	delete(c.passed, unseenStacks)
	return c
}

func (c sharerCheck) check(s *estate.Stack) error {
	if !hasFallbacks(s.Config()) {
		return nil
	}
	if failed := c.failed[s.Target.Dir]; len(failed) > 0 {
		return fault.New(fault.OtherLocations, "these environments may still need the fallback: %s", strings.Join(failed, ", ")).
			WithHint("It goes when they all pass in one run. If they need different logins, run each with --env, and pass --last-location with the last.")
	}
	files, err := sharedFiles(s)
	for path, sharers := range files {
		if _, known := c.lacking[path]; !known {
			c.lacking[path] = slices.DeleteFunc(slices.Clone(sharers), func(dir string) bool {
				return c.passed[dir] || dir == unseenStacks && s.Estate.Options.LastLocation
			})
		}
		switch lacking := c.lacking[path]; {
		case len(lacking) == 0:
		case lacking[0] == unseenStacks:
			return fault.New(fault.OtherLocations, "%s lies outside the work tree, so stacks that cannot be seen may need its fallback", disk.Display(path)).
				WithHint("Run the command from a directory that holds them all, or pass --last-location if no other needs it.")
		default:
			var names []string
			for _, dir := range lacking {
				if dir != unseenStacks {
					names = append(names, disk.Display(dir))
				}
			}
			return fault.New(fault.OtherLocations, "%s is shared with stacks that may still need the fallback: %s", disk.Display(path), report.Some(names)).
				WithHint("It goes when they all pass in one run, such as `tofuseal drop-fallback ./...` with no --shard.")
		}
	}
	return err
}
