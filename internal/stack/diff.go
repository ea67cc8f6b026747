package stack

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/text"
)

// Diff shows a change with the values of secret arguments hidden. It has no
// context lines, since a neighbouring line may hold a secret under any name.
func (c Change) Diff(secretArguments []string) string {
	name := disk.Display(c.Path)
	before, after := masked(c.Before, secretArguments), masked(c.After, secretArguments)
	diff, err := udiff.ToUnified(name, name, before, udiff.Lines(before, after), 0)
	if err != nil {
		return "edited " + name + "\n"
	}
	return diff
}

func masked(content []byte, secretArguments []string) string {
	secret := []string{"default"}
	for _, path := range secretArguments {
		secret = append(secret, path[strings.LastIndex(path, ".")+1:])
	}
	content, _ = text.Decode(content)
	var hidden []hcl.Range
	hide := func(name string, value hclsyntax.Expression) {
		if _, isReference := value.(*hclsyntax.ScopeTraversalExpr); !isReference && slices.Contains(secret, name) {
			hidden = append(hidden, value.Range())
		}
	}
	if parsed := parseText(string(content)); parsed.err == nil {
		_ = hclsyntax.VisitAll(parsed.body, func(node hclsyntax.Node) hcl.Diagnostics {
			switch node := node.(type) {
			case *hclsyntax.Attribute:
				hide(node.Name, node.Expr)
			case *hclsyntax.ObjectConsExpr:
				for _, item := range node.Items {
					hide(itemName(item), item.ValueExpr)
				}
			}
			return nil
		})
	}
	slices.SortFunc(hidden, func(a, b hcl.Range) int { return a.Start.Byte - b.Start.Byte })
	var shown strings.Builder
	done := 0
	for _, at := range hidden {
		if at.Start.Byte >= done {
			shown.Write(content[done:at.Start.Byte])
			shown.WriteString("(hidden)")
			done = at.End.Byte
		}
	}
	shown.Write(content[done:])
	// The parser does not look inside the text that a wrapper generates files from.
	written := slices.DeleteFunc(secret, func(name string) bool { return name != "default" && !bytes.Contains(content, []byte(name)) })
	return strings.ReplaceAll(quotedValueOf(strings.Join(written, "|")).ReplaceAllString(shown.String(), "${1}(hidden)"), "\r\n", "\n")
}

var quotedValueOf = memo.Recent(16, func(names string) *regexp.Regexp { return regexp.MustCompile(`(\b(?:` + names + `)\s*=\s*)".*"`) })

// itemName returns the key of an object's item, if it is constant.
func itemName(item hclsyntax.ObjectConsItem) string {
	key, diagnostics := item.KeyExpr.Value(nil)
	if diagnostics.HasErrors() || key.IsNull() || key.Type() != cty.String {
		return ""
	}
	return key.AsString()
}
