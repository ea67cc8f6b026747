package audit

import (
	"context"
	"slices"

	"github.com/tofuseal/tofuseal/internal/audit"
	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/leftovers"
	"github.com/tofuseal/tofuseal/internal/state"
)

// unownedStates compares the states below a URL prefix with those of the stacks beside it.
func (a *auditor) unownedStates(ctx context.Context, records []*estate.Record) {
	// audited is false for a state that is some stack's, but was read only by its URL.
	audited, pinned, hasStacks := map[backups.StateID]bool{}, map[string]bool{}, len(a.estate.Stackless) > 0
	var listed []leftovers.Owner
	for _, record := range records {
		s := record.Stack
		hasStacks = hasStacks || !s.Detached()
		for _, h := range s.All {
			if !s.Detached() {
				audited[h.ID()] = audited[h.ID()] || h.WasRead()
			} else if live := h.Snapshot(); s.Target.Below != "" && live.Exists && !live.Foreign {
				listed = append(listed, leftovers.Owner{Stack: s, State: h})
			}
		}
		for _, location := range s.OtherLocations() {
			pinned[location] = true
		}
	}
	if len(listed) == 0 || !hasStacks && a.estate.Options.Filter.Shard == "" {
		return
	}
	listed = slices.DeleteFunc(listed, func(owner leftovers.Owner) bool {
		h := owner.State
		twice, owned := audited[h.ID()]
		if twice {
			a.ledger.Forget(owner.Stack.Name())
		}
		return owned || pinned[h.Location()] || h.Snapshot().MovedTo != ""
	})
	if options := a.estate.Options; len(listed) > 0 && (options.Filter.Narrows() || len(options.Environments) > 0) {
		a.ledger.Miss(audit.Gap{Location: "unowned states", Message: "this run leaves out stacks or environments, which may be their owners"})
		return
	}
	for _, owner := range listed {
		if err := a.estate.Pool.Do(ctx, func(ctx context.Context) error {
			defer owner.State.Close()
			what, err := describeContent(ctx, owner.State)
			a.find(owner, audit.Finding{Rule: audit.UnownedState, Message: what})
			return err
		}); err != nil {
			a.miss(owner.State.String(), err)
		}
	}
}

// describeContent opens an encrypted state only with a key that the user gave.
func describeContent(ctx context.Context, h *state.Handle) (string, error) {
	live, given := h.Snapshot(), h.Keys.Given()
	form := "plaintext"
	switch {
	case live.Problem != nil:
		return "damaged", nil //nolint:nilerr // That is the finding.
	case live.Encrypted && given.Key == nil && len(given.From) == 0:
		return "encrypted; with --from-key its resources are counted", nil
	case live.Encrypted:
		form = "encrypted"
	}
	opened, err := h.Decrypt(ctx)
	if err != nil && live.Encrypted {
		return "encrypted; no key that was given opens it", ctx.Err()
	}
	if err != nil {
		return form, err
	}
	return form + ", with " + audit.Count(opened.Payload.CountResources(), "resource", "resources"), nil
}

// otherLocations names the states of the stack's directory that this run does not read.
func (a *auditor) otherLocations(s *estate.Stack) {
	if s.Directory != nil && s != s.Directory.Stacks[0] {
		return
	}
	options, pinned := s.Estate.Options, s.OtherLocations()
	for _, location := range pinned {
		if len(options.Environments)+len(options.Inputs.BackendConfig) > 0 {
			a.ledger.Miss(audit.Gap{Location: location, Message: "it is pinned for the same directory, and this run names another environment"})
		} else {
			a.findIn(s, audit.Finding{Rule: audit.UncheckedLocation, Location: location, Message: "pinned, but no environment of the stack leads there"})
		}
	}
	names, _ := s.Unchecked()
	for _, name := range names {
		if !slices.Contains(pinned, name) {
			a.ledger.Miss(audit.Gap{Location: s.Name(), Message: "this run does not cover " + name})
		}
	}
}
