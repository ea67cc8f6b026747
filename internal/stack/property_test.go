package stack_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/harness/seeded"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/keyproviders"
	"github.com/tofuseal/tofuseal/keyproviders/pbkdf2"
)

// author writes HCL in any of the layouts that people use. Each comment that an
// edit must keep has a number of its own.
type author struct {
	t        *rapid.T
	indent   string
	comments []string
}

func pick[V any](t *rapid.T, values ...V) V { return rapid.SampledFrom(values).Draw(t, "pick") }

func (a *author) comment(layouts ...string) string {
	layout := pick(a.t, append([]string{"", "", ""}, layouts...)...)
	if !strings.Contains(layout, "%s") {
		return layout
	}
	a.comments = append(a.comments, fmt.Sprintf("clé %d.", len(a.comments)))
	return fmt.Sprintf(layout, a.comments[len(a.comments)-1])
}

// block lays out items. Where an edit may remove the block or its items, they get no comments to keep.
func (a *author) block(header string, stays bool, items ...string) string {
	if len(items) <= 1 && !strings.Contains(strings.Join(items, ""), "{") && pick(a.t, true, false) {
		return header + " { " + strings.Join(items, "") + " }"
	}
	comment := func(layouts ...string) string {
		if !stays {
			return ""
		}
		return a.comment(layouts...)
	}
	text := header + " {" + comment(" # %s", " /* %s\n*/") + "\n"
	for _, item := range items {
		text += comment("\n", "# %s\n", "\n// %s }\n", "/* %s\n\n# */\n", "/* %s\n*/ ")
		text += a.indent + strings.ReplaceAll(item, "\n", "\n"+a.indent)
		text += comment(" /* %s\n*/") + "\n"
	}
	return text + comment("\n", "# %s\n", "/* %s\n*/ ") + "}"
}

func (a *author) target(header string, chain []string, enforced bool) string {
	items := []string{"method = " + chain[0]}
	if enforced {
		items = append(items, "enforced = true")
	}
	if len(chain) > 1 {
		items = append(items, a.target("fallback", chain[1:], false))
	}
	return a.block(header, header != "fallback", rapid.Permutation(items).Draw(a.t, "order")...)
}

const (
	textAbove = "# Équipe\nlocals {\n  a=1\n  text = <<-END\n    terraform {\n      encryption {\n  END\n}\n\n"
	textBelow = "\n\nresource \"terraform_data\" \"a\" {\n\tinput   = \"state { }\" # kept\n}"
)

// file wraps settings in a terraform block, and returns the text as it is saved, and clean.
func (a *author) file(settings ...string) (saved, clean string) {
	clean = textAbove + a.block("terraform", true, settings...) + textBelow + pick(a.t, "", "\n")
	if pick(a.t, true, false) {
		clean = string(hclwrite.Format([]byte(clean)))
	}
	if save := fixtures.Savings[pick(a.t, "", "", "BOM", "CRLF", "BOM and CRLF", "PowerShell")]; save != nil {
		return string(save([]byte(clean))), clean
	}
	return clean, clean
}

// checkEdit applies edit to the file as it was saved, twice, and to its clean form.
func (a *author) checkEdit(dir, saved, clean string, edit func(*stack.Stack, *stack.Files) (*stack.Stack, error)) *stack.Stack {
	t, path := a.t, filepath.Join(dir, "main.tf")
	apply := func(content string) (*stack.Stack, string) {
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		draft := (&stack.Files{}).Draft()
		s, err := stack.Load(draft, dir, stack.Inputs{})
		require.NoError(t, err)
		s, err = edit(s, draft)
		require.NoError(t, err, clean)
		again := draft.Draft()
		_, err = edit(s, again)
		require.NoError(t, err)
		require.Empty(t, again.Changes(), "a second edit does nothing")
		result, err := draft.Read(path)
		require.NoError(t, err)
		return s, string(result)
	}
	edited, result := apply(clean)
	if _, other := apply(saved); strings.Contains(saved, "\r") {
		require.Equal(t, string(fixtures.WithCRLF([]byte(result))), other)
	} else {
		require.Equal(t, result, other)
	}
	if clean == string(hclwrite.Format([]byte(clean))) {
		require.Equal(t, string(hclwrite.Format([]byte(result))), result)
	}
	require.True(t, strings.HasPrefix(result, clean[:strings.Index(clean, "\nterraform {")]), result)
	require.Contains(t, result, clean[strings.Index(clean, "}\n\nresource"):])
	for _, comment := range a.comments {
		require.Equal(t, 1, strings.Count(result, comment), "%s in\n%s\nwas\n%s", comment, result, clean)
	}
	return edited
}

