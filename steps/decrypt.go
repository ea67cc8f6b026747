package steps

import (
	"context"
	"slices"

	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/stack"
)

// Decrypt is the way back: the states are plaintext, and the configuration says so.
var Decrypt = Step{Name: "decrypt", do: decrypt, writes: true}

func decrypt(ctx context.Context, p *pass) error {
	present, err := p.survey(ctx, p.states, checkPins)
	if err != nil || p.holdBack() || len(present) == 0 {
		return err
	}
	if p.keys.key != nil {
		p.keys.from, p.keys.key = append(p.keys.from, p.keys.key), nil
	}
	c := conversion{desired: plainInFront, due: dueIfEncrypted, primary: func(st *State) (*encryption.Method, error) {
		return st.bind(new(encryption.Plaintext()))
	}}
	if err := p.convert(ctx, present, c); err != nil || p.stopped() || p.halted || p.stack.Detached {
		return err
	}
	if p.narrowed() {
		p.say("%s: the key stays as a fallback, for the workspaces that were left out. Run `tofuseal decrypt` on all of them to remove it.", p.target.Name)
		return nil
	}
	return p.dropFallbacks(ctx, present)
}

// plainInFront leaves alone a stack that has no encryption for its state.
func plainInFront(in *stack.Stack) (stack.DesiredEncryption, error) {
	former := in.Encryption.Targets[encryption.State].Methods()
	if len(former) == 0 {
		return stack.DesiredEncryption{}, nil
	}
	r := rekeying{}
	if i := slices.IndexFunc(former, isPlainAddress); i >= 0 {
		r.primary = former[i]
	} else {
		r.primary, r.add = plainMethod(in.Encryption)
	}
	desired := r.desired(in.Encryption)
	if in.Encryption.Targets[encryption.Plan] == nil {
		desired.Targets = desired.Targets[:1]
	}
	return desired, nil
}

func dueIfEncrypted(_ context.Context, st *State, _ *encryption.Method, _ *report.Result) (string, error) {
	if st.seen.encrypted {
		return "decrypted", nil
	}
	return "", nil
}
