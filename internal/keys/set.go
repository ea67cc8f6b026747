package keys

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/stack"
)

// Stack is where the keys of one stack come from. Its fields change only between a step's tasks.
type Stack struct {
	Keyring *encryption.Keyring
	// Config has the run's own edits, saved or not.
	Config *stack.Stack
	Given  Given

	// primaryOpened is evidence that the configured passphrase is the real one.
	primaryOpened atomic.Bool
	// chains has a boundChain for each workspace, so that its methods are evaluated once.
	chains sync.Map
}

// Set is the keys of one workspace.
type Set struct {
	stack     *Stack
	workspace string
}

// For returns the keys of a workspace.
func (s *Stack) For(workspace string) Set { return Set{s, workspace} }

// Given returns the keys on the command line.
func (s Set) Given() Given { return s.stack.Given }

// Bind returns nil for a key that was not given.
func (s Set) Bind(key *encryption.MethodSpec) (*encryption.Method, error) {
	if key == nil {
		return nil, nil
	}
	return s.stack.Keyring.Bind(*key, s.stack.Config.OpenEvalScope(s.workspace))
}

// Plaintext returns the unencrypted method.
func (s Set) Plaintext() (*encryption.Method, error) { return s.Bind(new(encryption.Plaintext())) }

// ChainIn returns the state's methods as a configuration declares them.
func (s Set) ChainIn(config *stack.Stack) (encryption.Chain, error) {
	if known, ok := s.stack.chains.Load(s.workspace); ok && known.(boundChain).config == config {
		return slices.Clone(known.(boundChain).chain), nil
	}
	chain, err := s.stack.Keyring.Chain(config.Encryption, encryption.State, config.EvalScope(s.workspace))
	if err == nil {
		s.stack.chains.Store(s.workspace, boundChain{config, slices.Clone(chain)})
	}
	return chain, err
}

type boundChain struct {
	config *stack.Stack
	chain  encryption.Chain
}

// Chain returns the primary and its fallbacks, as tofu has them. Where there is
// no configuration, --key stands in front.
func (s Set) Chain() (encryption.Chain, error) {
	chain, err := s.ChainIn(s.stack.Config)
	if err != nil || !s.stack.Config.Detached || s.Given().Key == nil {
		return chain, err
	}
	key, err := s.Bind(s.Given().Key)
	if len(chain) == 0 {
		plain, _ := s.Plaintext()
		chain = encryption.Chain{plain}
	}
	return append(encryption.Chain{key}, chain...), err
}

// Primary is nil where nothing is configured.
func (s Set) Primary() (*encryption.Method, error) {
	chain, err := s.Chain()
	return chain.Primary(), err
}

// GivenMethod returns --key as the configuration has it, or would have it.
func (s Set) GivenMethod() (*encryption.Method, error) {
	key, err := s.Bind(s.Given().Key)
	if err != nil || s.stack.Config.Detached {
		return key, err
	}
	return cmp.Or(s.FindDeclared(s.stack.Config, key), key), nil
}

// FindDeclared returns the method in a configuration's state chain that is --key,
// whatever it is called there, since a provider is never renamed.
func (s Set) FindDeclared(config *stack.Stack, key *encryption.Method) *encryption.Method {
	chain, _ := s.ChainIn(config)
	wanted, identified := key.KeyIdentity()
	given := s.Given()
	for _, method := range chain {
		if method.Plain() {
			continue
		}
		identity, _ := method.KeyIdentity()
		nameFits := !given.Named && !given.Key.Verbatim || given.Named && slices.Equal(method.KeyNames(), key.KeyNames())
		if Same(method, key) || identified && identity == wanted && nameFits {
			return method
		}
	}
	return nil
}

// CheckGivenIsPrimary fails if --key was given, and another key is the primary.
func (s Set) CheckGivenIsPrimary() error {
	primary, err := s.Primary()
	if err != nil || s.Given().Key == nil {
		return err
	}
	given, err := s.GivenMethod()
	if err == nil && !Same(given, primary) && primary.Check() == nil {
		return fault.New(fault.Usage, "--key is not the primary, which is %s", primary.Address()).
			WithHint("Leave out --key, or make it the primary with `tofuseal re-encrypt --key`.")
	}
	return err
}

// BackupMethod returns what encrypts a plaintext for its backup: --backup-key,
// --key or the primary. It is nil only if --plaintext allows that.
func (s Set) BackupMethod() (*encryption.Method, error) {
	given := s.Given()
	switch {
	case given.Backup != nil:
		return s.Bind(given.Backup)
	case given.Key != nil:
		return s.GivenMethod()
	case given.Plaintext:
		return nil, nil
	}
	primary, err := s.Primary()
	if err == nil && primary.Plain() {
		return nil, fault.New(fault.NoKey, "the state is plaintext, and there is no key to encrypt its backup with").
			WithHint("Nothing was changed. Pass --key, or --plaintext to keep the backup unencrypted.")
	}
	return primary, err
}

// Same reports whether two methods open each other's files.
func Same(a, b *encryption.Method) bool {
	first, firstErr := a.Fingerprint()
	second, secondErr := b.Fingerprint()
	return firstErr == nil && secondErr == nil && first == second
}

// ErrNoKey is for a step that needs a key, where none is configured or given.
var ErrNoKey = fault.New(fault.NoKey, "no key is configured for the state").
	WithHint("Pass --key. If TF_ENCRYPTION supplies the key, set that variable as you do for tofu.")