func TestAnyEncryptionEditKeepsTheRestOfTheFile(t *testing.T) {
	dir, keyring := t.TempDir(), encryption.NewKeyring([]keyproviders.Kind{pbkdf2.Kind()}, &memo.Cache{})
	specs, methods := map[string]encryption.MethodSpec{}, []string{}
	for _, name := range []string{"a", "b", "c", "d"} {
		b, err := keyring.ParseKey(encryption.KeyForm{Text: "passphrase:" + name, Name: name})
		require.NoError(t, err)
		specs[b.Method()], methods = b, append(methods, b.Method())
	}
	chain := rapid.SliceOfNDistinct(rapid.SampledFrom(methods), 1, 3, rapid.ID)
	seeded.Check(t, 60, func(t *rapid.T) {
		a := &author{t: t, indent: pick(t, "  ", "    ", "\t", "")}
		var items, declared []string
		for _, header := range rapid.SliceOfDistinct(rapid.SampledFrom([]string{"state", "plan"}), rapid.ID).Draw(t, "targets") {
			now := chain.Draw(t, "chain")
			items, declared = append(items, a.target(header, now, pick(t, true, false))), append(declared, now...)
		}
		slices.Sort(declared)
		for _, method := range slices.Compact(declared) {
			name := method[len(method)-1:]
			items = append(items, a.block(`key_provider "pbkdf2" "`+name+`"`, false, "passphrase = var."+name),
				a.block(`method "aes_gcm" "`+name+`"`, false, "keys = key_provider.pbkdf2."+name))
		}
		saved, clean := a.file(`required_version = ">= 1.8"`, a.block("encryption", true, rapid.Permutation(items).Draw(t, "order")...))

		var desired stack.DesiredEncryption
		for _, name := range []encryption.TargetName{encryption.State, encryption.Plan, encryption.Remote(`r["k"]`)} {
			target := stack.DesiredTarget{Name: name, Methods: chain.Draw(t, "methods"), Enforced: !name.IsRemote() && pick(t, true, false)}
			desired.Targets = append(desired.Targets, target)
			for _, method := range target.Methods {
				desired.Add = append(desired.Add, specs[method])
			}
		}
		edited := a.checkEdit(dir, saved, clean, func(s *stack.Stack, draft *stack.Files) (*stack.Stack, error) {
			return s.EditEncryption(draft, desired)
		})
		require.True(t, desired.HoldsIn(edited.Encryption))
		var wanted []string
		for _, target := range desired.Targets {
			wanted = append(wanted, target.Methods...)
		}
		require.Len(t, edited.Encryption.Blocks, len(edited.Encryption.Reachable(wanted...)), "no block is left unused")
	})
}

func TestAnyBackendEditKeepsTheRestOfTheFile(t *testing.T) {
	dir := t.TempDir()
	value := rapid.OneOf(rapid.StringN(0, 8, -1), rapid.SampledFrom([]string{`${file("x")}`, "%{if}", "a\"\r\n}", `C:\é`, "$${", "$"}))
	seeded.Check(t, 60, func(t *rapid.T) {
		a, kind := &author{t: t, indent: pick(t, "  ", "\t", "")}, backends.Kind{Type: pick(t, "s3", "gcs"), LocationArgs: []string{"bucket"}}
		items := []string{`bucket = "old"`, `key="old"`, "region = <<-END\n  old\n  END\n"}[:pick(t, 1, 2, 3)]
		if kind.Type == "s3" {
			items = items[:min(2, len(items))]
		}
		saved, clean := a.file(a.block(`backend "s3"`, kind.Type == "s3", items...), `required_version = ">= 1.8"`)
		pairs := rapid.MapOf(rapid.SampledFrom([]string{"key", "region", "endpoints.s3"}), value).Draw(t, "arguments")
		pairs["bucket"] = value.Draw(t, "bucket")
		edited := a.checkEdit(dir, saved, clean, func(s *stack.Stack, draft *stack.Files) (*stack.Stack, error) {
			from, err := s.Backend(draft)
			require.NoError(t, err)
			return s.EditBackend(draft, from, kind, kind, hclargs.Strings(pairs))
		})
		now, err := edited.Backend(&stack.Files{})
		require.NoError(t, err)
		require.Equal(t, kind.Type, now.Type)
		require.Equal(t, hclargs.Strings(pairs), now.Args)
	})
}
