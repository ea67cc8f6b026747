package encryption

import (
	"strings"
	"sync/atomic"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/text"
)

// RemoteBlock holds the targets for terraform_remote_state data sources.
const RemoteBlock = "remote_state_data_sources"

var (
	configSchema = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
		{Type: providerRoot, LabelNames: []string{"type", "name"}},
		{Type: methodRoot, LabelNames: []string{"type", "name"}},
		{Type: State.Block}, {Type: Plan.Block}, {Type: RemoteBlock},
	}}
	remoteSchema = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
		{Type: RemoteDefault.Block}, {Type: Remote("").Block, LabelNames: []string{"name"}},
	}}
	wrapperSchema = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "terraform"}, {Type: "encryption"}}}
)

// ParseText reads the inside of an encryption block, in HCL or JSON, as
// TF_ENCRYPTION holds it.
func ParseText(source []byte, filename string) (*Config, error) {
	source, err := text.Decode(source)
	if err != nil {
		return nil, fault.New(fault.Config, "%s: %w", filename, err)
	}
	body, err := hclargs.Parse(source, filename, strings.HasPrefix(strings.TrimSpace(string(source)), "{"))
	if err != nil {
		return nil, err
	}
	if content, _, _ := body.PartialContent(wrapperSchema); len(content.Blocks) > 0 {
		wrapper := content.Blocks[0]
		return nil, hclargs.ErrorAt(wrapper.DefRange, "it must hold the inside of the encryption block, but it has a %q block around that", wrapper.Type).
			WithHint("Remove the terraform { encryption { ... } } wrapper.")
	}
	return Parse(body)
}

// Parse reads the body of an encryption block.
func Parse(body hcl.Body) (*Config, error) {
	c := NewConfig()
	if err := c.addBlocks(body, configSchema); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Config) addBlocks(body hcl.Body, schema *hcl.BodySchema) error {
	content, diagnostics := body.Content(schema)
	if err := hclargs.Diagnose(diagnostics); err != nil {
		return err
	}
	for _, block := range content.Blocks {
		var err error
		switch block.Type {
		case providerRoot, methodRoot:
			err = c.addBlock(block)
		case RemoteBlock:
			err = c.addBlocks(block.Body, remoteSchema)
		default:
			err = c.addTarget(block)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Config) addBlock(source *hcl.Block) error {
	exprs, err := hclargs.FromBody(source.Body)
	if err != nil {
		return err
	}
	block := &Block{Root: source.Type, Type: source.Labels[0], Name: source.Labels[1], Args: exprs, Range: source.DefRange}
	block.constant = &atomic.Pointer[fingerprint]{}
	if !validName.MatchString(block.Name) {
		return hclargs.ErrorAt(block.Range, "the name %q may have only letters, digits, _ and -", block.Name)
	}
	if c.Blocks[block.Address()] != nil {
		return hclargs.ErrorAt(block.Range, "%s is declared twice", block.Address())
	}
	if expr, ok := exprs[aliasName]; ok && !block.IsMethod() {
		alias, err := constant(&hcl.Attribute{Name: aliasName, Expr: expr, Range: expr.Range()}, cty.String)
		if err != nil {
			return err
		}
		block.Alias = alias.AsString()
		delete(exprs, aliasName)
	}
	for _, name := range []string{"keys", "chain"} {
		if expr, ok := exprs[name]; ok {
			if traversal := referenceIn(expr); len(traversal) == 3 && traversal.RootName() == providerRoot {
				exprs[name] = &hclsyntax.ScopeTraversalExpr{Traversal: traversal, SrcRange: expr.Range()}
			}
		}
	}
	c.Blocks[block.Address()] = block
	return nil
}

// referenceIn takes every spelling of a reference that some OpenTofu version
// does: bare, "quoted" and "${interpolated}".
func referenceIn(expr hcl.Expression) hcl.Traversal {
	if traversal, diagnostics := hcl.AbsTraversalForExpr(expr); !diagnostics.HasErrors() {
		return traversal
	}
	value, diagnostics := expr.Value(nil)
	if diagnostics.HasErrors() || value.IsNull() || value.Type() != cty.String {
		if wrapped, ok := expr.(*hclsyntax.TemplateWrapExpr); ok {
			return referenceIn(wrapped.Wrapped)
		}
		return nil
	}
	spelled := strings.TrimSuffix(strings.TrimPrefix(value.AsString(), "${"), "}")
	traversal, diagnostics := hclsyntax.ParseTraversalAbs([]byte(spelled), expr.Range().Filename, expr.Range().Start)
	if diagnostics.HasErrors() {
		return nil
	}
	return traversal
}

func (c *Config) addTarget(source *hcl.Block) error {
	name := TargetName{Block: source.Type, Source: strings.Join(source.Labels, "")}
	if c.Targets[name] != nil {
		return hclargs.ErrorAt(source.DefRange, "the %s block is declared twice", source.Type)
	}
	target, err := parseTarget(source, !name.IsRemote())
	c.Targets[name] = target
	return err
}

func parseTarget(source *hcl.Block, enforceable bool) (*Target, error) {
	schema := &hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: methodRoot}}, Blocks: []hcl.BlockHeaderSchema{{Type: "fallback"}}}
	if enforceable {
		schema.Attributes = append(schema.Attributes, hcl.AttributeSchema{Name: "enforced"})
	}
	content, diagnostics := source.Body.Content(schema)
	if err := hclargs.Diagnose(diagnostics); err != nil {
		return nil, err
	}
	target := &Target{Range: source.DefRange}
	if attribute := content.Attributes["enforced"]; attribute != nil {
		enforced, err := constant(attribute, cty.Bool)
		if err != nil {
			return nil, err
		}
		target.Enforced = enforced.True()
	}
	if attribute := content.Attributes[methodRoot]; attribute != nil {
		var ok bool
		if target.Method, ok = addressOf(referenceIn(attribute.Expr), methodRoot); !ok {
			return nil, hclargs.ErrorAt(attribute.Range, "method must be a reference such as method.aes_gcm.main")
		}
	}
	for i, block := range content.Blocks {
		fallback, err := parseTarget(block, false)
		if err != nil {
			return nil, err
		}
		if i > 0 || fallback.Method == "" {
			return nil, hclargs.ErrorAt(block.DefRange, "a block takes one fallback, which needs a method; longer chains nest")
		}
		target.Fallbacks = fallback.Methods()
	}
	return target, nil
}
