// Package encryption evaluates OpenTofu's encryption block: its methods, the
// key providers behind them, and their fallback chains.
package encryption

import (
	"cmp"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/hclargs"
)

const (
	providerRoot = "key_provider"
	methodRoot   = "method"
	aliasName    = "encrypted_metadata_alias"
	// Unencrypted is the type of the method that leaves files plain.
	Unencrypted = "unencrypted"
)

// Config is an encryption block, parsed but not evaluated.
type Config struct {
	// Blocks holds key providers and methods by address.
	Blocks map[string]*Block
	// Targets holds state, plan and the remote state sources.
	Targets map[TargetName]*Target
}

// Block is a key_provider or a method.
type Block struct {
	Root, Type, Name string
	Alias            string
	Args             hclargs.Expressions
	Range            hcl.Range
	// constant is a method's fingerprint, if that is the same wherever the block is evaluated.
	constant *atomic.Pointer[fingerprint]
}

// TargetName says which target of an encryption block is meant.
type TargetName struct {
	// Block is "state", "plan", "default" or "remote_state_data_source".
	Block string
	// Source is the label of a remote_state_data_source.
	Source string
}

// The targets that have no label.
var (
	State         = TargetName{Block: "state"}
	Plan          = TargetName{Block: "plan"}
	RemoteDefault = TargetName{Block: "default"}
)

// Remote names the target for one terraform_remote_state instance.
func Remote(source string) TargetName { return TargetName{"remote_state_data_source", source} }

// IsRemote reports whether the target stands in remote_state_data_sources.
func (n TargetName) IsRemote() bool { return n != State && n != Plan }

// Compare orders targets as they are written: state, plan, then the remote ones.
func (n TargetName) Compare(other TargetName) int {
	order := []string{State.Block, Plan.Block, RemoteDefault.Block, Remote("").Block}
	return cmp.Or(slices.Index(order, n.Block)-slices.Index(order, other.Block), cmp.Compare(n.Source, other.Source))
}

// Target is a method with its fallbacks, by address.
type Target struct {
	// Method is empty in a target that leaves it to TF_ENCRYPTION.
	Method    string
	Fallbacks []string
	Enforced  bool
	Range     hcl.Range
}

// NewConfig returns a configuration with nothing in it.
func NewConfig() *Config {
	return &Config{Blocks: map[string]*Block{}, Targets: map[TargetName]*Target{}}
}

// Methods returns the chain, primary first. A nil target has none.
func (t *Target) Methods() []string {
	if t == nil || t.Method == "" {
		return nil
	}
	return append([]string{t.Method}, t.Fallbacks...)
}

// Address is how expressions refer to the block.
func (b *Block) Address() string { return b.Root + "." + b.Type + "." + b.Name }

// IsMethod tells a method from a key provider.
func (b *Block) IsMethod() bool { return b.Root == methodRoot }

// StoredAs is the name of a provider's metadata in a file.
func (b *Block) StoredAs() string {
	if b.Alias != "" {
		return b.Alias
	}
	return b.Address()
}

// References returns the addresses of the providers that b's arguments mention.
func (b *Block) References() []string {
	var addresses []string
	for _, expr := range b.Args {
		for _, traversal := range expr.Variables() {
			if address, ok := addressOf(traversal, providerRoot); ok {
				addresses = append(addresses, address)
			}
		}
	}
	slices.Sort(addresses)
	return slices.Compact(addresses)
}

// addressOf reads root.type.name, also in the older spelling root.type["name"].
func addressOf(traversal hcl.Traversal, root string) (string, bool) {
	if len(traversal) < 3 || traversal.RootName() != root {
		return "", false
	}
	address := root
	for _, step := range traversal[1:3] {
		name, ok := hclargs.StepName(step)
		if !ok {
			return "", false
		}
		address += "." + name
	}
	return address, true
}

// Reachable returns the addresses of those blocks and of every provider behind them.
func (c *Config) Reachable(addresses ...string) map[string]bool {
	reached := map[string]bool{}
	for pending := slices.Clone(addresses); len(pending) > 0; pending = pending[1:] {
		if block := c.Blocks[pending[0]]; block != nil && !reached[pending[0]] {
			reached[pending[0]] = true
			pending = append(pending, block.References()...)
		}
	}
	return reached
}

// Addresses returns the address of every block, in order.
func (c *Config) Addresses() []string { return slices.Sorted(maps.Keys(c.Blocks)) }

// IsPlain reports whether the method at address is the unencrypted one.
func (c *Config) IsPlain(address string) bool {
	block := c.Blocks[address]
	return block != nil && block.Type == Unencrypted
}

// Merge applies an override file or TF_ENCRYPTION, by OpenTofu's rules.
func (c *Config) Merge(override *Config) *Config {
	merged := &Config{Blocks: maps.Clone(c.Blocks), Targets: maps.Clone(c.Targets)}
	for address, block := range override.Blocks {
		if base := c.Blocks[address]; base != nil {
			combined := *base // Keeps the base's alias, even if it has none.
			combined.Args = maps.Clone(base.Args)
			maps.Copy(combined.Args, block.Args)
			block = &combined
		}
		merged.Blocks[address] = block
	}
	for name, target := range override.Targets {
		combined := *target
		if base := c.Targets[name]; base != nil {
			combined.Enforced = combined.Enforced || base.Enforced
			if len(combined.Fallbacks) == 0 {
				combined.Fallbacks = base.Fallbacks
			}
		}
		merged.Targets[name] = &combined
	}
	return merged
}

func constant(attribute *hcl.Attribute, wanted cty.Type) (cty.Value, error) {
	value, err := hclargs.Evaluate(attribute.Expr, hclargs.Constants{}, nil)
	if err != nil || value.IsNull() || value.Type() != wanted {
		return cty.NilVal, hclargs.ErrorAt(attribute.Range, "%s must be a constant %s", attribute.Name, wanted.FriendlyName())
	}
	return value, nil
}
