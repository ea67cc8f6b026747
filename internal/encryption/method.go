package encryption

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/keyproviders"
)

// Method is a method block with the providers behind it, at one EvalScope. Its
// arguments are evaluated only when a key is needed.
type Method struct {
	keyring *Keyring
	eval    EvalScope
	block   *Block
	// providers has each after those that it refers to.
	providers []*Block
	// anyName lets the method try metadata stored under other names.
	anyName bool
	// fingerprint is kept, since the rule compares every method with every other.
	fingerprint *atomic.Pointer[fingerprint]
	// checked is set once Check has passed.
	checked *atomic.Bool
}

// UsedKey is a data key with the provider that gave it.
type UsedKey struct {
	keyproviders.Key
	Address, StoredAs string
	provider          keyproviders.Provider
	settings          providerSettings
}

type providerSettings struct {
	Type string
	Args hclargs.Values
}

// Address is the method's address in its configuration.
func (m *Method) Address() string { return m.block.Address() }

// Plain reports whether the method leaves files unencrypted. No method does too.
func (m *Method) Plain() bool { return m == nil || m.block.Type == Unencrypted }

// KeyNames returns the names that the method stores metadata under.
func (m *Method) KeyNames() []string {
	var names []string
	for _, provider := range m.providers {
		names = append(names, provider.StoredAs())
	}
	return names
}

// MayOpen reports whether a file with that metadata has an entry for each provider.
func (m *Method) MayOpen(keyNames []string) bool {
	missing := func(name string) bool { return !slices.Contains(keyNames, name) }
	return !m.Plain() && (m.anyName || !slices.ContainsFunc(m.KeyNames(), missing))
}

// UnderAnyName returns a method that opens files whatever their metadata is called.
func (m *Method) UnderAnyName() *Method {
	loose := *m
	loose.anyName = true
	return &loose
}

// NamedFor returns the method under the metadata name that a file has, if both have just one.
func (m *Method) NamedFor(names []string) *Method {
	if len(names) != 1 || len(m.providers) != 1 {
		return m
	}
	return m.storedAs(names)
}

// storedAs returns the method with its providers' metadata under those names.
func (m *Method) storedAs(names []string) *Method {
	renamed := *m
	renamed.anyName, renamed.providers = false, nil
	for i, provider := range m.providers {
		aliased := *provider
		if names[i] != provider.StoredAs() {
			aliased.Alias = names[i]
		}
		renamed.providers = append(renamed.providers, &aliased)
	}
	return &renamed
}

// Expressions returns every argument of the method and its providers.
func (m *Method) Expressions() []hcl.Expression {
	exprs := slices.Collect(maps.Values(m.block.Args))
	for _, provider := range m.providers {
		exprs = slices.AppendSeq(exprs, maps.Values(provider.Args))
	}
	return exprs
}

// Passphrases returns the arguments that are themselves the key, rather than its name.
func (m *Method) Passphrases() []hcl.Expression {
	var exprs []hcl.Expression
	for _, provider := range m.providers {
		if expr, ok := provider.Args[passphraseArgument]; ok {
			exprs = append(exprs, expr)
		}
	}
	return exprs
}

// Check evaluates and validates every argument, and contacts nothing.
func (m *Method) Check() error {
	if m.checked.Load() {
		return nil
	}
	_, _, err := m.resolve(context.Background(), standIn)
	m.checked.Store(err == nil)
	return err
}

func standIn(context.Context, UsedKey) (keyproviders.Key, error) {
	return keyproviders.Key{Secret: make([]byte, 32)}, nil
}

// resolve gets a key from each provider in turn, and builds the cipher on them.
func (m *Method) resolve(ctx context.Context, get func(context.Context, UsedKey) (keyproviders.Key, error)) (cipher, []UsedKey, error) {
	var used []UsedKey
	for _, block := range m.providers {
		values, err := block.Args.Evaluate(m.eval.Scope, keyValues(m.providers, used))
		if err != nil {
			return nil, nil, err
		}
		key := UsedKey{Address: block.Address(), StoredAs: block.StoredAs(), settings: providerSettings{block.Type, values}}
		key.provider, err = m.keyring.kinds[block.Type].New(keyproviders.Settings{Args: values, Dir: m.eval.Dir, Cache: m.keyring.cache})
		if err != nil {
			return nil, nil, invalid(block, err)
		}
		limited, cancel := context.WithTimeout(ctx, limits.KeyCall)
		key.Key, err = get(limited, key)
		cancel()
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", block.Address(), err)
		}
		used = append(used, key)
	}
	values, err := m.block.Args.Evaluate(m.eval.Scope, keyValues(m.providers, used))
	if err != nil {
		return nil, nil, err
	}
	built, err := ciphers[m.block.Type](values, m.eval.Dir)
	if err != nil {
		return nil, nil, invalid(m.block, err)
	}
	return built, used, nil
}

func invalid(block *Block, err error) error {
	return fault.New(fault.ReasonOf(err), "%s: %s: %w", hclargs.Position(block.Range), block.Address(), err)
}

// keyValues is the key_provider object. Only one direction is needed at a time,
// so a provider's key stands for both.
func keyValues(providers []*Block, used []UsedKey) map[string]cty.Value {
	byType := map[string]map[string]cty.Value{}
	for i, key := range used {
		secret, block := numbersOf(key.Secret), providers[i]
		if byType[block.Type] == nil {
			byType[block.Type] = map[string]cty.Value{}
		}
		byType[block.Type][block.Name] = cty.ObjectVal(map[string]cty.Value{"encryption_key": secret, "decryption_key": secret})
	}
	root := map[string]cty.Value{}
	for providerType, byName := range byType {
		root[providerType] = cty.ObjectVal(byName)
	}
	return map[string]cty.Value{providerRoot: cty.ObjectVal(root)}
}

func numbersOf(secret []byte) cty.Value {
	if len(secret) == 0 {
		return cty.ListValEmpty(cty.Number)
	}
	numbers := make([]cty.Value, len(secret))
	for i, b := range secret {
		numbers[i] = byteValues()[b]
	}
	return cty.ListVal(numbers)
}

// byteValues are shared, since each number that cty makes is a big.Float.
var byteValues = sync.OnceValue(func() *[256]cty.Value {
	var values [256]cty.Value
	for i := range values {
		values[i] = cty.NumberIntVal(int64(i))
	}
	return &values
})
