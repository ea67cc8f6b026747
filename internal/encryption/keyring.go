package encryption

import (
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/keyproviders"
)

// Keyring knows the provider types, and shares their clients and derived keys
// over one run.
type Keyring struct {
	kinds map[string]keyproviders.Kind
	cache *memo.Cache
}

// NewKeyring returns a keyring for one run.
func NewKeyring(kinds []keyproviders.Kind, cache *memo.Cache) *Keyring {
	k := &Keyring{kinds: map[string]keyproviders.Kind{}, cache: cache}
	for _, kind := range kinds {
		k.kinds[kind.Type] = kind
	}
	return k
}

// SecretArguments returns the dotted path of every argument that may hold a secret.
func (k *Keyring) SecretArguments() []string {
	paths := slices.Clone(methodSecrets)
	for _, kind := range k.kinds {
		paths = append(paths, kind.Secrets...)
	}
	return paths
}

// EvalScope is where a configuration is evaluated: one workspace of one stack.
type EvalScope struct {
	Scope hclargs.Scope
	Dir   string
}

// Chain binds a target's methods, checking what needs no evaluation. A target
// that the configuration lacks has an empty chain.
func (k *Keyring) Chain(config *Config, name TargetName, eval EvalScope) (Chain, error) {
	target := config.Targets[name]
	if target == nil {
		return nil, nil
	}
	if target.Method == "" {
		return nil, incomplete(hclargs.ErrorAt(target.Range, "the %s block has no method", name.Block))
	}
	var chain Chain
	for _, address := range target.Methods() {
		if config.Blocks[address] == nil {
			return nil, incomplete(hclargs.ErrorAt(target.Range, "%s is not declared", address))
		}
		method, err := k.Method(config, address, eval)
		if err != nil {
			return nil, err
		}
		if target.Enforced && method.Plain() {
			return nil, hclargs.ErrorAt(target.Range, "the %s block is enforced, but its chain has the unencrypted method", name.Block).
				WithHint("Remove enforced = true until every state is encrypted; drop-fallback puts it back.")
		}
		chain = append(chain, method)
	}
	return chain, nil
}

func incomplete(err *fault.Error) error {
	return err.WithHint("If TF_ENCRYPTION supplies it, set that variable as you do for tofu.")
}

// Method binds the declared method at address.
func (k *Keyring) Method(config *Config, address string, eval EvalScope) (*Method, error) {
	m := &Method{keyring: k, eval: eval, block: config.Blocks[address], fingerprint: &atomic.Pointer[fingerprint]{}, checked: &atomic.Bool{}}
	if _, known := ciphers[m.block.Type]; !known {
		return nil, hclargs.ErrorAt(m.block.Range, "the method type %q is not one of %s", m.block.Type, joinedKeys(ciphers))
	}
	return m, m.collectProviders(config, m.block, nil)
}

// collectProviders puts each provider after those that it refers to.
func (m *Method) collectProviders(config *Config, user *Block, path []string) error {
	for _, address := range user.References() {
		provider := config.Blocks[address]
		switch {
		case provider == nil:
			return incomplete(hclargs.ErrorAt(user.Range, "%s refers to %s, which is not declared", user.Address(), address))
		case slices.Contains(path, address):
			return hclargs.ErrorAt(user.Range, "%s depends on itself", address)
		case slices.Contains(m.providers, provider):
			continue
		}
		if _, known := m.keyring.kinds[provider.Type]; !known {
			return hclargs.ErrorAt(provider.Range, "the key provider type %q is not one of %s", provider.Type, joinedKeys(m.keyring.kinds))
		}
		if err := m.collectProviders(config, provider, append(path, address)); err != nil {
			return err
		}
		if slices.Contains(m.KeyNames(), provider.StoredAs()) {
			return hclargs.ErrorAt(provider.Range, "two providers of %s store their metadata as %q", m.Address(), provider.StoredAs())
		}
		m.providers = append(m.providers, provider)
	}
	return nil
}

func joinedKeys[V any](table map[string]V) string {
	return strings.Join(slices.Sorted(maps.Keys(table)), ", ")
}
