package audit

import (
	"cmp"
	"context"
	"slices"

	"github.com/tofuseal/tofuseal/internal/audit"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/leftovers"
	"github.com/tofuseal/tofuseal/internal/state"
)

const readableFence = "fenced, but readable; it moved to"

func (a *auditor) live(ctx context.Context, owner leftovers.Owner) error {
	h := owner.State
	if h.Snapshot().Encrypted || owner.Stack.DuplicateOf(h) != "" {
		// Without a key, the copies of a state from OpenTofu 1.7 are still found, but not known as its own.
		_, _ = h.Identify(ctx)
		return ctx.Err()
	}
	content, err := h.Load(ctx)
	if err != nil || !content.Exposes() {
		return cmp.Or(err, content.Problem)
	}
	if content.MovedTo != "" {
		a.find(owner, audit.Finding{Rule: audit.PlaintextSource, Message: readableFence, Names: []string{content.MovedTo}})
	} else {
		a.find(owner, audit.Finding{Rule: audit.PlaintextState, Message: "the live state"})
	}
	a.ledger.Expose(h.String(), audit.Describe(content.Stored).Secrets)
	return nil
}

func (a *auditor) formerLocation(ctx context.Context, owner leftovers.Owner, former leftovers.FormerLocation) {
	live := owner.State
	err := former.Read(ctx, a.estate.Pool, func(_ context.Context, content state.Content) error {
		if content.Lineage != live.Snapshot().Lineage || !content.Exposes() {
			return nil
		}
		message := readableFence
		if content.MovedTo == "" {
			message = "not fenced, and readable; it was copied to"
		}
		a.find(owner, audit.Finding{Rule: audit.PlaintextSource, Location: former.State.String(), Message: message, Names: []string{live.String()}})
		a.ledger.Expose(live.String(), audit.Describe(content.Stored).Secrets)
		return nil
	})
	switch {
	case former.IsGone(err):
	case err != nil:
		a.miss(former.Name, err)
	default:
		a.history(ctx, owner, former.State)
		if unseen := former.State.Store.Traits.UnseenCopies; unseen != "" {
			a.ledger.Miss(audit.Gap{Location: former.State.String(), Message: unseen})
		}
	}
}

// unclaimedSources reports the recorded locations of lineages that are not among the states.
func (a *auditor) unclaimedSources(s *estate.Stack) {
	for _, record := range s.Sources() {
		if !slices.ContainsFunc(s.States, func(h *state.Handle) bool { return h.WasRead() && h.Snapshot().Lineage == record.Lineage }) {
			a.ledger.Miss(audit.Gap{Location: record.Location, Message: "it is the old location of a state that this run did not read"})
		}
	}
}
