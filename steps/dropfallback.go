package steps

import (
	"context"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/stack"
)

// DropFallback removes the fallbacks, once the primary alone opens every workspace.
var DropFallback = Step{Name: "drop-fallback", do: dropFallback}

func dropFallback(ctx context.Context, p *pass) error {
	present, err := p.survey(ctx, p.all, func(ctx context.Context, st *State, row *report.Result) error {
		if err := checkPins(ctx, st, row); err != nil {
			return err
		}
		if err := st.checkGivenIsPrimary(); err != nil {
			return err
		}
		return st.requirePrimary(ctx)
	})
	if err != nil || p.holdBack() || len(present) == 0 {
		return err
	}
	if p.stack.Detached {
		return p.printWish(p.givenKeyAlone)
	}
	return p.dropFallbacks(ctx, present)
}

// checkGivenIsPrimary requires a primary, and that --key, if given, is it.
func (st *State) checkGivenIsPrimary() error {
	primary, err := st.primary()
	switch {
	case err != nil:
		return err
	case primary == nil && !st.seen.encrypted:
		return notEncrypted()
	case primary == nil:
		return noKey()
	case st.subject.keys.key == nil:
		return nil
	}
	given, err := st.givenMethod()
	if err == nil && !sameKey(given, primary) && primary.Check() == nil {
		return fault.New(fault.Usage, "--key is not the primary, which is %s", primary.Address()).
			WithHint("Leave out --key, or make it the primary with `tofuseal re-encrypt --key`.")
	}
	return err
}

func (s *Subject) givenKeyAlone(in *stack.Stack) (stack.DesiredEncryption, error) {
	if s.keys.key == nil {
		return primariesAlone(in)
	}
	desired := stack.DesiredEncryption{Add: []encryption.MethodSpec{*s.keys.key}}
	for _, name := range []encryption.TargetName{encryption.State, encryption.Plan} {
		desired.Targets = append(desired.Targets, stack.DesiredTarget{Name: name, Methods: []string{s.keys.key.Method()}, Enforced: true})
	}
	return desired, nil
}

func primariesAlone(in *stack.Stack) (stack.DesiredEncryption, error) {
	var desired stack.DesiredEncryption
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

// dropFallbacks is called once the primary alone has opened every state that is present.
func (p *pass) dropFallbacks(ctx context.Context, present []*State) error {
	target := p.stack.Encryption.Targets[encryption.State]
	if target == nil {
		return nil
	}
	if err := p.findReaders(ctx); err != nil {
		return err
	}
	f := &finale{pass: p, primary: target.Method}
	if len(target.Fallbacks) > 0 {
		if !p.store.spelled() && !p.LastLocation {
			return p.otherLocationsError()
		}
		// tofu makes a key even to read, so decrypting alone proves too little.
		p.each(ctx, present, func(ctx context.Context, st *State, _ *report.Result) error {
			primary, err := st.primary()
			if err != nil || primary.Plain() {
				return err
			}
			return primary.Prove(ctx)
		})
		if p.holdBack() {
			return nil
		}
		f.notice = p.backupsNeedingFallbacks(ctx, present)
	}
	p.finale = f
	return nil
}

func (s *Subject) otherLocationsError() error {
	others := "No other location is pinned."
	if locations := s.otherLocations(); len(locations) > 0 {
		others = "Also pinned: " + strings.Join(locations, ", ") + "."
	}
	return fault.New(fault.OtherLocations, "the backend block is partial or computed, so this directory may serve other locations that still need the fallback").
		WithHint("%s Run the same command for each, and pass --last-location with the last.", others)
}

func (p *pass) backupsNeedingFallbacks(ctx context.Context, present []*State) []string {
	var paths []string
	for _, st := range present {
		chain, _ := st.chain()
		fallbacks := slices.DeleteFunc(slices.Clone(chain[1:]), (*encryption.Method).Plain)
		if len(fallbacks) == 0 {
			continue
		}
		earlier, err := st.earlierBackups(ctx)
		if err != nil {
			p.warn("%v. Some may need a key that is dropped.", err)
		}
		for _, backup := range slices.Concat(earlier, st.taken) {
			opens := func(method *encryption.Method) bool { return method.MayOpen(backup.Keys) }
			if !opens(chain.Primary()) && slices.ContainsFunc(fallbacks, opens) {
				paths = append(paths, backup.Path+" ("+strings.Join(backup.Keys, ", ")+")")
			}
		}
	}
	return paths
}
