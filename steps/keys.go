package steps

import (
	"context"
	"slices"

	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/stack"
)

// givenKeys are the keys on the command line. One that is not given is nil.
type givenKeys struct {
	key, backup *encryption.MethodSpec
	from        []*encryption.MethodSpec
}

func (s *Subject) parseKeys(workspaces []string) (keys givenKeys, err error) {
	parse := func(text, name string) *encryption.MethodSpec {
		if text == "" || err != nil {
			return nil
		}
		var spec encryption.MethodSpec
		spec, err = s.keyring.ParseKey(encryption.KeyForm{Text: text, Name: name, Workspaces: workspaces}.ForStack(s.target.placeholder()))
		return &spec
	}
	keys.key, keys.backup = parse(s.Key, s.KeyName), parse(s.BackupKey, "")
	for _, text := range s.FromKeys {
		if key := parse(text, ""); key != nil {
			keys.from = append(keys.from, key)
		}
	}
	return keys, err
}

// bind returns nil for a key that was not given.
func (st *State) bind(key *encryption.MethodSpec) (*encryption.Method, error) {
	if key == nil {
		return nil, nil
	}
	return st.subject.keyring.Bind(*key, st.subject.stack.OpenEvalScope(st.workspace))
}

// chainIn returns the state's methods as a configuration declares them.
func (st *State) chainIn(in *stack.Stack) (encryption.Chain, error) {
	return st.subject.keyring.Chain(in.Encryption, encryption.State, in.EvalScope(st.workspace))
}

// chain returns the primary and its fallbacks, as tofu has them. Where there is
// no configuration, --key stands in front.
func (st *State) chain() (encryption.Chain, error) {
	s := st.subject
	chain, err := st.chainIn(s.stack)
	if err != nil || !s.stack.Detached || s.keys.key == nil {
		return chain, err
	}
	key, err := st.bind(s.keys.key)
	if len(chain) == 0 {
		plain, _ := st.bind(new(encryption.Plaintext()))
		chain = encryption.Chain{plain}
	}
	return append(encryption.Chain{key}, chain...), err
}

// primary is nil where nothing is configured.
func (st *State) primary() (*encryption.Method, error) {
	chain, err := st.chain()
	return chain.Primary(), err
}

// underAnyName binds keys so that they open files whatever their metadata is called.
func (st *State) underAnyName(keys ...*encryption.MethodSpec) (encryption.Chain, error) {
	var chain encryption.Chain
	for _, key := range keys {
		method, err := st.bind(key)
		if err != nil {
			return nil, err
		}
		if method != nil {
			chain = append(chain, method.UnderAnyName())
		}
	}
	return chain, nil
}

// open gets the payload with the chain, or else with --from-key. The payload
// itself is nil if an earlier step has opened and dropped it.
func (st *State) open(ctx context.Context) (encryption.Opened, error) {
	chain, err := st.chain()
	if err != nil {
		return encryption.Opened{}, err
	}
	// A primary that cannot be evaluated has no fingerprint, and Open says why.
	front, _ := chain.Primary().Fingerprint()
	if seen := st.seen; seen != nil && seen.opened != nil && (seen.openedFor == front || !seen.encrypted) {
		return *seen.opened, nil
	}
	seen, err := st.load(ctx)
	if err != nil {
		return encryption.Opened{}, err
	}
	if !seen.exists {
		return encryption.Opened{}, st.missing()
	}
	extra, err := st.underAnyName(st.subject.keys.from...)
	if err != nil {
		return encryption.Opened{}, err
	}
	opened, err := slices.Concat(chain, extra).Open(ctx, seen.content())
	if err != nil {
		return opened, err
	}
	if len(chain) == 0 {
		opened.Level++ // Level 0 is the primary's alone.
	}
	if seen.encrypted && opened.Level == 0 {
		st.subject.primaryOpened.Store(true)
	}
	// Envelopes from OpenTofu 1.7 have these only inside.
	seen.lineage, seen.serial, seen.blank = opened.Payload.Lineage, opened.Payload.Serial, opened.Payload.Blank
	seen.opened, seen.openedFor = &opened, front
	return opened, seen.problem
}

// openFully is like open, but always has the payload.
func (st *State) openFully(ctx context.Context) (encryption.Opened, error) {
	if _, err := st.load(ctx); err != nil {
		return encryption.Opened{}, err
	}
	return st.open(ctx)
}

// identify returns a sight whose lineage and serial are known. That seldom takes a key.
func (st *State) identify(ctx context.Context) (*sight, error) {
	seen, err := st.look(ctx)
	if err == nil && seen.encrypted && seen.lineage == "" {
		_, err = st.open(ctx)
		seen = st.seen
	}
	return seen, err
}

// isUnder reports whether the primary alone reads a state that has been opened.
func (seen *sight) isUnder(primary *encryption.Method) bool {
	if primary.Plain() {
		return !seen.encrypted
	}
	return seen.encrypted && seen.opened.Level == 0
}

// requirePrimary fails unless the primary alone opens the state.
func (st *State) requirePrimary(ctx context.Context) error {
	primary, err := st.primary()
	if err != nil {
		return err
	}
	if _, err := st.open(ctx); err != nil || st.seen.isUnder(primary) {
		return err
	}
	if !st.seen.encrypted {
		return notEncrypted()
	}
	step := "re-encrypt"
	if primary.Plain() {
		step = "decrypt"
	}
	return fault.New(fault.NeedsFallback, "the primary does not open the state; only %s does", st.seen.opened.Method.Address()).
		WithHint("Nothing was changed. Run `tofuseal %s` first.", step)
}

func notEncrypted() error {
	return fault.New(fault.NotEncrypted, "the state is plaintext").WithHint("Nothing was changed. Run `tofuseal encrypt-with-fallback` first.")
}

func noKey() error {
	return fault.New(fault.NoKey, "no key is configured for the state").
		WithHint("Pass --key. If TF_ENCRYPTION supplies the key, set that variable as you do for tofu.")
}

// checkWritable refuses a method whose arguments are wrong, or whose passphrase
// is no more than a variable's default.
func (st *State) checkWritable(method *encryption.Method) error {
	if method.Plain() {
		return nil
	}
	if err := method.Check(); err != nil {
		return err
	}
	if name, found := st.subject.stack.Defaulted(method.Passphrases()); found && !st.subject.primaryOpened.Load() {
		return fault.New(fault.Config, "the passphrase would be the default of the variable %q, which is often a placeholder", name).
			WithHint("Set TF_VAR_%s to the passphrase that tofu runs with, even if it is that default.", name)
	}
	return nil
}

func (st *State) newSealer(ctx context.Context, method *encryption.Method) (*encryption.Sealer, error) {
	if err := st.checkWritable(method); err != nil {
		return nil, err
	}
	return method.NewSealer(ctx)
}

// secretArguments names the arguments, of key providers and backends, whose values are never shown.
func (r *Run) secretArguments() []string {
	return slices.Concat(r.keyring.SecretArguments(), r.Backends.SecretArguments())
}
