package encryption

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

// KeyIDs returns the real key behind each metadata name: an ARN, a resource name, a transit path or
// "passphrase:VARIABLE". A key with no name that may be shown, such as a program's, has its provider's type.
// It is empty for a plain file.
func (o Opened) KeyIDs() map[string]string { return o.Method.keyIDs(o.Keys) }

// KeyIDs is like Opened.KeyIDs and contacts nothing, so an AWS alias stays an alias.
func (m *Method) KeyIDs() (map[string]string, error) {
	if m.Plain() {
		return map[string]string{}, nil
	}
	_, keys, err := m.resolve(context.Background(), standIn)
	return m.keyIDs(keys), err
}

// keyIDs takes one key for each of the method's providers, in their order.
func (m *Method) keyIDs(keys []UsedKey) map[string]string {
	ids := map[string]string{}
	for i, key := range keys {
		var id string
		if name := m.keyring.kinds[key.settings.Type].KeyID; name != nil {
			id = name(key.settings.Args)
		} else if variable, ok := hclargs.VariableOf(m.chosen(m.providers[i].Args[passphraseArgument])); ok {
			id = passphraseForm + variable
		}
		ids[key.StoredAs] = cmp.Or(key.ID, id, key.settings.Type)
	}
	return ids
}

// RealNames returns, in order, the IDs that tell one key from another, which a provider's type does not.
func (o Opened) RealNames() []string { return o.Method.realNames(o.KeyIDs()) }

// RealNames is like Opened.RealNames. It contacts nothing, and needs no passphrase's value.
func (m *Method) RealNames() []string {
	if m.Plain() {
		return nil
	}
	ids, _ := m.KeyIDs() // A provider that cannot be evaluated has no name.
	for _, provider := range m.providers {
		if variable, ok := hclargs.VariableOf(m.chosen(provider.Args[passphraseArgument])); ok {
			ids[provider.StoredAs()] = passphraseForm + variable
		}
	}
	return m.realNames(ids)
}

func (m *Method) realNames(ids map[string]string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Values(ids)), func(id string) bool {
		_, isType := m.keyring.kinds[id]
		return isType
	})
}

// VersionsIn returns the key versions that a file's metadata shows with no key service, by metadata name.
func (k *Keyring) VersionsIn(meta map[string][]byte) map[string]string {
	versions := map[string]string{}
	for name, metadata := range meta {
		for _, kind := range k.kinds {
			if kind.VersionIn == nil {
				continue
			}
			if version := kind.VersionIn(metadata); version != "" {
				versions[name] = version
			}
		}
	}
	return versions
}

// MayHaveWritten is false only if the method's providers each refuse all of a file's metadata as
// another key's. A passphrase cannot tell, and so is true for whatever any passphrase wrote.
func (m *Method) MayHaveWritten(ctx context.Context, file *statefile.File) (bool, error) {
	_, keys, err := m.resolve(ctx, standIn)
	if err != nil {
		return false, err
	}
	for _, key := range keys {
		for _, name := range file.KeyNames() {
			limited, cancel := context.WithTimeout(ctx, limits.KeyCall)
			_, err := key.provider.OpenKey(limited, file.Meta[name])
			cancel()
			if closeness(err) > closeness(errWrongKey) || err == nil {
				return err == nil, err
			}
		}
	}
	return false, nil
}

// SharedSealer is a sealer for trials of the method. Equal methods share one for the run.
func (m *Method) SharedSealer(ctx context.Context) (*Sealer, error) {
	fingerprint, err := m.Fingerprint()
	if err != nil {
		return nil, err
	}
	return memo.Get(m.keyring.cache, fingerprint, func() (*Sealer, error) { return m.NewSealer(ctx) })
}

// Opened describes what the sealer writes. It has no payload.
func (s *Sealer) Opened() Opened { return Opened{Method: s.Method, Keys: s.Keys} }
