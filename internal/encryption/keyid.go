package encryption

import (
	"cmp"
	"context"

	"github.com/tofuseal/tofuseal/internal/hclargs"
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
		} else if variable, ok := hclargs.VariableOf(m.providers[i].Args[passphraseArgument]); ok {
			id = passphraseForm + variable
		}
		ids[key.StoredAs] = cmp.Or(key.ID, id, key.settings.Type)
	}
	return ids
}
