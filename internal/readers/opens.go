package readers

import (
	"cmp"
	"slices"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/stack"
)

// Opens reports whether a method reads what another writes. own are the methods that the first one's
// stack has for its own state. try asks a key service whether two spellings, such as an alias and an ARN, are one key.
func Opens(method, written *encryption.Method, own []string, try func(reader, writer *encryption.Method) bool) bool {
	if method.Plain() || written.Plain() {
		return method.Plain() && written.Plain()
	}
	if !slices.Equal(method.KeyNames(), written.KeyNames()) {
		return false
	}
	ours, ourErr := method.Fingerprint()
	theirs, theirErr := written.Fingerprint()
	if ourErr == nil && theirErr == nil {
		return ours == theirs || isServiceKey(method) && isServiceKey(written) && try(method, written)
	}
	// A passphrase is not at hand. The metadata name then stands for the key,
	// unless the reader has that name for the sake of its own state.
	ours, _ = method.KeyIdentity()
	theirs, known := written.KeyIdentity()
	return known && ours == theirs || !slices.Contains(own, method.Address())
}

func isServiceKey(method *encryption.Method) bool {
	_, named := method.KeyIdentity()
	return named && len(method.Passphrases()) == 0
}

// entryFor returns the target that tofu uses for a data source.
func entryFor(config *encryption.Config, read Read) encryption.TargetName {
	name := encryption.Remote(read.Name)
	if config.Targets[name] == nil && config.Targets[encryption.RemoteDefault] != nil {
		return encryption.RemoteDefault
	}
	return name
}

// ChainOf returns what a read opens its state with, and its stack, as files has them.
func (x *Index) ChainOf(files *stack.Files, read Read) (chain encryption.Chain, config *stack.Stack, err error) {
	config, err = x.variantOf(read).Reload(files)
	if err != nil {
		return nil, nil, err
	}
	chain, err = x.tools.Keyring.Chain(config.Encryption, entryFor(config.Encryption, read), config.OpenEvalScope(read.In))
	return chain, config, err
}

// ChainOfUnresolved is ChainOf for a data source whose state is not known. It is empty if that cannot be told either.
func (x *Index) ChainOfUnresolved(files *stack.Files, u Unresolved) encryption.Chain {
	if len(x.readers[u.Stack].variants) == 0 {
		return nil
	}
	read := Read{RemoteState: u.state, Stack: u.Stack, In: backends.DefaultWorkspace}
	read.Name = cmp.Or(read.Name, read.Label)
	chain, _, _ := x.ChainOf(files, read)
	return chain
}

// variantOf is the reader as it was indexed, with the variables that lead to this read.
func (x *Index) variantOf(read Read) *stack.Stack {
	return x.readers[read.Stack].variants[read.variant].Config
}
