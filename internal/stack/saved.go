package stack

import (
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/text"
)

// Saved is what "tofu init" recorded about the backend. Args holds secrets.
type Saved struct {
	Path, Type string
	Args       hclargs.Values
	// hash covers the block alone, without -backend-config.
	hash uint64
}

// Saved returns the record, if there is a readable one.
func (s *Stack) Saved() (Saved, bool) {
	path := filepath.Join(disk.From(s.dir, cmp.Or(os.Getenv("TF_DATA_DIR"), ".terraform")), "terraform.tfstate")
	var record struct {
		Backend struct {
			Type   string
			Config ctyjson.SimpleJSONValue
			Hash   uint64
		}
	}
	content, err := text.ReadFile(path)
	if err != nil || json.Unmarshal(content, &record) != nil || !record.Backend.Config.Type().IsObjectType() {
		return Saved{}, false
	}
	return Saved{path, record.Backend.Type, record.Backend.Config.AsValueMap(), record.Backend.Hash}, true
}

// isFor reports whether init made the record for a block with those arguments.
func (saved Saved) isFor(args hclargs.Values) bool {
	unmarked, _ := cty.ObjectVal(args).UnmarkDeep()
	// Maps, objects and nested blocks hash differently, and the record does not say which is which.
	matches := func(blocksAreLists bool) bool {
		shaped := shapeLike(unmarked, cty.ObjectVal(saved.Args), blocksAreLists)
		return uint64(cty.TupleVal([]cty.Value{cty.StringVal(saved.Type), shaped}).Hash()) == saved.hash
	}
	return matches(true) || matches(false)
}

// withoutUnset leaves what a person would have written: the record names every argument, at every depth.
func withoutUnset(values hclargs.Values) hclargs.Values {
	set := hclargs.Values{}
	for name, value := range values {
		if !value.IsNull() && value.Type().IsObjectType() {
			value = cty.ObjectVal(withoutUnset(value.AsValueMap()))
		}
		if !value.IsNull() && (!value.CanIterateElements() || value.LengthInt() > 0) {
			set[name] = value
		}
	}
	return set
}

// shapeLike gives a block's value the types of the saved one, which names every
// argument of the backend, so that it hashes as it did in tofu.
func shapeLike(value, saved cty.Value, blocksAreLists bool) cty.Value {
	isList := saved.Type().IsTupleType()
	switch {
	case value.IsNull() && isList && blocksAreLists && saved.LengthInt() == 0:
		return cty.ListValEmpty(cty.String)
	case value.IsNull():
		return cty.NullVal(cty.String)
	case isList && value.Type().IsObjectType() && saved.LengthInt() == 1:
		return cty.ListVal([]cty.Value{shapeLike(value, saved.AsValueSlice()[0], blocksAreLists)})
	case isList:
		return converted(value, cty.List(cty.String))
	case !saved.Type().IsObjectType() || !value.Type().IsObjectType():
		return converted(value, saved.Type())
	}
	given, fields := value.AsValueMap(), saved.AsValueMap()
	if !slices.ContainsFunc(slices.Collect(maps.Values(fields)), cty.Value.IsNull) && !isBlockLike(fields) {
		return converted(value, cty.Map(cty.String))
	}
	for name, field := range fields {
		fields[name] = shapeLike(given[name], field, blocksAreLists)
	}
	for name, extra := range given {
		if _, known := fields[name]; !known {
			fields[name] = extra
		}
	}
	return cty.ObjectVal(fields)
}

// isBlockLike recognises the objects that have few enough fields to set them all.
func isBlockLike(fields map[string]cty.Value) bool {
	for _, name := range []string{"workspace_dir", "sts", "api_version", "organization"} {
		if _, has := fields[name]; has {
			return true
		}
	}
	return false
}

func converted(value cty.Value, wanted cty.Type) cty.Value {
	if result, err := convert.Convert(value, wanted); err == nil {
		return result
	}
	return value
}
