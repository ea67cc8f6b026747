package functions

import (
	"context"
	"encoding/base64"
	"hash"
	"net/netip"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/hashicorp/go-cty-funcs/cidr"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/ianaindex"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/gzipped"
)

// textSource turns an argument into the text that it stands for.
type textSource func(string) (string, error)

func asItIs(text string) (string, error) { return text, nil }

func ofText(call textSource) function.Function {
	return of(func(in []cty.Value) (cty.Value, error) {
		result, err := call(in[0].AsString())
		return cty.StringVal(result), err
	}, cty.String)
}

func ofTwoTexts(test func(string, string) bool) function.Function {
	return of(func(in []cty.Value) (cty.Value, error) {
		return cty.BoolVal(test(in[0].AsString(), in[1].AsString())), nil
	}, cty.String, cty.String)
}

func digest(source textSource, newHash func() hash.Hash, encode func([]byte) string) function.Function {
	return ofText(func(argument string) (string, error) {
		text, err := source(argument)
		h := newHash()
		h.Write([]byte(text))
		return encode(h.Sum(nil)), err
	})
}

var replace = of(func(in []cty.Value) (cty.Value, error) {
	if pattern := in[1].AsString(); len(pattern) > 1 && pattern[0] == '/' && pattern[len(pattern)-1] == '/' {
		return stdlib.RegexReplace(in[0], cty.StringVal(pattern[1:len(pattern)-1]), in[2])
	}
	return stdlib.Replace(in[0], in[1], in[2])
}, cty.String, cty.String, cty.String)

var textEncodeBase64 = withCharset(func(text string, charset encoding.Encoding) (string, error) {
	encoded, err := charset.NewEncoder().Bytes([]byte(text))
	return base64.StdEncoding.EncodeToString(encoded), err
})

var textDecodeBase64 = withCharset(func(text string, charset encoding.Encoding) (string, error) {
	encoded, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return "", err
	}
	decoded, err := charset.NewDecoder().String(string(encoded))
	if err != nil || strings.ContainsRune(decoded, utf8.RuneError) {
		return "", fault.New(fault.Config, "the text is not in that encoding")
	}
	return decoded, nil
})

func withCharset(call func(string, encoding.Encoding) (string, error)) function.Function {
	return of(func(in []cty.Value) (cty.Value, error) {
		charset, err := ianaindex.IANA.Encoding(in[1].AsString())
		if err != nil || charset == nil {
			return cty.NilVal, fault.New(fault.Config, "the encoding is not known")
		}
		result, err := call(in[0].AsString(), charset)
		return cty.StringVal(result), err
	}, cty.String, cty.String)
}

func base64Gunzip(text string) (string, error) {
	compressed, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return "", err
	}
	expanded, err := gzipped.Expand(context.Background(), compressed)
	return string(expanded), err
}

var timeCompare = of(func(in []cty.Value) (cty.Value, error) {
	first, err := time.Parse(time.RFC3339, in[0].AsString())
	if err != nil {
		return cty.NilVal, err
	}
	second, err := time.Parse(time.RFC3339, in[1].AsString())
	return cty.NumberIntVal(int64(first.Compare(second))), err
}, cty.String, cty.String)

// cidrNetmask differs from the library's in that it takes no IPv6.
var cidrNetmask = of(func(in []cty.Value) (cty.Value, error) {
	if strings.Contains(in[0].AsString(), ":") {
		return invalid("an IPv6 prefix has no netmask")
	}
	return cidr.Netmask(in[0])
}, cty.String)

var cidrContains = of(func(in []cty.Value) (cty.Value, error) {
	outer, err := netip.ParsePrefix(in[0].AsString())
	if err != nil {
		return cty.NilVal, err
	}
	inner, err := netip.ParsePrefix(in[1].AsString())
	if address, notAddress := netip.ParseAddr(in[1].AsString()); notAddress == nil {
		inner, err = address.Prefix(address.BitLen())
	}
	if err != nil || inner.Addr().Is4() != outer.Addr().Is4() || inner.Addr().Is4In6() {
		return cty.NilVal, fault.New(fault.Config, "the second argument is not an address of the same family")
	}
	return cty.BoolVal(outer.Bits() <= inner.Bits() && outer.Contains(inner.Addr())), nil
}, cty.String, cty.String)
