package hclargs

import (
	"bytes"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/limits"
)

// Expressions are a block's arguments before evaluation.
type Expressions map[string]hcl.Expression

// Scope gives expressions what they refer to, such as variables and functions.
type Scope interface {
	// Context resolves only what exprs need, so an unrelated variable may be
	// unset. It leaves alone the roots that it does not know, such as key_provider.
	Context(exprs ...hcl.Expression) (*hcl.EvalContext, error)
}

// Constants is the Scope with nothing in it.
type Constants struct{}

// Context implements Scope.
func (Constants) Context(...hcl.Expression) (*hcl.EvalContext, error) {
	return &hcl.EvalContext{Variables: map[string]cty.Value{}}, nil
}

// FromBody reads a body with no schema. A nested block becomes an object, as it
// is in JSON.
func FromBody(body hcl.Body) (Expressions, error) {
	exprs := Expressions{}
	native, ok := body.(*hclsyntax.Body)
	if !ok {
		attributes, diagnostics := body.JustAttributes()
		for name, attribute := range attributes {
			exprs[name] = attribute.Expr
		}
		return exprs, Diagnose(diagnostics)
	}
	for name, attribute := range native.Attributes {
		exprs[name] = attribute.Expr
	}
	for _, block := range native.Blocks {
		if _, repeated := exprs[block.Type]; repeated || len(block.Labels) > 0 {
			return nil, ErrorAt(block.DefRange(), "the block %q may appear once, with no label", block.Type)
		}
		inner, err := FromBody(block.Body)
		if err != nil {
			return nil, err
		}
		object := &hclsyntax.ObjectConsExpr{SrcRange: block.Range(), OpenRange: block.OpenBraceRange}
		for _, name := range inner.Names() {
			object.Items = append(object.Items, hclsyntax.ObjectConsItem{
				KeyExpr:   &hclsyntax.LiteralValueExpr{Val: cty.StringVal(name), SrcRange: inner[name].Range()},
				ValueExpr: inner[name].(hclsyntax.Expression),
			})
		}
		exprs[block.Type] = object
	}
	return exprs, nil
}

// Names returns the argument names in order.
func (e Expressions) Names() []string { return slices.Sorted(maps.Keys(e)) }

// Evaluate computes every argument. extra adds root names to the scope's.
func (e Expressions) Evaluate(scope Scope, extra map[string]cty.Value) (Values, error) {
	values := Values{}
	for _, name := range e.Names() {
		value, err := Evaluate(e[name], scope, extra)
		if err != nil {
			return nil, err
		}
		values[name] = value
	}
	return values, nil
}

// Evaluate computes one expression. extra adds root names to the scope's.
func Evaluate(expr hcl.Expression, scope Scope, extra map[string]cty.Value) (cty.Value, error) {
	context, err := scope.Context(expr)
	if err != nil {
		return cty.NilVal, err
	}
	if len(extra) > 0 {
		context = context.NewChild()
		context.Variables = extra
	}
	value, diagnostics := expr.Value(context)
	if err := Diagnose(diagnostics); err != nil {
		return cty.NilVal, err
	}
	if !value.IsWhollyKnown() {
		return cty.NilVal, fault.New(fault.Config, "%s: the value is not known before apply", Position(expr.Range()))
	}
	return value, nil
}

// StepName returns the name in a reference's step, spelled .name or ["name"].
func StepName(step hcl.Traverser) (string, bool) {
	switch step := step.(type) {
	case hcl.TraverseAttr:
		return step.Name, true
	case hcl.TraverseIndex:
		if step.Key.Type() == cty.String {
			return step.Key.AsString(), true
		}
	}
	return "", false
}

// VariableOf returns NAME if expr is nothing but var.NAME.
func VariableOf(expr hcl.Expression) (string, bool) {
	if wrapped, ok := expr.(*hclsyntax.TemplateWrapExpr); ok {
		expr = wrapped.Wrapped
	}
	reference, ok := expr.(*hclsyntax.ScopeTraversalExpr)
	if !ok || len(reference.Traversal) != 2 || reference.Traversal.RootName() != "var" {
		return "", false
	}
	return StepName(reference.Traversal[1])
}

// Parse reads HCL, or its JSON form.
func Parse(source []byte, filename string, isJSON bool) (hcl.Body, error) {
	if bytes.HasPrefix(source, []byte("\x00GITCRYPT")) {
		return nil, fault.New(fault.Config, "%s is still encrypted by git-crypt", filename).WithHint("Run `git-crypt unlock` first.")
	}
	if err := CheckNesting(source, filename); err != nil {
		return nil, err
	}
	var file *hcl.File
	var diagnostics hcl.Diagnostics
	if isJSON {
		file, diagnostics = json.Parse(source, filename)
	} else {
		file, diagnostics = hclsyntax.ParseConfig(source, filename, hcl.InitialPos)
	}
	if err := Diagnose(diagnostics); err != nil {
		return nil, err
	}
	return file.Body, nil
}

// CheckNesting refuses text that HCL's parsers cannot be given.
func CheckNesting(source []byte, filename string) error {
	if nesting(source) > limits.Nesting {
		return fault.New(fault.TooLarge, "%s is nested deeper than the limit of %d levels", filename, limits.Nesting)
	}
	return nil
}

// nesting estimates the depth of brackets, on which HCL's parsers recurse until the stack overflows.
func nesting(source []byte) (deepest int) {
	depth := 0
	for _, b := range source {
		switch b {
		case '(', '[', '{':
			depth++
			deepest = max(deepest, depth)
		case ')', ']', '}':
			depth = max(depth-1, 0)
		}
	}
	return deepest
}
