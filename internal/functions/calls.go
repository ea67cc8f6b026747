package functions

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/tofuseal/tofuseal/internal/hclargs"
)

// Calls returns the names of the functions that an expression calls, without "core::".
func Calls(expr hcl.Expression) (names []string) {
	for _, native := range nativeParts(expr) {
		_ = hclsyntax.VisitAll(native, func(node hclsyntax.Node) hcl.Diagnostics {
			if call, ok := node.(*hclsyntax.FunctionCallExpr); ok {
				names = append(names, strings.TrimPrefix(call.Name, corePrefix))
			}
			return nil
		})
	}
	return names
}

// nativeParts returns an expression in native syntax, or the templates in the strings of a JSON one.
func nativeParts(expr hcl.Expression) (parts []hclsyntax.Expression) {
	if native, ok := expr.(hclsyntax.Expression); ok {
		return []hclsyntax.Expression{native}
	}
	items, _ := hcl.ExprList(expr)
	pairs, _ := hcl.ExprMap(expr)
	for _, pair := range pairs {
		items = append(items, pair.Key, pair.Value)
	}
	for _, item := range items {
		parts = append(parts, nativeParts(item)...)
	}
	// With no context, a JSON string is not evaluated. One that does not parse fails when it is.
	if value, _ := expr.Value(nil); value.Type() == cty.String && value.IsKnown() && !value.IsNull() {
		template, diagnostics := hclsyntax.ParseTemplate([]byte(value.AsString()), "", hcl.InitialPos)
		if !diagnostics.HasErrors() {
			parts = append(parts, template)
		}
	}
	return parts
}

// checkCalls refuses a function that tofuseal lacks. It comes before the
// evaluation, in which try and can would take that for a reason to use a default.
func checkCalls(exprs []hcl.Expression, table map[string]function.Function) error {
	for _, expr := range exprs {
		for _, name := range Calls(expr) {
			if _, known := table[name]; !known {
				return hclargs.ErrorAt(expr.Range(), "tofuseal cannot evaluate the function %s()", name).
					WithHint("Write the value without that function, or pass it in a variable.")
			}
		}
	}
	return nil
}

// ReadsFiles reports whether the value of an expression may come from a file.
func ReadsFiles(expr hcl.Expression) bool {
	return slices.ContainsFunc(Calls(expr), func(name string) bool {
		return strings.HasPrefix(name, "file") || strings.HasPrefix(name, "template")
	})
}
