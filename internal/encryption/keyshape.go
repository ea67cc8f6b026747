package encryption

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/hclargs"
)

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
		case value.IsNull():
			return hclargs.ErrorAt(at, "tofu does not take null for most arguments").WithHint("Leave %s out.", name)
		case value.Type().IsTupleType() && slices.ContainsFunc(value.Type().TupleElementTypes(), cty.Type.IsObjectType):
			return hclargs.ErrorAt(at, "tofu takes no list of objects for %s", name).WithHint("Write %s = { ... }.", name)
		}
	}
	return nil
}
