package stack

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
)

// ErrSavedElsewhere is in the error of Stack.Backend where Stack.SavedBackend names another location.
var ErrSavedElsewhere = errors.New("`tofu init` saved another location than tofuseal would use")

// SavedBackend returns the settings that "tofu init" saved, whatever the block says now.
func (s *Stack) SavedBackend() (Backend, bool) {
	saved, ok := s.Saved()
	return Backend{Type: saved.Type, Args: withoutUnset(saved.Args), Position: disk.Display(saved.Path)}, ok
}

// withSaved returns the overrides for a block when the user has named none: what init
// saved, if it saved it for this very block, and then the flags in the environment.
func (s *Stack) withSaved(block Backend, flags hclargs.Values) (hclargs.Values, error) {
	saved, ok := s.Saved()
	// With another type of backend, tofu refuses to run until the next init.
	if !ok || saved.Type != block.Type {
		return flags, nil
	}
	settings, overrides, current := withoutUnset(saved.Args), flags, saved.isFor(block.Args)
	if current {
		// tofu uses those settings rather than the block, and so must tofuseal.
		overrides = settings.With(flags)
	}
	used := block.Args.With(overrides)
	names := slices.Sorted(maps.Keys(settings.With(used)))
	if kind, err := s.inputs.Backends.ByType(block.Type); err == nil {
		names = kind.LocationArgs
	}
	differing := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return sameSetting(used[name], settings[name]) })
	if len(differing) == 0 || !current && saved.precedesEdit(block, names, differing) {
		return overrides, nil
	}
	return nil, fault.New(fault.Config, "%s: %w (it differs in %s)", disk.Display(saved.Path), ErrSavedElsewhere, strings.Join(differing, ", ")).
		WithHint("To work on the saved location, pass the settings and variables that init had. For the other one, " +
			"run `tofu init -reconfigure` first, or name it with --backend-config.")
}

// precedesEdit reports whether the location differs because the block was edited to name
// another, as migrate does. names are the arguments that make a location.
func (saved Saved) precedesEdit(block Backend, names, differing []string) bool {
	fixed, unset := block.Literal.With(block.derived), false
	for _, name := range differing {
		if _, isFixed := fixed[name]; !isFixed && !block.Args[name].IsNull() {
			return false // Other values of the variables may still lead to the saved location.
		}
		unset = unset || block.Args[name].IsNull()
	}
	if saved.blockHad(block.Args, names) {
		return false // The edit was to something else, and the saved location came from -backend-config.
	}
	return !unset || saved.blockHad(withoutUnset(saved.Args), names)
}

// blockHad reports whether the block that init saw had those values for names. The record
// does not say which of the other settings were in the block, so each choice is tried.
func (saved Saved) blockHad(values hclargs.Values, names []string) bool {
	const mostChoices = 1 << 10
	args := withoutUnset(saved.Args).Without(names...)
	others := slices.Sorted(maps.Keys(args))
	for _, name := range names {
		if !values[name].IsNull() {
			args[name] = values[name]
		}
	}
	for choice := 0; choice < mostChoices && choice>>len(others) == 0; choice++ {
		tried := args.With(nil)
		for i, name := range others {
			if choice>>i&1 == 1 {
				delete(tried, name)
			}
		}
		if saved.isFor(tried) {
			return true
		}
	}
	return false
}

// sameSetting overlooks how the record spells a value: with the schema's types, and a block as a list.
func sameSetting(a, b cty.Value) bool { return plainSetting(a).RawEquals(plainSetting(b)) }

func plainSetting(value cty.Value) cty.Value {
	if value.IsNull() {
		return cty.StringVal("")
	}
	value, _ = value.UnmarkDeep()
	switch t := value.Type(); {
	case t.IsPrimitiveType():
		return converted(value, cty.String)
	case value.LengthInt() == 0:
		return cty.StringVal("")
	case t.IsObjectType() || t.IsMapType():
		fields := withoutUnset(value.AsValueMap())
		for name, field := range fields {
			fields[name] = plainSetting(field)
		}
		return cty.ObjectVal(fields)
	case value.LengthInt() == 1:
		return plainSetting(value.AsValueSlice()[0])
	}
	return converted(value, cty.List(cty.String))
}
