package rekey

import (
	"cmp"
	"context"

	"github.com/tofuseal/tofuseal/internal/configedit"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/readers"
	"github.com/tofuseal/tofuseal/internal/stack"
)

// withReaders makes one edit of the stack's and its readers', since tofu itself
// writes under a new primary as soon as it is merged.
func withReaders(ctx context.Context, s *estate.Stack, desire Desire) configedit.Func {
	return s.Guarded(ctx, func(draft *stack.Files, in *stack.Stack) (_ *stack.Stack, err error) {
		if in, err = writeKey(s, draft, in); err != nil {
			return nil, err
		}
		if desire != nil {
			if in, err = desire.edit(draft, in); err != nil {
				return nil, err
			}
		}
		states, err := s.ReadStates(draft, nil)
		if len(states) == 0 {
			return in, err
		}
		if err := s.Estate.JudgeReaders(s.Readers.Grant(draft, states...)); err != nil {
			return nil, err
		}
		// It may read itself, or share a file with a reader.
		if in, err = in.Reload(draft); err != nil {
			return nil, err
		}
		// A stop between two files must leave no reader behind the stack.
		draft.Postpone(stack.RealPaths(in.EncryptionFiles()))
		return in, nil
	})
}

// grantAhead gives the readers the key that a person is being asked to give the stack. It returns that advice.
func grantAhead(ctx context.Context, s *estate.Stack, results *estate.Results, desire Desire, advice error) error {
	config := s.Config()
	desired, err := desire(config)
	if err != nil {
		return err
	}
	states, err := s.ReadStates(s.Files(), desired.Over)
	if len(states) == 0 {
		return cmp.Or(err, advice)
	}
	for _, read := range states {
		if primary := read.Chain.Primary(); !primary.Plain() {
			if err := primary.Prove(ctx); err != nil {
				return err
			}
		}
	}
	if _, err = s.EditReaders(ctx, func(draft *stack.Files) []readers.Outcome { return s.Readers.Grant(draft, states...) }); err != nil {
		results.NewRow().Stop(err)
	}
	return advice
}

// settled returns the states that have readers, as they are once the fallbacks are gone.
func settled(s *estate.Stack) ([]readers.State, error) {
	states, err := s.ReadStates(s.Files(), nil)
	for i, state := range states {
		states[i].Chain, states[i].Dropped = state.Chain[:1], state.Chain[1:]
	}
	return states, err
}

// settleReaders takes from the readers whatever the primary does not need.
func settleReaders(ctx context.Context, s *estate.Stack, results *estate.Results) error {
	states, err := settled(s)
	if len(states) == 0 {
		return err
	}
	changed, err := s.EditReaders(ctx, func(draft *stack.Files) []readers.Outcome { return s.Readers.Settle(draft, states...) })
	if changed {
		results.NoteEdit("readers edited")
	}
	return err
}
