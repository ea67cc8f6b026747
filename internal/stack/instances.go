package stack

import (
	"cmp"
	"fmt"

	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/hclargs"
)

// instance is one result of count or for_each: its index as written in an address, and its each or count.
type instance struct {
	key   string
	names map[string]cty.Value
}

func expand(in scope, exprs hclargs.Expressions) (instances []instance, err error) {
	expr := cmp.Or(exprs["count"], exprs["for_each"])
	if expr == nil {
		return []instance{{}}, nil
	}
	value, err := hclargs.Evaluate(expr, in, nil)
	if err != nil {
		return nil, err
	}
	value, _ = value.UnmarkDeep()
	if exprs["count"] != nil {
		count, err := hclargs.Decode[struct {
			N uint16 `arg:"count,required"`
		}](hclargs.Values{"count": value})
		for i := range int64(count.N) {
			index := cty.ObjectVal(map[string]cty.Value{"index": cty.NumberIntVal(i)})
			instances = append(instances, instance{fmt.Sprintf("[%d]", i), map[string]cty.Value{"count": index}})
		}
		return instances, err
	}
	invalid := hclargs.ErrorAt(expr.Range(), "for_each must be a map or a set of strings")
	if value.IsNull() || !value.CanIterateElements() {
		return nil, invalid
	}
	for key, element := range value.Elements() {
		if key.IsNull() || key.Type() != cty.String {
			return nil, invalid
		}
		each := cty.ObjectVal(map[string]cty.Value{"key": key, "value": element})
		instances = append(instances, instance{"[" + hclargs.Quote(key.AsString()) + "]", map[string]cty.Value{"each": each}})
	}
	return instances, nil
}
