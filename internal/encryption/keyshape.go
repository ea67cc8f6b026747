package encryption

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
)

// checkNoNull refuses null in a key file, from a variable too: tofu rejects it for most arguments.
func checkNoNull(config *Config, eval EvalScope) error {
	for _, address := range config.Addresses() {
		args := config.Blocks[address].Args
		for _, name := range args.Names() {
			value, err := hclargs.Evaluate(args[name], eval.Scope, nil)
			if err != nil {
				continue // It needs a key, or fails again when the key is used.
			}
			value, _ = value.UnmarkDeep()
			for _, part := range cty.DeepValues(value) {
				if part.IsNull() {
					return fault.New(fault.Config, "%s: %s is or holds null, which tofu may reject", address, name).
						WithHint("Leave it out of the key file, or give it a value.")
				}
			}
		}
	}
	return nil
}

// checkShape refuses what tofuseal would understand in a key file, but tofu rejects. The file's text
// goes into the stack as it is. The provider checks the names and types of the arguments.
func checkShape(body *hclsyntax.Body, blocks []string) error {
	for _, block := range body.Blocks {
		if !slices.Contains(blocks, block.Type) {
			return hclargs.ErrorAt(block.DefRange(), "tofu takes no block %q here", block.Type).
				WithHint("If it is an argument, write %s = { ... }.", block.Type)
		}
		if err := checkShape(block.Body, nil); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(body.Attributes)) {
		at := body.Attributes[name].NameRange
		// What is not constant comes back as unknown.
		switch value, _ := body.Attributes[name].Expr.Value(nil); {
		case slices.Contains(blocks, name):
			return hclargs.ErrorAt(at, "tofu takes %s as a block, not as an argument", name).WithHint("Write %s { ... }.", name)
		case value.Type().IsTupleType() && slices.ContainsFunc(value.Type().TupleElementTypes(), cty.Type.IsObjectType):
			return hclargs.ErrorAt(at, "tofu takes no list of objects for %s", name).WithHint("Write %s = { ... }.", name)
		}
	}
	return nil
}
