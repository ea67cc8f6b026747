//go:build interop

package functions_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
	"github.com/tofuseal/tofuseal/fixtures/harness/tree"
)

var seeds = flag.Uint64("seeds", 1, "how many sets of calls to generate")

// arguments has samples of each kind, by a letter.
var arguments = map[rune][]string{
	's': {`""`, `"a"`, `"b"`, `"a/b c"`, `"é%41+"`, `"1"`, `"true"`, `"/(a)/"`, `"YQ=="`, `"%s"`, `"[1]"`, `sensitive("a")`},
	'n': {`0`, `1`, `2`, `-1`, `1.5`, `16`},
	'l': {`[]`, `["a"]`, `["b", "a", ""]`, `[1, "2", 3]`, `[true, null]`, `["true"]`, `toset(["a"])`, `tolist([1, 2, 3])`, `[["a"]]`},
	'm': {`{}`, `{ a = "b" }`, `{ a = 1, b = "x" }`, `tomap({ a = "b" })`, `tomap({ b = 1 })`, `{ a = ["x", "y"], b = ["x"] }`},
	'z': {`null`, `true`, `tostring(null)`},
	'f': {`"a.txt"`, `"sub/b.txt"`, `"sub"`, `"absent"`, `"dangling"`, `"hello.tpl"`, `"sub/../a.txt"`, `"."`, `"~other"`},
	'g': {`"[a-h]*"`, `"**/*.txt"`, `"{a,b}.*"`, `"["`, `"../*.txt"`},
	't': {`"2020-01-02T03:04:05Z"`, `"2020-01-02T04:04:05+01:00"`, `"2021-01-01T00:00:00Z"`},
	'c': {`"10.1.0.0/16"`, `"10.1.2.3/24"`, `"fd00::/56"`, `"10.1.2.3"`},
	'e': {`"UTF-16LE"`, `"UTF-8"`, `"ISO-8859-1"`, `"US-ASCII"`},
	'u': {`"dns"`, `"url"`, `"6ba7b810-9dad-11d1-80b4-00c04fd430c8"`},
	'd': {`"1h"`, `"YYYY-MM"`},
	'p': {`"$${a}"`, `"x$${try(b, 1)}"`, `"%%{ if true }$${lower(a)}%%{ endif }"`},
	'x': {`"H4sIAAAAAAAA/0sEAEO+t+gBAAAA"`, `"H4sIAAAAAAAA/0sEAEO+"`},
}

// signatures lists the functions by the kinds of their arguments. "?" is any kind.
var signatures = map[string]string{
	"n": "abs ceil floor signum range", "nn": "log max min pow", "sn": "parseint", "ns": "indent", "snn": "substr",
	"s": "chomp lower upper strrev title trimspace csvdecode jsondecode yamldecode urlencode urldecode base64encode " +
		"base64decode md5 sha1 sha256 sha512 base64sha256 base64sha512 basename dirname core::upper",
	"ss": "format regex regexall split trim trimprefix trimsuffix startswith endswith strcontains", "sss": "replace",
	"l": "alltrue anytrue compact distinct flatten one reverse sort sum", "sl": "join formatlist",
	"ll": "coalescelist concat setintersection setproduct setsubtract setunion zipmap", "lll": "matchkeys",
	"ln": "chunklist element index", "ls": "contains index", "lnn": "slice",
	"m": "keys values transpose", "mm": "merge", "ms": "lookup", "ms?": "lookup", "??": "coalesce",
	"?":  "length tobool tolist tomap tonumber toset tostring jsonencode yamlencode sensitive nonsensitive can",
	"f":  "abspath file filebase64 fileexists filemd5 filesha1 filesha256 filesha512 filebase64sha256 filebase64sha512 pathexpand",
	"fg": "fileset", "fm": "templatefile", "pm": "templatestring", "tt": "timecmp", "td": "timeadd", "dt": "formatdate",
	"c": "cidrnetmask", "cn": "cidrhost cidrsubnets", "cnn": "cidrsubnet", "cc": "cidrcontains",
	"se": "textencodebase64 textdecodebase64", "us": "uuidv5", "x": "base64gunzip",
}

func generateCalls(seed uint64) (calls []string) {
	for kinds, names := range signatures {
		for name := range strings.FieldsSeq(names) {
			// Each function has its own stream, so that the order of the map does not matter.
			var key [32]byte
			copy(key[:], fmt.Sprint(seed, name, kinds))
			random := rand.New(rand.NewChaCha8(key))
			for range 12 {
				var given []string
				for _, kind := range kinds {
					if kind == '?' || random.IntN(5) == 0 {
						kind = rune("snlmz"[random.IntN(5)])
					}
					given = append(given, arguments[kind][random.IntN(len(arguments[kind]))])
				}
				calls = append(calls, name+"("+strings.Join(given, ", ")+")")
			}
		}
	}
	return calls
}

// Each call gives the same value as in tofu, fails in both, or is refused.
func TestInteropGeneratedCalls(t *testing.T) {
	for seed := range *seeds {
		tofu := programs.New(t, "tofu", tree.New(t, files))
		calls := generateCalls(seed)
		caught := func(call string) string { return `try(jsonencode(` + call + `), "it fails")` }
		config := "output \"o\" {\nsensitive = true\nvalue = [\n"
		for _, call := range calls {
			config += caught(call) + ",\n"
		}
		tofu.Write("main.tf", config+"]\n}\n")
		tofu.Run("apply", "-auto-approve")
		var results []string
		require.NoError(t, json.Unmarshal([]byte(tofu.Run("output", "-json", "o")), &results))
		for i, call := range calls {
			value, err := in(tofu.Dir).evaluate(t, caught(call))
			if err != nil && strings.HasPrefix(call, "cidrsubnet(") && strings.HasSuffix(call, "-1)") {
				continue // tofu makes an address outside the prefix of a negative number.
			}
			if err != nil {
				assert.Equal(t, "it fails", results[i], "%s is refused: %v", call, err)
				continue
			}
			value, _ = value.Unmark()
			assert.Equal(t, results[i], value.AsString(), call)
		}
	}
}
