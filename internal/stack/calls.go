package stack

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/tofuseal/tofuseal/internal/hclargs"
)

// callsIn returns the names of the functions that an expression calls.
func callsIn(expr hcl.Expression) (names []string) {
	for _, native := range nativeParts(expr) {
		_ = hclsyntax.VisitAll(native, func(node hclsyntax.Node) hcl.Diagnostics {
			if call, ok := node.(*hclsyntax.FunctionCallExpr); ok {
				names = append(names, call.Name)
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
	if template, diagnostics := hclsyntax.ParseTemplate([]byte(constantText(expr)), "", hcl.InitialPos); !diagnostics.HasErrors() {
		parts = append(parts, template)
	}
	return parts
}

// checkCalls refuses a function that tofuseal lacks. It comes before the
// evaluation, in which try and can would take that for a reason to use a default.
func checkCalls(exprs []hcl.Expression, table map[string]function.Function) error {
	for _, expr := range exprs {
		for _, name := range callsIn(expr) {
			if _, known := table[name]; !known {
				return hclargs.ErrorAt(expr.Range(), "tofuseal cannot evaluate the function %s()", name).
					WithHint("Write the value without that function, or pass it in a variable.")
			}
		}
	}
	return nil
}
