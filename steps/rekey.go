package steps

import (
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/stack"
)

// givenMethod returns --key as the configuration has it, or would have it.
func (st *State) givenMethod() (*encryption.Method, error) {
	s := st.subject
	key, err := st.bind(s.keys.key)
	if err != nil || s.stack.Detached {
		return key, err
	}
	if declared := st.findDeclared(s.stack, key); declared != nil {
		return declared, nil
	}
	return key, nil
}

// findDeclared returns the method in a stack's state chain that is that key,
// whatever it is called there, since a provider is never renamed.
func (st *State) findDeclared(in *stack.Stack, key *encryption.Method) *encryption.Method {
	s := st.subject
	chain, _ := st.chainIn(in)
	wanted, identified := key.KeyIdentity()
	named := s.KeyName != "" || s.keys.key.Verbatim
	for _, method := range chain {
		if method.Plain() {
			continue
		}
		identity, _ := method.KeyIdentity()
		if sameKey(method, key) || identified && identity == wanted && (!named || s.KeyName != "" && slices.Equal(method.KeyNames(), key.KeyNames())) {
			return method
		}
	}
	return nil
}

// keyAddress returns the address of --key's method in a stack, and what has to
// be declared for it. It must be one method for all the states.
func (s *Subject) keyAddress(in *stack.Stack, states []*State) (string, []encryption.MethodSpec, error) {
	var addresses []string
	var key *encryption.Method
	for _, st := range states {
		var err error
		if key, err = st.bind(s.keys.key); err != nil {
			return "", nil, err
		}
		if err := key.Check(); err != nil {
			return "", nil, err
		}
		if declared := st.findDeclared(in, key); declared != nil {
			addresses = append(addresses, declared.Address())
		}
	}
	if len(addresses) == len(states) && len(slices.Compact(addresses)) == 1 && (len(states) > 1 || !s.variesAlone(in, states[0], key)) {
		return addresses[0], nil, nil
	}
	if s.variesAlone(in, states[0], key) {
		return "", nil, fault.New(fault.Usage, "the primary depends on the workspace, and --key does not").
			WithHint("One key would replace those of all workspaces. Put {workspace} in --key, or terraform.workspace in a key file.")
	}
	spec, err := s.fit(in, states[0], key)
	return spec.Method(), []encryption.MethodSpec{spec}, err
}

// variesAlone reports whether the primary depends on the workspace while key does not.
func (s *Subject) variesAlone(in *stack.Stack, st *State, key *encryption.Method) bool {
	chain, _ := st.chainIn(in)
	return !chain.Primary().Plain() && in.DependsOnWorkspace(chain.Primary().Expressions()) && !in.DependsOnWorkspace(key.Expressions())
}

// fit checks that blocks which already have the key's names are that key.
func (s *Subject) fit(in *stack.Stack, st *State, key *encryption.Method) (encryption.MethodSpec, error) {
	spec := *s.keys.key
	for {
		own, err := encryption.ParseText([]byte(spec.Text()), "--key")
		if err != nil {
			return spec, err
		}
		taken := in.Encryption.Blocks[spec.Method()] != nil
		for address, block := range in.Encryption.Blocks {
			own.Blocks[address] = block
		}
		merged, err := s.keyring.Method(own, spec.Method(), in.OpenEvalScope(st.workspace))
		if err == nil && sameKey(merged, key) && !s.clashesInChain(in, st, merged) {
			return spec, nil
		}
		if !taken {
			return spec, fault.New(fault.Usage, "the configuration has another key under the name %s", strings.Join(key.KeyNames(), ", ")).
				WithHint("Two keys cannot share a name. Pass another --key-name. To change a passphrase and keep its name, set the new value and pass the old one with --from-key.")
		}
		// A method's name is stored nowhere, so it can give way.
		address := spec.Method()
		spec = spec.Renamed(address, address[strings.LastIndex(address, ".")+1:]+"_new", false)
	}
}

// clashesInChain reports whether another provider in the chain stores its metadata under one of the method's names.
func (s *Subject) clashesInChain(in *stack.Stack, st *State, method *encryption.Method) bool {
	chain, _ := st.chainIn(in)
	return slices.ContainsFunc(chain, func(other *encryption.Method) bool {
		return !other.Plain() && other.Address() != method.Address() &&
			slices.ContainsFunc(other.KeyNames(), func(name string) bool { return slices.Contains(method.KeyNames(), name) })
	})
}

// rekeying says what the chains for state and plan should come to.
type rekeying struct {
	// primary is the method's address, and add what has to be declared for it.
	primary string
	add     []encryption.MethodSpec
	// acceptPlaintext puts the unencrypted method in the chains.
	acceptPlaintext bool
	// everyPlan also takes over a plan that has a key of its own.
	everyPlan bool
}

// desired configuration puts the primary in front of the whole former chain.
func (r rekeying) desired(config *encryption.Config) stack.DesiredEncryption {
	desired := stack.DesiredEncryption{Add: r.add}
	state, plan := config.Targets[encryption.State], config.Targets[encryption.Plan]
	names := []encryption.TargetName{encryption.State}
	if r.everyPlan || plan == nil || config.IsPlain(plan.Method) || slices.Contains(state.Methods(), plan.Method) {
		names = append(names, encryption.Plan)
	}
	for _, name := range names {
		former := config.Targets[name]
		methods := append([]string{r.primary}, slices.DeleteFunc(former.Methods(), func(address string) bool { return address == r.primary })...)
		if r.acceptPlaintext && !slices.ContainsFunc(methods, config.IsPlain) {
			plain, add := plainMethod(config)
			methods, desired.Add = append(methods, plain), append(desired.Add, add...)
		}
		plain := r.acceptPlaintext || slices.ContainsFunc(methods, isPlainAddress)
		desired.Targets = append(desired.Targets, stack.DesiredTarget{Name: name, Methods: methods, Enforced: former != nil && former.Enforced && !plain})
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

// wishFunc works out the encryption block that a step needs, from a stack as it is.
type wishFunc func(*stack.Stack) (stack.DesiredEncryption, error)

func (w wishFunc) edit(draft *stack.Files, in *stack.Stack) (*stack.Stack, error) {
	desired, err := w(in)
	if err != nil {
		return nil, err
	}
	return in.EditEncryption(draft, desired)
}

// withGivenKey wishes for --key in front. A stack that had no encryption keeps
// accepting plaintext for as long as any state, seen or not, may need that.
func (s *Subject) withGivenKey(present []*State, encrypting bool) wishFunc {
	anyPlain := slices.ContainsFunc(present, func(st *State) bool { return !st.seen.encrypted })
	return func(in *stack.Stack) (stack.DesiredEncryption, error) {
		former := in.Encryption.Targets[encryption.State].Methods()
		r := rekeying{everyPlan: encrypting && s.keys.key != nil}
		r.acceptPlaintext = anyPlain && encrypting || len(former) == 0 && (anyPlain || s.narrowed() || !s.store.spelled())
		if s.keys.key == nil {
			r.primary = former[0]
			return r.desired(in.Encryption), nil
		}
		var err error
		if r.primary, r.add, err = s.keyAddress(in, present); err != nil {
			return stack.DesiredEncryption{}, err
		}
		if !encrypting && len(former) > 0 && former[0] == r.primary {
			return stack.DesiredEncryption{}, nil
		}
		return r.desired(in.Encryption), nil
	}
}
