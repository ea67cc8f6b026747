package encryption

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
)

// BindEncryptionHCL returns the method of a EncryptionHCL that was stored. What is stored may
// have been tampered with, so it gets no functions and starts no programs.
func (k *Keyring) BindEncryptionHCL(encryptionHCL string, eval EvalScope) (*Method, error) {
	if len(encryptionHCL) > maxEncryptionHCLBytes {
		return nil, fault.New(fault.TooLarge, "the manifest's key is longer than the limit of %d bytes", maxEncryptionHCLBytes)
	}
	config, err := k.parse(encryptionHCL, "the backup's manifest")
	if err != nil {
		return nil, err
	}
	for _, block := range config.Blocks {
		if block.Type == external {
			return nil, fault.New(fault.NoKey, "a manifest may not start an external program")
		}
		if slices.ContainsFunc(slices.Collect(maps.Values(block.Args)), mayLoop) {
			return nil, fault.New(fault.NoKey, "a manifest may not compute its key's arguments")
		}
	}
	chain, err := k.Chain(config, State, EvalScope{Scope: withoutFunctions{eval.Scope}, Dir: eval.Dir})
	if err != nil {
		return nil, err
	}
	if chain.Primary().Plain() {
		return nil, fault.New(fault.NoKey, "the manifest names no key")
	}
	return chain.Primary().UnderAnyName(), nil
}

// WithoutEndpoints returns the method without the arguments that could send a
// credential elsewhere. The environment then says where the key service is.
func (m *Method) WithoutEndpoints() *Method {
	plain := *m
	plain.providers = nil
	for _, provider := range m.providers {
		kept := *provider
		kept.Args = maps.Clone(provider.Args)
		maps.DeleteFunc(kept.Args, func(name string, _ hcl.Expression) bool {
			return !slices.Contains(m.keyring.kinds[provider.Type].SafeFromManifest, name)
		})
		plain.providers = append(plain.providers, &kept)
	}
	return &plain
}

const maxEncryptionHCLBytes = 256 << 10

// mayLoop finds for expressions, of which a few nested ones can run for years.
func mayLoop(expr hcl.Expression) bool {
	native, ok := expr.(hclsyntax.Expression)
	return !ok || hclsyntax.VisitAll(native, func(node hclsyntax.Node) hcl.Diagnostics {
		if _, loops := node.(*hclsyntax.ForExpr); loops {
			return hcl.Diagnostics{{Severity: hcl.DiagError}}
		}
		return nil
	}).HasErrors()
}

type withoutFunctions struct{ hclargs.Scope }

func (s withoutFunctions) Context(exprs ...hcl.Expression) (*hcl.EvalContext, error) {
	context, err := s.Scope.Context(exprs...)
	if err != nil {
		return nil, err
	}
	return &hcl.EvalContext{Variables: context.Variables}, nil
}
