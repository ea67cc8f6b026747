package rekey

import (
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/state"
)

// newPrimary says what the chains for state and plan should come to.
type newPrimary struct {
	// address is the method's, and add what has to be declared for it.
	address string
	add     []encryption.MethodSpec
	// acceptPlaintext puts the unencrypted method in the chains.
	acceptPlaintext bool
	// everyPlan also takes over a plan that has a key of its own.
	everyPlan bool
}

// over puts the primary in front of the whole former chain.
func (p newPrimary) over(config *encryption.Config) stack.DesiredEncryption {
	desired := stack.DesiredEncryption{Add: p.add}
	state, plan := config.Targets[encryption.State], config.Targets[encryption.Plan]
	names := []encryption.TargetName{encryption.State}
	if p.everyPlan || plan == nil || config.IsPlain(plan.Method) || slices.Contains(state.Methods(), plan.Method) {
		names = append(names, encryption.Plan)
	}
	for _, name := range names {
		former := config.Targets[name]
		methods := append([]string{p.address}, slices.DeleteFunc(former.Methods(), func(address string) bool { return address == p.address })...)
		if p.acceptPlaintext && !slices.ContainsFunc(methods, config.IsPlain) {
			plain, add := plainMethod(config)
			methods = append(methods, plain)
			desired.Add = append(desired.Add, add...)
		}
		enforced := former != nil && former.Enforced && !p.acceptPlaintext && !slices.ContainsFunc(methods, isPlainAddress)
		desired.Targets = append(desired.Targets, stack.DesiredTarget{Name: name, Methods: methods, Enforced: enforced})
	}
	return desired
}

func isPlainAddress(address string) bool {
	return strings.HasPrefix(address, "method."+encryption.Unencrypted+".")
}

// plainMethod reuses an unencrypted method that is declared.
func plainMethod(config *encryption.Config) (address string, add []encryption.MethodSpec) {
	addresses := config.Addresses()
	if i := slices.IndexFunc(addresses, isPlainAddress); i >= 0 {
		return addresses[i], nil
	}
	return encryption.Plaintext().Method(), []encryption.MethodSpec{encryption.Plaintext()}
}

// FirstKey is for a rollout: --key or the primary in front, and plaintext accepted while a state needs that.
func FirstKey(s *estate.Stack, present []*state.Handle) Desire { return keyInFront(s, present, true) }

// NewKey is for a rotation: --key in front of the former chain. It is nil without --key.
func NewKey(s *estate.Stack, present []*state.Handle) Desire {
	if s.Keys.Given.Key == nil {
		return nil
	}
	return keyInFront(s, present, false)
}

// keyInFront lets a stack that had no encryption accept plaintext for as long as any state, seen or not, may need that.
func keyInFront(s *estate.Stack, present []*state.Handle, encrypting bool) Desire {
	anyPlain := slices.ContainsFunc(present, func(h *state.Handle) bool { return !h.Snapshot().Encrypted })
	return func(in *stack.Stack) (stack.DesiredEncryption, error) {
		former, given := in.Encryption.Targets[encryption.State].Methods(), s.Keys.Given.Key != nil
		p := newPrimary{everyPlan: encrypting && given}
		p.acceptPlaintext = anyPlain && encrypting || len(former) == 0 && (anyPlain || s.Narrowed() || !s.Store.Fixed() || s.Environment != "")
		if !given {
			p.address = former[0]
			return p.over(in.Encryption), nil
		}
		var err error
		if p.address, p.add, err = keyAddress(s.Keys, in, present); err != nil {
			return stack.DesiredEncryption{}, err
		}
		if !encrypting && len(former) > 0 && former[0] == p.address {
			return stack.DesiredEncryption{}, nil
		}
		return p.over(in.Encryption), nil
	}
}

// PlaintextInFront is for the way back. It leaves alone a stack that has no encryption for its state.
func PlaintextInFront(in *stack.Stack) (stack.DesiredEncryption, error) {
	former := in.Encryption.Targets[encryption.State].Methods()
	if len(former) == 0 {
		return stack.DesiredEncryption{}, nil
	}
	var p newPrimary
	if i := slices.IndexFunc(former, isPlainAddress); i >= 0 {
		p.address = former[i]
	} else {
		p.address, p.add = plainMethod(in.Encryption)
	}
	desired := p.over(in.Encryption)
	if in.Encryption.Targets[encryption.Plan] == nil {
		desired.Targets = desired.Targets[:1]
	}
	return desired, nil
}

// PrimariesAlone is for the end of a rollout or rotation: no fallback, and encryption enforced.
func PrimariesAlone(in *stack.Stack) (desired stack.DesiredEncryption, _ error) {
	for _, name := range []encryption.TargetName{encryption.State, encryption.Plan} {
		if methods := in.Encryption.Targets[name].Methods(); len(methods) > 0 {
			desired.Targets = append(desired.Targets, stack.DesiredTarget{Name: name, Methods: methods[:1], Enforced: !isPlainAddress(methods[0])})
		}
	}
	return desired, nil
}

func hasFallbacks(in *stack.Stack) bool {
	return len(in.Encryption.Targets[encryption.State].Methods()) > 1 || len(in.Encryption.Targets[encryption.Plan].Methods()) > 1
}
