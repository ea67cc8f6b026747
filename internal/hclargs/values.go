// Package hclargs carries the arguments of a backend, key provider or method
// from HCL, JSON or a URL into a typed struct.
package hclargs

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
)

// Values are evaluated arguments. A nested block is an object. Values that come
// from sensitive variables carry the Sensitive mark.
type Values map[string]cty.Value

type mark string

// Sensitive marks a value that must not be printed or stored.
const Sensitive = mark("sensitive")

// Strings builds Values from text, which Decode converts as needed. A dotted
// name such as "endpoints.s3" sets a field of an object.
func Strings(pairs map[string]string) Values {
	values := Values{}
	for name, value := range pairs {
		values.set(name, cty.StringVal(value))
	}
	return values
}

func (v Values) set(path string, value cty.Value) {
	name, rest, nested := strings.Cut(path, ".")
	if nested {
		inner := fieldsOf(v[name])
		inner.set(rest, value)
		value = cty.ObjectVal(inner)
	}
	v[name] = value
}

// fieldsOf returns a copy of the fields of an object or map, and none for anything else.
func fieldsOf(value cty.Value) Values {
	fields := Values{}
	value, marks := value.Unmark()
	if !value.IsNull() && isObject(value) {
		for name, field := range value.AsValueMap() {
			fields[name] = field.WithMarks(marks)
		}
	}
	return fields
}

func isObject(value cty.Value) bool {
	return value.Type().IsObjectType() || value.Type().IsMapType()
}

// Text returns a string argument, and "" for any other.
func (v Values) Text(name string) string {
	value, _ := v[name].Unmark()
	if value.IsNull() || !value.IsKnown() || value.Type() != cty.String {
		return ""
	}
	return value.AsString()
}

// With returns v overlaid with other, argument by argument.
func (v Values) With(other Values) Values {
	merged := Values{}
	maps.Copy(merged, v)
	maps.Copy(merged, other)
	return merged
}

// Without returns v less the arguments at those dotted paths.
func (v Values) Without(paths ...string) Values {
	kept := v.With(nil)
	for _, path := range paths {
		name, rest, nested := strings.Cut(path, ".")
		if !nested {
			delete(kept, name)
		} else if inner := fieldsOf(kept[name]); len(inner) > 0 {
			kept[name] = cty.ObjectVal(inner.Without(rest))
		}
	}
	return kept
}

// MarshalJSON lets Values serve as a cache key. The result holds secrets.
func (v Values) MarshalJSON() ([]byte, error) {
	object, _ := cty.ObjectVal(v).UnmarkDeep()
	return ctyjson.Marshal(object, cty.DynamicPseudoType)
}

// AppendTo appends the arguments to body as literals, in name order. Those named
// in blocks are written as nested blocks.
func (v Values) AppendTo(body *hclwrite.Body, blocks ...string) {
	names := slices.Sorted(maps.Keys(v))
	for _, name := range names {
		if value, _ := v[name].UnmarkDeep(); !value.IsNull() && !slices.Contains(blocks, name) {
			body.SetAttributeValue(name, value)
		}
	}
	for _, name := range names {
		if slices.Contains(blocks, name) {
			fieldsOf(v[name]).AppendTo(body.AppendNewBlock(name, nil).Body())
		}
	}
}

// Quote spells text as an HCL string that evaluates to nothing but that text.
func Quote(text string) string { return string(hclwrite.TokensForValue(cty.StringVal(text)).Bytes()) }

// IsSensitive reports whether any part of value carries the Sensitive mark.
func IsSensitive(value cty.Value) bool {
	_, marks := value.UnmarkDeep()
	_, marked := marks[Sensitive]
	return marked
}

// Same reports whether two values are set and equal, whether or not they are sensitive.
func Same(a, b cty.Value) bool {
	a, _ = a.UnmarkDeep()
	b, _ = b.UnmarkDeep()
	return !a.IsNull() && !b.IsNull() && a.RawEquals(b)
}
