package stack

import (
	"maps"
	"slices"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
)

type variable struct {
	name    string
	sources []*source
	// read holds the attributes once they are asked for, which most never are.
	once sync.Once
	read hcl.Attributes
}

var variableSchema = &hcl.BodySchema{Attributes: []hcl.AttributeSchema{
	{Name: "type"}, {Name: "default"}, {Name: "sensitive"}, {Name: "ephemeral"}, {Name: "nullable"}, {Name: "description"},
	{Name: "const"},
}}

func (v *variable) attributes() hcl.Attributes {
	v.once.Do(func() {
		v.read = hcl.Attributes{}
		for _, s := range v.sources {
			for _, block := range s.blocks("variable") {
				if block.Labels[0] == v.name {
					content, _, _ := block.Body.PartialContent(variableSchema)
					maps.Copy(v.read, content.Attributes)
				}
			}
		}
	})
	return v.read
}

// has reports whether an attribute is that constant.
func (v *variable) has(attribute string, wanted cty.Value) bool {
	if v.attributes()[attribute] == nil {
		return false
	}
	value, _ := v.attributes()[attribute].Expr.Value(nil)
	return converted(value, wanted.Type()).RawEquals(wanted)
}

func (v *variable) constraint() (cty.Type, *typeexpr.Defaults, error) {
	if v.attributes()["type"] == nil {
		return cty.DynamicPseudoType, nil, nil
	}
	constraint, defaults, diagnostics := typeexpr.TypeConstraintWithDefaults(v.attributes()["type"].Expr)
	return constraint, defaults, hclargs.Diagnose(diagnostics)
}

// checkConst refuses a variable that tofu does not allow in a backend or encryption block.
func (v *variable) checkConst() error {
	if !v.has("const", cty.False) {
		return nil
	}
	return hclargs.ErrorAt(v.attributes()["const"].Range, "var.%s has const = false, so tofu allows it in no backend or key", v.name).
		WithHint("Remove const = false, or use another variable.")
}

// from returns what values have for the variable, or NilVal.
func (v *variable) from(values map[string]input) (cty.Value, error) {
	if given, set := values[v.name]; set {
		return v.fromInput(given)
	}
	return cty.NilVal, nil
}

// fromInput reads raw text as tofu does: literally, unless the type is a collection or "any".
func (v *variable) fromInput(given input) (cty.Value, error) {
	if given.fetch != nil {
		raw, err := given.fetch()
		if err != nil {
			return cty.NilVal, err
		}
		given.raw = raw
	}
	expr := given.expr
	if expr == nil {
		constraint, _, err := v.constraint()
		if err != nil || v.attributes()["type"] == nil || constraint.IsPrimitiveType() {
			return cty.StringVal(given.raw), err
		}
		var diagnostics hcl.Diagnostics
		if expr, diagnostics = hclsyntax.ParseExpression([]byte(given.raw), "the value of var."+v.name, hcl.InitialPos); diagnostics.HasErrors() {
			return cty.NilVal, hclargs.Diagnose(diagnostics)
		}
	}
	// With no context, a JSON string is literal rather than a template.
	value, diagnostics := expr.Value(nil)
	return value, hclargs.Diagnose(diagnostics)
}

// complete applies the default and the type. given is NilVal if nothing sets the variable.
func (v *variable) complete(given cty.Value) (cty.Value, error) {
	unset := given.Type() == cty.NilType
	if unset || given.IsNull() && v.has("nullable", cty.False) {
		fallback := v.attributes()["default"]
		if fallback == nil {
			return cty.NilVal, fault.New(fault.Config, "the variable %q has no value", v.name).
				WithHint("Set TF_VAR_%s, or pass --var-file.", v.name)
		}
		var err error
		if given, err = v.fromInput(input{expr: fallback.Expr}); err != nil {
			return cty.NilVal, err
		}
	}
	constraint, defaults, err := v.constraint()
	if err != nil {
		return cty.NilVal, err
	}
	if defaults != nil && !given.IsNull() {
		given = defaults.Apply(given)
	}
	value, err := convert.Convert(given, constraint)
	if err != nil {
		return cty.NilVal, fault.New(fault.Config, "the variable %q must be a %s", v.name, constraint.FriendlyNameForConstraint())
	}
	if v.has("sensitive", cty.True) || v.has("ephemeral", cty.True) {
		value = value.Mark(hclargs.Sensitive)
	}
	return value, nil
}

// Defaulted returns a variable from whose default alone a passphrase would come.
// A default is often a placeholder, so it is no evidence of the real passphrase.
func (s *Stack) Defaulted(passphrases []hcl.Expression) (name string, found bool) {
	for _, expr := range passphrases {
		uses := s.uses(expr)
		isSet := func(name string) bool { _, set := s.values[name]; return set }
		if len(uses.variables) > 0 && !uses.readsFile && !slices.ContainsFunc(uses.variables, isSet) {
			return uses.variables[0], true
		}
	}
	return "", false
}
