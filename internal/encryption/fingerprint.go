package encryption

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/functions"
	"github.com/tofuseal/tofuseal/internal/hclargs"
)

// Fingerprint is equal for methods that open each other's files, however they
// are named and log in. It depends on passphrases, so it is never shown or stored.
func (m *Method) Fingerprint() (string, error) {
	if m.Plain() {
		return Unencrypted, nil
	}
	for _, known := range []*fingerprint{m.fingerprint.Load(), m.block.constant.Load()} {
		if known != nil && known.block == m.block && slices.Equal(known.providers, m.providers) {
			return known.value, nil
		}
	}
	value, err := m.computeFingerprint()
	if err != nil {
		return "", err
	}
	known := &fingerprint{m.block, m.providers, value}
	if m.fingerprint.Store(known); m.isConstant() {
		m.block.constant.Store(known)
	}
	return value, nil
}

// fingerprint names its blocks, because a changed copy of a method or block shares the field.
type fingerprint struct {
	block     *Block
	providers []*Block
	value     string
}

// isConstant reports whether the key is the same in every stack, workspace and environment.
func (m *Method) isConstant() bool {
	exprs := slices.Collect(maps.Values(m.block.Args))
	for _, provider := range m.providers {
		exprs = slices.AppendSeq(exprs, maps.Values(m.identityOf(provider)))
	}
	return !slices.ContainsFunc(exprs, func(expr hcl.Expression) bool {
		return len(functions.Calls(expr)) > 0 || slices.ContainsFunc(expr.Variables(), func(t hcl.Traversal) bool { return t.RootName() != providerRoot })
	})
}

func (m *Method) computeFingerprint() (string, error) {
	type part struct {
		Type, StoredAs string
		Args           hclargs.Values
	}
	var parts []part
	standIns := keyValues(m.providers, make([]UsedKey, len(m.providers)))
	for _, block := range append(slices.Clone(m.providers), m.block) {
		p, exprs := part{Type: block.Type}, block.Args
		if !block.IsMethod() {
			p.StoredAs, exprs = block.StoredAs(), m.identityOf(block)
		}
		values, err := exprs.Evaluate(m.eval.Scope, standIns)
		if err != nil {
			return "", err
		}
		p.Args = m.normalised(block, values)
		parts = append(parts, p)
	}
	return digest(parts)
}

// KeyIdentity is equal for methods on the same key, whatever its metadata is
// called. A passphrase counts by its variable's name, never by its value. ok is
// false where the key has no such identity, as for a literal passphrase.
func (m *Method) KeyIdentity() (identity string, ok bool) {
	if len(m.providers) != 1 {
		return "", false
	}
	block, values := m.providers[0], hclargs.Values{}
	for name, expr := range m.identityOf(block) {
		if variable, isVariable := hclargs.VariableOf(expr); isVariable && name == passphraseArgument {
			values[name] = cty.StringVal(variable)
			continue
		}
		value, err := hclargs.Evaluate(expr, m.eval.Scope, nil)
		if err != nil || slices.Contains(m.keyring.kinds[block.Type].Secrets, name) {
			return "", false
		}
		values[name] = value
	}
	identity, err := digest(providerSettings{block.Type, m.normalised(block, values)})
	return identity, err == nil
}

func (m *Method) identityOf(provider *Block) hclargs.Expressions {
	exprs := hclargs.Expressions{}
	for _, name := range m.keyring.kinds[provider.Type].Identity {
		if expr, ok := provider.Args[name]; ok {
			exprs[name] = expr
		}
	}
	return exprs
}

// normalised drops the differences in spelling that no provider minds.
func (m *Method) normalised(block *Block, values hclargs.Values) hclargs.Values {
	kind, plain := m.keyring.kinds[block.Type], hclargs.Values{}
	for name, value := range values {
		value, _ = value.UnmarkDeep()
		if value.IsNull() || value.CanIterateElements() && value.LengthInt() == 0 {
			continue
		}
		if value.Type() == cty.String && !slices.Contains(kind.Secrets, name) {
			value = cty.StringVal(strings.Trim(value.AsString(), "/"))
		}
		if value.CanIterateElements() && !value.Type().IsObjectType() && !value.Type().IsMapType() {
			value = cty.TupleVal(value.AsValueSlice())
		}
		plain[name] = value
	}
	if kind.Canonical != nil && !block.IsMethod() {
		return kind.Canonical(plain)
	}
	return plain
}

func digest[V any](value V) (string, error) {
	encoded, err := json.Marshal(value)
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:]), err
}
