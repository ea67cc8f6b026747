package functions_test

import (
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/fixtures/harness/tree"
	"github.com/tofuseal/tofuseal/internal/functions"
	"github.com/tofuseal/tofuseal/internal/hclargs"
)

var files = tree.Files{
	"a.txt": "text\n", "sub/b.txt": "\xff", "dangling": tree.Link("nowhere"),
	"hello.tpl": "${upper(a)}", "clock.tpl": `${try(timestamp(), "never")}`, "self.tpl": `${templatefile("self.tpl", {})}`,
}

// in is the hclargs.Scope of a directory.
type in string

func (dir in) Context(exprs ...hcl.Expression) (*hcl.EvalContext, error) {
	table, err := functions.For(func() string { return string(dir) }, exprs...)
	return &hcl.EvalContext{Functions: table}, err
}

func (dir in) evaluate(t *testing.T, text string) (cty.Value, error) {
	expr, diagnostics := hclsyntax.ParseExpression([]byte(text), "test", hcl.InitialPos)
	require.Empty(t, diagnostics, text)
	return hclargs.Evaluate(expr, dir, nil)
}

func TestValues(t *testing.T) {
	dir := in(tree.New(t, files))
	for text, want := range map[string]string{
		`core::upper(one(["a"]))`:                             "A",
		`templatefile("hello.tpl", { a = "b" })`:              "B",
		`join(",", fileset(".", "**/*.txt"))`:                 "a.txt,sub/b.txt",
		`"n${index(["a", "b"], "b")}${sum([1, "2"])}"`:        "n13",
		`lookup(tomap({ a = "x" }), "b", 1)`:                  "1",
		`try(lookup(["a"], 0), "a list is no map")`:           "a list is no map",
		`try(file("absent"), "tofu fails too")`:               "tofu fails too",
		`try(fileexists("sub"), "a directory is an error")`:   "a directory is an error",
		`fileexists("dangling") ? "there" : "not there"`:      "not there",
		`alltrue([true, null]) || anytrue([]) ? "yes" : "no"`: "no",
	} {
		value, err := dir.evaluate(t, text)
		require.NoError(t, err, text)
		assert.Equal(t, cty.StringVal(want), value, text)
	}
}

func TestTryDoesNotCatchARefusal(t *testing.T) {
	dir := in(tree.New(t, files))
	for text, named := range map[string]string{
		`try(core::timestamp(), "x")`:                      "timestamp()",
		`try(templatefile("clock.tpl", {}), "x")`:          "timestamp()",
		`try(can(templatefile("clock.tpl", {})), "x")`:     "timestamp()",
		`core::try(templatefile("self.tpl", {}), "x")`:     "deep",
		`try(signum(1.5), 0)`:                              "signum()",
		`can(contains(["a"], tostring(null)))`:             "contains()",
		`can(cidrhost("010.0.0.0/8", 1))`:                  "cidrhost()",
		`try(rsadecrypt("", "a key of another form"), "")`: "rsadecrypt()",
	} {
		_, err := dir.evaluate(t, text)
		assert.ErrorContains(t, err, named, text)
	}
}

func TestAResultOfASecretIsSecret(t *testing.T) {
	for _, text := range []string{`one([sensitive("a")])`, `templatestring("$${a}", { a = sensitive("a") })`, `try(sensitive("a"))`} {
		value, err := in(t.TempDir()).evaluate(t, text)
		require.NoError(t, err, text)
		assert.True(t, hclargs.IsSensitive(value), text)
	}
}
