package stack

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"hash"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/tryfunc"
	yaml "github.com/zclconf/go-cty-yaml"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
)

// functions returns the table for exprs, with paths starting in dir.
func functions(dir string, exprs []hcl.Expression) map[string]function.Function {
	if !slices.ContainsFunc(exprs, func(expr hcl.Expression) bool { return len(callsIn(expr)) > 0 }) {
		return nil
	}
	// A file's bytes are used as they are, since tofu derives the key from exactly those.
	read := func(path string) (string, error) {
		content, err := os.ReadFile(disk.From(dir, expandHome(path)))
		if pathErr, ok := errors.AsType[*os.PathError](err); ok {
			return "", fault.New(fault.Config, "cannot read the file: %w", pathErr.Err)
		}
		return string(content), err
	}
	table := maps.Clone(pureFunctions())
	table["abspath"] = textFunction(func(path string) string { return filepath.ToSlash(disk.From(dir, path)) })
	table["file"] = fallibleFunction(func(path string) (string, error) { return validText(read(path)) })
	table["filebase64"] = fallibleFunction(func(path string) (string, error) {
		content, err := read(path)
		return base64.StdEncoding.EncodeToString([]byte(content)), err
	})
	table["fileexists"] = stringsFunction(1, cty.Bool, func(in []string) (cty.Value, error) {
		return cty.BoolVal(disk.Exists(disk.From(dir, expandHome(in[0])))), nil
	})
	return table
}

var pureFunctions = sync.OnceValue(func() map[string]function.Function {
	return map[string]function.Function{
		"abs": stdlib.AbsoluteFunc, "ceil": stdlib.CeilFunc, "floor": stdlib.FloorFunc, "max": stdlib.MaxFunc, "min": stdlib.MinFunc,
		"parseint": stdlib.ParseIntFunc, "pow": stdlib.PowFunc, "range": stdlib.RangeFunc,

		"chomp": stdlib.ChompFunc, "format": stdlib.FormatFunc, "formatlist": stdlib.FormatListFunc, "indent": stdlib.IndentFunc,
		"join": stdlib.JoinFunc, "lower": stdlib.LowerFunc, "regex": stdlib.RegexFunc, "regexall": stdlib.RegexAllFunc,
		"replace": replaceFunction(), "split": stdlib.SplitFunc, "strrev": stdlib.ReverseFunc, "substr": stdlib.SubstrFunc,
		"title": stdlib.TitleFunc, "trim": stdlib.TrimFunc, "trimprefix": stdlib.TrimPrefixFunc, "trimspace": stdlib.TrimSpaceFunc,
		"trimsuffix": stdlib.TrimSuffixFunc, "upper": stdlib.UpperFunc,
		"startswith": testFunction(strings.HasPrefix), "endswith": testFunction(strings.HasSuffix), "strcontains": testFunction(strings.Contains),

		"chunklist": stdlib.ChunklistFunc, "coalesce": coalesceFunction(), "coalescelist": stdlib.CoalesceListFunc, "compact": stdlib.CompactFunc,
		"concat": stdlib.ConcatFunc, "contains": stdlib.ContainsFunc, "distinct": stdlib.DistinctFunc, "element": stdlib.ElementFunc,
		"flatten": stdlib.FlattenFunc, "keys": stdlib.KeysFunc, "length": lengthFunction(), "lookup": lookupFunction(), "merge": stdlib.MergeFunc,
		"reverse": stdlib.ReverseListFunc, "setintersection": stdlib.SetIntersectionFunc, "setproduct": stdlib.SetProductFunc,
		"setsubtract": stdlib.SetSubtractFunc, "setunion": stdlib.SetUnionFunc, "slice": stdlib.SliceFunc, "sort": stdlib.SortFunc,
		"values": stdlib.ValuesFunc, "zipmap": stdlib.ZipmapFunc,

		"tobool": stdlib.MakeToFunc(cty.Bool), "tonumber": stdlib.MakeToFunc(cty.Number), "tostring": stdlib.MakeToFunc(cty.String),
		"tolist": stdlib.MakeToFunc(cty.List(cty.DynamicPseudoType)), "tomap": stdlib.MakeToFunc(cty.Map(cty.DynamicPseudoType)),
		"toset": stdlib.MakeToFunc(cty.Set(cty.DynamicPseudoType)), "can": tryfunc.CanFunc, "try": tryfunc.TryFunc,
		"sensitive":    valuesFunction(1, func(in []cty.Value) (cty.Value, error) { return in[0].Mark(hclargs.Sensitive), nil }),
		"nonsensitive": valuesFunction(1, func(in []cty.Value) (cty.Value, error) { return in[0], nil }),

		"csvdecode": stdlib.CSVDecodeFunc, "jsondecode": stdlib.JSONDecodeFunc, "jsonencode": stdlib.JSONEncodeFunc,
		"yamldecode": yaml.YAMLDecodeFunc, "yamlencode": yaml.YAMLEncodeFunc, "urlencode": textFunction(url.QueryEscape),
		"base64encode": textFunction(func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }),
		"base64decode": fallibleFunction(func(text string) (string, error) {
			decoded, err := base64.StdEncoding.DecodeString(text)
			return validText(string(decoded), err)
		}),
		"md5": hashFunction(md5.New, hex.EncodeToString), "sha1": hashFunction(sha1.New, hex.EncodeToString),
		"sha256": hashFunction(sha256.New, hex.EncodeToString), "sha512": hashFunction(sha512.New, hex.EncodeToString),
		"base64sha256": hashFunction(sha256.New, base64.StdEncoding.EncodeToString),
		"base64sha512": hashFunction(sha512.New, base64.StdEncoding.EncodeToString),

		"basename": textFunction(filepath.Base), "dirname": textFunction(filepath.Dir), "pathexpand": textFunction(expandHome),
	}
})

