package readers

import (
	"context"
	"maps"
	"slices"

	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	index "github.com/tofuseal/tofuseal/internal/readers"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/stack"
)

// grant gives --key to the data sources whose states are under it. If none is, the producer is
// waiting for its readers, and the key goes ahead to the one state that is read, or to those that are named.
func (step Step) grant(ctx context.Context, s *estate.Stack, sources []source) error {
	var under, ahead []index.State
	finished := map[string]index.State{}
	locations := map[string]bool{}
	for _, one := range sources {
		key, err := one.state.Keys.Bind(s.Keys.Given.Key)
		if err != nil {
			return err
		}
		state, snapshot := estate.AsRead(one.state), one.state.Snapshot()
		// The producer may know the key by another name, and tofu looks for that name alone.
		if named := key.NamedFor(snapshot.KeyNames); snapshot.Encrypted && opens(ctx, one, encryption.Chain{named}) == nil {
			state.Chain = encryption.Chain{named}
			under = append(under, state)
			// A producer in this repository takes its old key out itself, when it drops its fallback.
			if s.Readers.IsForeign(s.Files(), one.Read) {
				state.Chain = slices.Concat(finished[one.Location].Chain, givenAhead(ctx, s, one), state.Chain)
				finished[one.Location] = state
			}
			continue
		}
		// It needs another key than this one first.
		if check(ctx, s, s.Files(), one) != nil {
			continue
		}
		if err := key.Prove(ctx); err != nil {
			return err
		}
		if state.Chain = (encryption.Chain{key}); !snapshot.Encrypted {
			plain, _ := one.state.Keys.Plaintext()
			state.Chain = append(state.Chain, plain)
		}
		ahead, locations[one.Location] = append(ahead, state), true
	}
	switch {
	case len(step.Sources) > 0 || len(under) == 0 && len(locations) == 1:
		under = append(under, ahead...)
	case len(under) == 0 && len(ahead) > 0:
		return fault.New(fault.Usage, "none of the %d states that this stack reads is under that key yet", len(locations)).
			WithHint("Nothing was changed. Name each data source that will need it with --source.")
	}
	changed, err := s.EditReaders(ctx, func(draft *stack.Files) []index.Outcome {
		return slices.Concat(s.Readers.GrantIn(draft, s.Target.Dir, under...), s.Readers.SettleIn(draft, s.Target.Dir, slices.Collect(maps.Values(finished))...))
	})
	for _, one := range sources {
		if changed && slices.ContainsFunc(under, one.IsAt) {
			one.row.Outcome = report.Changed
			one.row.Note("its entry was edited; commit the configuration")
		}
	}
	return err
}

// givenAhead returns the methods in front of the one that opens the state. The producer may be about to take one of those.
func givenAhead(ctx context.Context, s *estate.Stack, one source) encryption.Chain {
	chain, _, _ := s.Readers.ChainOf(s.Files(), one.Read)
	return chain[:max(0, slices.IndexFunc(chain, func(method *encryption.Method) bool { return opens(ctx, one, encryption.Chain{method}) == nil }))]
}
