package steps

import (
	"context"

	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/report"
)

// EncryptWithFallback makes a key the primary, with plaintext as fallback, and
// encrypts every state that is plaintext.
var EncryptWithFallback = Step{Name: "encrypt-with-fallback", do: encryptWithFallback, after: countRemaining, writes: true}

func encryptWithFallback(ctx context.Context, p *pass) error {
	present, err := p.survey(ctx, p.states, checkPins)
	if err != nil || p.holdBack() || len(present) == 0 {
		return err
	}
	for _, st := range present {
		if err := st.checkFirstKey(); err != nil {
			return err
		}
	}
	return p.convert(ctx, present, conversion{desired: p.withGivenKey(present, true), primary: (*State).primary, due: dueIfPlaintext})
}

// checkFirstKey requires a key, and refuses to displace another.
func (st *State) checkFirstKey() error {
	s := st.subject
	chain, err := st.chainIn(s.stack)
	switch primary := chain.Primary(); {
	case err != nil:
		return err
	case primary.Plain() && s.keys.key == nil:
		return noKey()
	case primary.Plain() || s.keys.key == nil:
		return nil
	}
	key, err := st.bind(s.keys.key)
	if err == nil {
		err = key.Check()
	}
	if err != nil {
		return err
	}
	if declared := st.findDeclared(s.stack, key); declared == nil || declared.Address() != chain.Primary().Address() {
		return fault.New(fault.Usage, "another key is the primary already: %s", chain.Primary().Address()).
			WithHint("Nothing was changed. To change the key, run `tofuseal re-encrypt --key` or `tofuseal run rotate --key`. To use that one, leave out --key.")
	}
	return nil
}

func dueIfPlaintext(_ context.Context, st *State, _ *encryption.Method, _ *report.Result) (string, error) {
	if st.seen.encrypted {
		return "", nil
	}
	return "encrypted", nil
}