func expandHome(path string) string {
	if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		return filepath.Join(home, path[1:])
	}
	return path
}

func validText(text string, err error) (string, error) {
	if err == nil && !utf8.ValidString(text) {
		return "", fault.New(fault.Config, "the result is not valid UTF-8")
	}
	return text, err
}

func stringsFunction(count int, result cty.Type, call func([]string) (cty.Value, error)) function.Function {
	return function.New(&function.Spec{
		Params: slices.Repeat([]function.Parameter{{Type: cty.String}}, count),
		Type:   function.StaticReturnType(result),
		Impl: func(in []cty.Value, _ cty.Type) (cty.Value, error) {
			texts := make([]string, count)
			for i := range in {
				texts[i] = in[i].AsString()
			}
			return call(texts)
		},
	})
}

func fallibleFunction(call func(string) (string, error)) function.Function {
	return stringsFunction(1, cty.String, func(in []string) (cty.Value, error) {
		result, err := call(in[0])
		return cty.StringVal(result), err
	})
}

func textFunction(call func(string) string) function.Function {
	return fallibleFunction(func(text string) (string, error) { return call(text), nil })
}

func testFunction(test func(string, string) bool) function.Function {
	return stringsFunction(2, cty.Bool, func(in []string) (cty.Value, error) { return cty.BoolVal(test(in[0], in[1])), nil })
}

func hashFunction(newHash func() hash.Hash, encode func([]byte) string) function.Function {
	return textFunction(func(text string) string {
		digest := newHash()
		digest.Write([]byte(text))
		return encode(digest.Sum(nil))
	})
}

// valuesFunction takes at least count arguments of any type.
func valuesFunction(count int, call func([]cty.Value) (cty.Value, error)) function.Function {
	parameter := function.Parameter{Type: cty.DynamicPseudoType, AllowNull: true, AllowDynamicType: true}
	return function.New(&function.Spec{
		Params: slices.Repeat([]function.Parameter{parameter}, count), VarParam: &parameter,
		Type: function.StaticReturnType(cty.DynamicPseudoType),
		Impl: func(in []cty.Value, _ cty.Type) (cty.Value, error) { return call(in) },
	})
}

// The remaining functions differ in tofu from cty's of the same name.

func replaceFunction() function.Function {
	return stringsFunction(3, cty.String, func(in []string) (cty.Value, error) {
		if pattern := in[1]; len(pattern) > 1 && strings.HasPrefix(pattern, "/") && strings.HasSuffix(pattern, "/") {
			return stdlib.RegexReplace(cty.StringVal(in[0]), cty.StringVal(pattern[1:len(pattern)-1]), cty.StringVal(in[2]))
		}
		return cty.StringVal(strings.ReplaceAll(in[0], in[1], in[2])), nil
	})
}

func coalesceFunction() function.Function {
	return valuesFunction(1, func(in []cty.Value) (cty.Value, error) {
		return stdlib.Coalesce(slices.DeleteFunc(slices.Clone(in), cty.StringVal("").RawEquals)...)
	})
}

func lengthFunction() function.Function {
	return valuesFunction(1, func(in []cty.Value) (cty.Value, error) {
		switch {
		case in[0].Type() == cty.String:
			return stdlib.Strlen(in[0])
		case in[0].Type().IsObjectType():
			return cty.NumberIntVal(int64(len(in[0].Type().AttributeTypes()))), nil
		}
		return stdlib.Length(in[0])
	})
}

func lookupFunction() function.Function {
	return valuesFunction(2, func(in []cty.Value) (cty.Value, error) {
		value, diagnostics := hcl.Index(in[0], in[1], nil)
		if diagnostics.HasErrors() && len(in) == 3 && in[0].CanIterateElements() {
			return in[2], nil
		}
		return value, hclargs.Diagnose(diagnostics)
	})
}
