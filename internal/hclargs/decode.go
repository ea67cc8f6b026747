package hclargs

import (
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/gocty"

	"github.com/tofuseal/tofuseal/internal/fault"
)

// Decode fills a struct whose fields are tagged like
//
//	Token string `arg:"token,required,secret" env:"FIRST,SECOND" default:"x"`
//
// An argument outranks the variables, which outrank the default; an empty
// variable is unset. A struct field, or a pointer to one, takes an object or a
// nested block, and an embedded struct adds its fields. An argument that has no
// field is an error. Errors name arguments and never show values.
func Decode[T any](values Values) (T, error) {
	var config T
	err := decodeStruct(values, reflect.ValueOf(&config).Elem(), "")
	return config, err
}

// Secrets lists the dotted paths of T's arguments that are tagged secret.
func Secrets[T any]() []string { return secretsOf(reflect.TypeFor[T](), "") }

type field struct {
	reflect.StructField
	name             string
	required, secret bool
	variables        []string
	// byDefault is null if there is none.
	byDefault cty.Value
}

// fieldsByType spares a fleet of stacks the same reflection for each block.
var fieldsByType sync.Map

func fieldsIn(t reflect.Type) []field {
	if known, ok := fieldsByType.Load(t); ok {
		return known.([]field)
	}
	var fields []field
	for _, f := range reflect.VisibleFields(t) {
		tag := strings.Split(f.Tag.Get("arg"), ",")
		if tag[0] == "" {
			continue
		}
		next := field{
			StructField: f, name: tag[0], required: slices.Contains(tag[1:], "required"), secret: slices.Contains(tag[1:], "secret"),
			variables: strings.Fields(strings.ReplaceAll(f.Tag.Get("env"), ",", " ")),
		}
		if value, ok := f.Tag.Lookup("default"); ok {
			next.byDefault = cty.StringVal(value)
		}
		fields = append(fields, next)
	}
	fieldsByType.Store(t, fields)
	return fields
}

// nested returns the struct type behind f, if it has one.
func (f field) nested() (reflect.Type, bool) {
	t := f.Type
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t, t.Kind() == reflect.Struct
}

func secretsOf(t reflect.Type, prefix string) []string {
	var paths []string
	for _, f := range fieldsIn(t) {
		if f.secret {
			paths = append(paths, prefix+f.name)
		} else if inner, ok := f.nested(); ok {
			paths = append(paths, secretsOf(inner, prefix+f.name+".")...)
		}
	}
	return paths
}

func decodeStruct(values Values, target reflect.Value, prefix string) error {
	unknown := values.With(nil)
	for _, f := range fieldsIn(target.Type()) {
		delete(unknown, f.name)
	}
	for _, name := range slices.Sorted(maps.Keys(unknown)) {
		if !unknown[name].IsNull() {
			return fault.New(fault.Config, "the argument %q is not supported", prefix+name).
				WithHint("Check its spelling. tofuseal never ignores an argument that it does not implement.")
		}
	}
	for _, f := range fieldsIn(target.Type()) {
		if err := f.decode(values[f.name], target.FieldByIndex(f.Index), prefix+f.name); err != nil {
			return err
		}
	}
	return nil
}

func (f field) decode(value cty.Value, target reflect.Value, path string) error {
	label := `the argument "` + path + `"`
	if value.IsNull() {
		value, label = f.fallback(label)
	}
	value, _ = value.Unmark()
	if f.required && (value.IsNull() || value.RawEquals(cty.StringVal(""))) {
		if len(f.variables) > 0 {
			label += " (or " + strings.Join(f.variables, ", ") + ")"
		}
		return fault.New(fault.Config, "%s is required", label)
	}
	if inner, ok := f.nested(); ok {
		return decodeNested(value, target, inner, path)
	}
	if value.IsNull() {
		return nil
	}
	value, _ = value.UnmarkDeep()
	wanted, err := gocty.ImpliedType(target.Addr().Interface())
	if err != nil {
		return err
	}
	converted, err := convert.Convert(value, wanted)
	if err != nil || gocty.FromCtyValue(converted, target.Addr().Interface()) != nil {
		return fault.New(fault.Config, "%s must be a valid %s", label, wanted.FriendlyName())
	}
	return nil
}

func (f field) fallback(label string) (cty.Value, string) {
	for _, variable := range f.variables {
		if value := os.Getenv(variable); value != "" {
			return cty.StringVal(value), "the variable " + variable
		}
	}
	return f.byDefault, label
}

func decodeNested(value cty.Value, target reflect.Value, inner reflect.Type, path string) error {
	// JSON configuration and tofu's saved settings spell a single block as a list.
	if !value.IsNull() && !isObject(value) && value.CanIterateElements() && value.LengthInt() <= 1 {
		value, _ = append(value.AsValueSlice(), cty.NilVal)[0].Unmark()
	}
	if !value.IsNull() && !isObject(value) {
		return fault.New(fault.Config, "the argument %q must be one object or block", path)
	}
	if target.Kind() == reflect.Pointer {
		if value.IsNull() {
			return nil
		}
		target.Set(reflect.New(inner))
		target = target.Elem()
	}
	return decodeStruct(fieldsOf(value), target, path+".")
}
