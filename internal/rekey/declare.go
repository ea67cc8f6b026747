package rekey

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/keys"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/state"
)

// keyAddress returns the address of --key's method in a stack, and what has to
// be declared for it. It must be one method for all the states.
func keyAddress(source *keys.Stack, in *stack.Stack, states []*state.Handle) (string, []encryption.MethodSpec, error) {
	var addresses []string
	var firstKey *encryption.Method
	for _, h := range states {
		key, err := h.Keys.Bind(source.Given.Key)
		if err == nil {
			err = key.Check()
		}
		if err != nil {
			return "", nil, err
		}
		firstKey = cmp.Or(firstKey, key)
		if declared := h.Keys.FindDeclared(in, key); declared != nil {
			addresses = append(addresses, declared.Address())
		}
	}
	chain, _ := states[0].Keys.ChainIn(in)
	onlyPrimaryVaries := !chain.Primary().Plain() && in.DependsOnWorkspace(chain.Primary().Expressions()) && !in.DependsOnWorkspace(firstKey.Expressions())
	if len(addresses) == len(states) && len(slices.Compact(addresses)) == 1 && (len(states) > 1 || !onlyPrimaryVaries) {
		return addresses[0], nil, nil
	}
	if onlyPrimaryVaries {
		return "", nil, fault.New(fault.Usage, "the primary depends on the workspace, and --key does not").
			WithHint("One key would replace those of all workspaces. Put {workspace} in --key, or terraform.workspace in a key file.")
	}
	spec, err := fit(source, in, states[0].Workspace, chain, firstKey)
	return spec.Method(), []encryption.MethodSpec{spec}, err
}

// fit checks that blocks which already have the key's names are that key.
func fit(source *keys.Stack, in *stack.Stack, workspace string, chain encryption.Chain, key *encryption.Method) (encryption.MethodSpec, error) {
	spec := *source.Given.Key
	for {
		own, err := encryption.ParseText([]byte(spec.Text()), "--key")
		if err != nil {
			return spec, err
		}
		maps.Copy(own.Blocks, in.Encryption.Blocks)
		address := spec.Method()
		merged, err := source.Keyring.Method(own, address, in.OpenEvalScope(workspace))
		if err == nil && keys.Same(merged, key) && !clashes(chain, merged) {
			return spec, nil
		}
		if in.Encryption.Blocks[address] == nil {
			return spec, fault.New(fault.Usage, "the configuration has another key under the name %s", strings.Join(key.KeyNames(), ", ")).
				WithHint("Two keys cannot share a name. Pass another --key-name. " +
					"To change a passphrase and keep its name, set the new value and pass the old one with --from-key.")
		}
		// A method's name is stored nowhere, so it can give way.
		spec = spec.Renamed(address, address[strings.LastIndex(address, ".")+1:]+"_new", false)
	}
}

// clashes reports whether another provider in the chain stores its metadata under one of the method's names.
func clashes(chain encryption.Chain, method *encryption.Method) bool {
	return slices.ContainsFunc(chain, func(other *encryption.Method) bool {
		return !other.Plain() && other.Address() != method.Address() &&
			slices.ContainsFunc(other.KeyNames(), func(name string) bool { return slices.Contains(method.KeyNames(), name) })
	})
}
