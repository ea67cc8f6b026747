package encryption

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/memo"
)

// MethodSpec is a method and its providers as HCL that can stand in any stack.
type MethodSpec struct {
	// Blocks has the providers first and the method last.
	Blocks []BlockText
	// Variables are the ones that the text refers to.
	Variables []string
	// Withheld names the arguments that the key needs, but that are secret or
	// could not be evaluated. The text has a comment in their place.
	Withheld []string
	// Verbatim is set for a user's own file, whose text may hold secrets.
	Verbatim bool
}

// BlockText is the text of one block.
type BlockText struct{ Address, Text string }

// Plaintext describes the unencrypted method.
func Plaintext() MethodSpec {
	return MethodSpec{Blocks: []BlockText{{"method.unencrypted.plaintext", "method \"unencrypted\" \"plaintext\" {}\n"}}}
}

// Method returns the method's address.
func (spec MethodSpec) Method() string { return spec.Blocks[len(spec.Blocks)-1].Address }

// Text returns the text of all the blocks.
func (spec MethodSpec) Text() string {
	var blocks []string
	for _, blockText := range spec.Blocks {
		blocks = append(blocks, blockText.Text)
	}
	return strings.Join(blocks, "\n")
}

// EncryptionHCL returns the text of an encryption block that reads and writes state
// with this method. It is valid in TF_ENCRYPTION.
func (spec MethodSpec) EncryptionHCL() string {
	return fmt.Sprintf("%s\nstate {\n  method = %s\n}\n", spec.Text(), spec.Method())
}

// Bind returns the method that spec describes, with its expressions evaluated in scope.
func (k *Keyring) Bind(spec MethodSpec, scope EvalScope) (*Method, error) {
	config, err := k.parse(spec.Text(), "the key")
	if err == nil && spec.Verbatim {
		err = checkNoNull(config, scope)
	}
	if err != nil {
		return nil, err
	}
	return k.Method(config, spec.Method(), scope)
}

// parse reads a text once, however many states use it.
func (k *Keyring) parse(text, name string) (*Config, error) {
	return memo.Get(k.cache, [2]string{text, name}, func() (*Config, error) { return ParseText([]byte(text), name) })
}

// MethodSpec describes the method with no secret: values are written out, a
// passphrase stays its variable, and credentials are left to the environment.
func (m *Method) MethodSpec() MethodSpec {
	if m.Plain() {
		return Plaintext()
	}
	var spec MethodSpec
	for _, block := range append(slices.Clone(m.providers), m.block) {
		spec.Blocks = append(spec.Blocks, BlockText{block.Address(), m.describe(block, &spec)})
	}
	return spec
}

func (m *Method) describe(block *Block, spec *MethodSpec) string {
	kind := m.keyring.kinds[block.Type]
	secrets, essential := kind.Secrets, kind.Identity
	if block.IsMethod() {
		secrets, essential = methodSecrets, block.Args.Names()
	}
	file := hclwrite.NewEmptyFile()
	body := file.Body().AppendNewBlock(block.Root, []string{block.Type, block.Name}).Body()
	public := hclargs.Values{}
	for _, name := range block.Args.Names() {
		expr, secret := block.Args[name], slices.Contains(secrets, name)
		if traversal := referenceIn(expr); len(traversal) == 3 && traversal.RootName() == providerRoot {
			body.SetAttributeTraversal(name, traversal)
			continue
		}
		if !secret {
			if value, err := hclargs.Evaluate(expr, m.eval.Scope, nil); err == nil && !hclargs.IsSensitive(value) {
				public[name] = value
				continue
			}
		} else if !slices.Contains(essential, name) {
			continue
		}
		if variable, ok := hclargs.VariableOf(m.chosen(expr)); ok {
			body.SetAttributeTraversal(name, hcl.Traversal{hcl.TraverseRoot{Name: "var"}, hcl.TraverseAttr{Name: variable}})
			spec.Variables = append(spec.Variables, variable)
			continue
		}
		body.AppendUnstructuredTokens(hclwrite.Tokens{{Bytes: []byte("# " + name + " = (not shown)\n")}})
		spec.Withheld = append(spec.Withheld, block.Address()+"."+name)
	}
	if block.Alias != "" {
		public = public.With(hclargs.Strings(map[string]string{aliasName: block.Alias}))
	}
	public.Without(secrets...).AppendTo(body, kind.Blocks...)
	return string(hclwrite.Format(file.Bytes()))
}

// chosen returns the item that a table such as {a = var.a}[terraform.workspace] picks here.
func (m *Method) chosen(expr hcl.Expression) hcl.Expression {
	if index, ok := expr.(*hclsyntax.IndexExpr); ok {
		items, _ := hcl.ExprMap(index.Collection)
		wanted, err := hclargs.Evaluate(index.Key, m.eval.Scope, nil)
		for _, item := range items {
			if key, _ := item.Key.Value(nil); err == nil && key.RawEquals(wanted) {
				return item.Value
			}
		}
	}
	return expr
}

// Renamed returns a copy with another name for the block at address. With
// keepMetadata, a provider gets an alias so that it still opens the same files.
func (spec MethodSpec) Renamed(address, name string, keepMetadata bool) MethodSpec {
	from := strings.Split(address, ".")
	to := []string{from[0], from[1], name}
	spec.Blocks = slices.Clone(spec.Blocks)
	for i, blockText := range spec.Blocks {
		file, _ := hclwrite.ParseConfig([]byte(blockText.Text), "", hcl.InitialPos) // Blocks always parse.
		block := file.Body().Blocks()[0]
		if blockText.Address == address {
			block.SetLabels(to[1:])
			blockText.Address = strings.Join(to, ".")
			if keepMetadata && from[0] == providerRoot && block.Body().GetAttribute(aliasName) == nil {
				hclargs.Strings(map[string]string{aliasName: address}).AppendTo(block.Body())
			}
		}
		for _, attribute := range block.Body().Attributes() {
			attribute.Expr().RenameVariablePrefix(from, to)
		}
		spec.Blocks[i] = BlockText{blockText.Address, string(file.Bytes())}
	}
	return spec
}
