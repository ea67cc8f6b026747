package functions

import (
	"slices"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"github.com/tofuseal/tofuseal/internal/fault"
)

// No library has these functions with tofu's meaning. Each must fail where
// tofu's does and nowhere else, since try and can make a value of a failure.

func invalid(why string) (cty.Value, error) { return cty.NilVal, fault.New(fault.Config, "%s", why) }

func isSequence(t cty.Type) bool { return t.IsListType() || t.IsTupleType() }

func equalTo(wanted cty.Value) func(cty.Value) bool {
	return func(value cty.Value) bool { return value.Equals(wanted).True() }
}

var allTrue = of(func(in []cty.Value) (cty.Value, error) {
	return cty.BoolVal(len(slices.DeleteFunc(in[0].AsValueSlice(), cty.True.RawEquals)) == 0), nil
}, cty.List(cty.Bool))

var anyTrue = of(func(in []cty.Value) (cty.Value, error) {
	return cty.BoolVal(slices.ContainsFunc(in[0].AsValueSlice(), cty.True.RawEquals)), nil
}, cty.List(cty.Bool))

var index = of(func(in []cty.Value) (cty.Value, error) {
	if isSequence(in[0].Type()) {
		if i := slices.IndexFunc(in[0].AsValueSlice(), equalTo(in[1])); i >= 0 {
			return cty.NumberIntVal(int64(i)), nil
		}
	}
	return invalid("the first argument is not a list that holds the value")
}, cty.DynamicPseudoType, cty.DynamicPseudoType)

var length = of(func(in []cty.Value) (cty.Value, error) {
	switch {
	case in[0].Type() == cty.String:
		return stdlib.Strlen(in[0])
	case in[0].CanIterateElements():
		return cty.NumberIntVal(int64(in[0].LengthInt())), nil
	}
	return invalid("the argument has no length")
}, cty.DynamicPseudoType)

// lookup differs from cty's in that the default may be absent or null.
var lookup = function.New(&function.Spec{
	Params:   []function.Parameter{{Type: cty.DynamicPseudoType}, {Type: cty.String}},
	VarParam: &anything, Type: function.StaticReturnType(cty.DynamicPseudoType),
	Impl: func(in []cty.Value, _ cty.Type) (_ cty.Value, err error) {
		t, defaults := in[0].Type(), slices.Clone(in[2:])
		if len(defaults) > 1 || !t.IsMapType() && !t.IsObjectType() {
			return invalid("it takes a map, a key and at most one default")
		}
		if t.IsMapType() && len(defaults) == 1 {
			if defaults[0], err = convert.Convert(defaults[0], t.ElementType()); err != nil {
				return invalid("the default is not of the map's type")
			}
		}
		if value, found := in[0].AsValueMap()[in[1].AsString()]; found {
			return value, nil
		}
		if len(defaults) == 0 {
			return invalid("the map lacks the key")
		}
		return defaults[0], nil
	},
})

var matchKeys = of(func(in []cty.Value) (cty.Value, error) {
	_, conversions := convert.UnifyUnsafe([]cty.Type{in[1].Type(), in[2].Type()})
	if conversions == nil || in[0].LengthInt() != in[1].LengthInt() {
		return invalid("it takes a key for each value, and keys of one type")
	}
	lists := slices.Clone(in[1:])
	for i, conversion := range conversions {
		if conversion != nil {
			var err error
			if lists[i], err = conversion(lists[i]); err != nil {
				return cty.NilVal, err
			}
		}
	}
	var matched []cty.Value
	for i, key := range lists[0].Elements() {
		if slices.ContainsFunc(lists[1].AsValueSlice(), equalTo(key)) {
			matched = append(matched, in[0].Index(i))
		}
	}
	if len(matched) == 0 {
		return cty.ListValEmpty(in[0].Type().ElementType()), nil
	}
	return cty.ListVal(matched), nil
}, slices.Repeat([]cty.Type{cty.List(cty.DynamicPseudoType)}, 3)...)

var one = of(func(in []cty.Value) (cty.Value, error) {
	switch t := in[0].Type(); {
	case !isSequence(t) && !t.IsSetType() || in[0].LengthInt() > 1:
		return invalid("the argument is not a list or set with at most one element")
	case in[0].LengthInt() == 1:
		return in[0].AsValueSlice()[0], nil
	case t.IsTupleType():
		return cty.NullVal(cty.DynamicPseudoType), nil
	default:
		return cty.NullVal(t.ElementType()), nil
	}
}, cty.DynamicPseudoType)

var sum = of(func(in []cty.Value) (cty.Value, error) {
	if t := in[0].Type(); !isSequence(t) && !t.IsSetType() || in[0].LengthInt() == 0 {
		return invalid("the argument is not a list or set with elements")
	}
	total := cty.Zero
	for _, element := range in[0].Elements() {
		number, err := convert.Convert(element, cty.Number)
		if err != nil || number.IsNull() {
			return invalid("an element is not a number")
		}
		total = total.Add(number)
	}
	return total, nil
}, cty.DynamicPseudoType)

var transpose = of(func(in []cty.Value) (cty.Value, error) {
	keysOf := map[string]cty.Value{}
	for key, list := range in[0].Elements() {
		if list.IsNull() || slices.ContainsFunc(list.AsValueSlice(), cty.Value.IsNull) {
			return invalid("the map holds null")
		}
		for _, element := range list.Elements() {
			keys := []cty.Value{key}
			if earlier, found := keysOf[element.AsString()]; found {
				keys = append(earlier.AsValueSlice(), key)
			}
			keysOf[element.AsString()] = cty.ListVal(keys)
		}
	}
	if len(keysOf) == 0 {
		return cty.MapValEmpty(cty.List(cty.String)), nil
	}
	return cty.MapVal(keysOf), nil
}, cty.Map(cty.List(cty.String)))
