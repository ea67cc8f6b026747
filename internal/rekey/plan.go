package rekey

import (
	"cmp"
	"context"

	"github.com/tofuseal/tofuseal/internal/configedit"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/state"
)

// Desire works out the encryption block that a step needs, from a stack as it is.
type Desire func(*stack.Stack) (stack.DesiredEncryption, error)

func (d Desire) edit(draft *stack.Files, in *stack.Stack) (*stack.Stack, error) {
	desired, err := d(in)
	if err != nil {
		return nil, err
	}
	return in.EditEncryption(draft, desired)
}

// Plan tries the edit to a stack and its readers, and saves nothing. A file or URL has its block printed instead.
func Plan(ctx context.Context, s *estate.Stack, results *estate.Results, desire Desire) (*configedit.Edit, error) {
	if s.Detached() {
		return nil, Print(s, desire)
	}
	if err := cmp.Or(s.FindReaders(ctx), checkKeyPerStack(s)); err != nil {
		return nil, err
	}
	edit, err := s.PlanEdit(withReaders(ctx, s, desire))
	if fault.Is(err, fault.ManualEdit) {
		return nil, grantAhead(ctx, s, results, desire, err)
	}
	if edit == nil || err != nil {
		return nil, err
	}
	primary, err := s.States[0].Keys.Primary()
	if err != nil || primary.Plain() {
		return edit, err
	}
	if err := cmp.Or(s.CheckKeyIsShared(ctx, s.States[0], primary), checkEnvironments(ctx, s)); err != nil {
		return nil, err
	}
	warning, err := s.Config().CheckVersion(primary.NewestFeature())
	if warning != "" {
		s.Estate.Console.Warn("%s.", warning)
	}
	return edit, err
}

// Print shows the block that the owner of a file or URL needs.
func Print(s *estate.Stack, desire Desire) error {
	if desire == nil {
		return nil
	}
	config := s.Config()
	desired, err := desire(config)
	if err == nil && !desired.HoldsIn(config.Encryption) {
		s.Estate.Console.SayOnce("A file or URL has no configuration to edit. Its owner's encryption block has to say:\n\n%s\n", desired.Text(config.Encryption))
	}
	return err
}

// warnOfVersion is for a key that its owner configured, which is not ours to refuse.
func warnOfVersion(s *estate.Stack, h *state.Handle) {
	if primary, _ := h.Keys.Primary(); !primary.Plain() {
		if warning, err := s.Config().CheckVersion(primary.NewestFeature()); err != nil {
			s.Estate.Console.Warn("%v.", err)
		} else if warning != "" {
			s.Estate.Console.Warn("%s.", warning)
		}
	}
}

// writeKey makes the files say what TF_ENCRYPTION does, so that others get the key with the merge.
func writeKey(s *estate.Stack, draft *stack.Files, in *stack.Stack) (*stack.Stack, error) {
	edited, secrets, err := in.WriteKey(draft)
	if err == nil && edited != in {
		s.Estate.Console.SayOnce("The edit puts the value of TF_ENCRYPTION into the files. Once it is made, unset that variable, since it would override them.")
		for _, name := range secrets {
			s.Estate.Console.SayOnce("No secret is written. Whatever runs the stack needs TF_VAR_%s.", name)
		}
	}
	return edited, err
}
