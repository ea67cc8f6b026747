package functions

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
)

// templateDepth is how far templates may call templates.
const templateDepth = 16

func (e *evaluation) templateFunction(source textSource) function.Function {
	return of(func(in []cty.Value) (cty.Value, error) {
		text, err := source(in[0].AsString())
		if err != nil {
			return cty.NilVal, err
		}
		if t := in[1].Type(); !t.IsMapType() && !t.IsObjectType() {
			return invalid("the template's variables are not a map")
		}
		return e.render(text, in[1].AsValueMap())
	}, cty.String, cty.DynamicPseudoType)
}

func (e *evaluation) render(text string, variables map[string]cty.Value) (cty.Value, error) {
	if e.refusal != nil {
		return cty.NilVal, e.refusal
	}
	if e.depth == templateDepth {
		return cty.NilVal, e.refuse(fault.New(fault.Config, "templates call templates more than %d deep", templateDepth))
	}
	e.depth++
	defer func() { e.depth-- }()
	if err := hclargs.CheckNesting([]byte(text), "the template"); err != nil {
		return cty.NilVal, e.refuse(err)
	}
	template, diagnostics := hclsyntax.ParseTemplate([]byte(text), "the template", hcl.InitialPos)
	if diagnostics.HasErrors() {
		return cty.NilVal, hclargs.Diagnose(diagnostics)
	}
	if err := checkCalls([]hcl.Expression{template}, e.table); err != nil {
		return cty.NilVal, e.refuse(err)
	}
	// tofu checks these first, so a try inside the template does not catch them.
	for name := range variables {
		if !hclsyntax.ValidIdentifier(name) {
			return invalid("a variable of the template has no valid name")
		}
	}
	for _, traversal := range template.Variables() {
		if _, given := variables[traversal.RootName()]; !given {
			return invalid("the template uses a variable that it was not given")
		}
	}
	value, diagnostics := template.Value(&hcl.EvalContext{Variables: variables, Functions: e.table})
	return value, hclargs.Diagnose(diagnostics)
}
