package functions

import (
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"net/url"
	"strings"
	"sync"

	"github.com/hashicorp/go-cty-funcs/collection"
	"github.com/hashicorp/go-cty-funcs/crypto"
	"github.com/hashicorp/go-cty-funcs/encoding"
	"github.com/hashicorp/go-cty-funcs/filesystem"
	"github.com/hashicorp/go-cty-funcs/uuid"
	yaml "github.com/zclconf/go-cty-yaml"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"github.com/tofuseal/tofuseal/internal/hclargs"
)

// pure has the functions that depend on no directory. Those that give another result each time (timestamp, uuid,
// bcrypt), or one that depends on how tofu was built (base64gzip) or on its marks (issensitive), are left out.
var pure = sync.OnceValue(func() map[string]function.Function {
	return add(map[string]function.Function{}, map[string]function.Function{
		"abs": stdlib.AbsoluteFunc, "ceil": stdlib.CeilFunc, "floor": stdlib.FloorFunc, "log": stdlib.LogFunc,
		"max": stdlib.MaxFunc, "min": stdlib.MinFunc, "parseint": stdlib.ParseIntFunc, "pow": stdlib.PowFunc,
		"range": stdlib.RangeFunc, "sum": sum,

		"chomp": stdlib.ChompFunc, "format": stdlib.FormatFunc, "formatlist": stdlib.FormatListFunc,
		"indent": stdlib.IndentFunc, "join": stdlib.JoinFunc, "lower": stdlib.LowerFunc, "regex": stdlib.RegexFunc,
		"regexall": stdlib.RegexAllFunc, "replace": replace, "split": stdlib.SplitFunc, "strrev": stdlib.ReverseFunc,
		"substr": stdlib.SubstrFunc, "title": stdlib.TitleFunc, "trim": stdlib.TrimFunc, "upper": stdlib.UpperFunc,
		"trimprefix": stdlib.TrimPrefixFunc, "trimspace": stdlib.TrimSpaceFunc, "trimsuffix": stdlib.TrimSuffixFunc,
		"startswith": ofTwoTexts(strings.HasPrefix), "endswith": ofTwoTexts(strings.HasSuffix),
		"strcontains": ofTwoTexts(strings.Contains),

		"alltrue": allTrue, "anytrue": anyTrue, "chunklist": stdlib.ChunklistFunc, "coalesce": collection.CoalesceFunc,
		"coalescelist": stdlib.CoalesceListFunc, "compact": stdlib.CompactFunc, "concat": stdlib.ConcatFunc,
		"distinct": stdlib.DistinctFunc, "element": stdlib.ElementFunc,
		"flatten": stdlib.FlattenFunc, "index": index, "keys": stdlib.KeysFunc, "length": length, "lookup": lookup,
		"matchkeys": matchKeys, "merge": stdlib.MergeFunc, "one": one, "reverse": stdlib.ReverseListFunc,
		"setintersection": stdlib.SetIntersectionFunc, "setproduct": stdlib.SetProductFunc,
		"setsubtract": stdlib.SetSubtractFunc, "setunion": stdlib.SetUnionFunc, "slice": stdlib.SliceFunc,
		"sort": stdlib.SortFunc, "transpose": transpose, "values": stdlib.ValuesFunc, "zipmap": stdlib.ZipmapFunc,

		"tobool": stdlib.MakeToFunc(cty.Bool), "tolist": stdlib.MakeToFunc(cty.List(cty.DynamicPseudoType)),
		"tonumber": stdlib.MakeToFunc(cty.Number), "tomap": stdlib.MakeToFunc(cty.Map(cty.DynamicPseudoType)),
		"tostring": stdlib.MakeToFunc(cty.String), "toset": stdlib.MakeToFunc(cty.Set(cty.DynamicPseudoType)),
		"sensitive": ofAnything(func(value cty.Value) cty.Value { return value.Mark(hclargs.Sensitive) }),
		// The result keeps its mark: tofuseal has no need to print it.
		"nonsensitive": ofAnything(func(value cty.Value) cty.Value { return value }),

		"formatdate": stdlib.FormatDateFunc, "timeadd": stdlib.TimeAddFunc, "timecmp": timeCompare,

		"csvdecode": stdlib.CSVDecodeFunc, "jsondecode": stdlib.JSONDecodeFunc, "jsonencode": stdlib.JSONEncodeFunc,
		"yamldecode": yaml.YAMLDecodeFunc, "yamlencode": yaml.YAMLEncodeFunc,
		"urlencode": encoding.URLEncodeFunc, "urldecode": ofText(url.QueryUnescape),
		"base64encode": encoding.Base64EncodeFunc, "base64decode": encoding.Base64DecodeFunc,
		"textencodebase64": textEncodeBase64, "textdecodebase64": textDecodeBase64,
		"md5": crypto.Md5Func, "sha1": crypto.Sha1Func, "sha256": crypto.Sha256Func, "sha512": crypto.Sha512Func,
		"base64sha256": digest(asItIs, sha256.New, base64.StdEncoding.EncodeToString),
		"base64sha512": digest(asItIs, sha512.New, base64.StdEncoding.EncodeToString),
		"uuidv5":       uuid.V5Func,

		"basename": filesystem.BasenameFunc, "dirname": filesystem.DirnameFunc, "pathexpand": filesystem.PathExpandFunc,
	})
})

// of makes a function whose arguments are converted to those types, and are not null.
func of(call func(in []cty.Value) (cty.Value, error), types ...cty.Type) function.Function {
	spec := &function.Spec{
		Type: function.StaticReturnType(cty.DynamicPseudoType),
		Impl: func(in []cty.Value, _ cty.Type) (cty.Value, error) { return call(in) },
	}
	for _, t := range types {
		spec.Params = append(spec.Params, function.Parameter{Type: t})
	}
	return function.New(spec)
}

var anything = function.Parameter{Type: cty.DynamicPseudoType, AllowNull: true, AllowDynamicType: true}

func ofAnything(call func(cty.Value) cty.Value) function.Function {
	return function.New(&function.Spec{
		Params: []function.Parameter{anything}, Type: function.StaticReturnType(cty.DynamicPseudoType),
		Impl: func(in []cty.Value, _ cty.Type) (cty.Value, error) { return call(in[0]), nil },
	})
}
