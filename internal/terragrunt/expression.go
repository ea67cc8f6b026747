package terragrunt

import (
	"cmp"
	"maps"
	"math/bits"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/hclargs"
)

// unitName tells apart the units that include one file.
const unitName = "path_relative_to_include()"

// wanted is the value that a setting has to have for one unit.
type wanted struct {
	value cty.Value
	// changes is unset if the unit has the value already.
	changes bool
	// parts has, for the unit, the values of the expressions that the setting may be made of, and of unitName last.
	parts []cty.Value
}

// partsOf returns the expressions that a setting is computed from, and the setting without any table of exceptions.
func partsOf(expr hclsyntax.Expression, source func(hcl.Expression) string) (parts []string, table map[string]string, rest string) {
	table = map[string]string{}
	if wrapped, is := expr.(*hclsyntax.TemplateWrapExpr); is && isTable(wrapped.Wrapped, source) {
		expr = wrapped.Wrapped
	}
	if isTable(expr, source) {
		call := expr.(*hclsyntax.FunctionCallExpr)
		rows, _ := items(call.Args[0])
		for name, row := range rows {
			table[name] = source(row.ValueExpr)
		}
		expr = call.Args[2]
	}
	exprs := []hclsyntax.Expression{expr}
	switch expr := expr.(type) {
	case *hclsyntax.TemplateExpr:
		exprs = expr.Parts
	case *hclsyntax.TemplateWrapExpr:
		exprs = []hclsyntax.Expression{expr.Wrapped}
	}
	for _, part := range exprs {
		if text := source(part); !isConstant(part) && !slices.Contains(parts, text) {
			parts = append(parts, text)
		}
	}
	return parts, table, source(expr)
}

func isTable(expr hclsyntax.Expression, source func(hcl.Expression) string) bool {
	call, is := expr.(*hclsyntax.FunctionCallExpr)
	if !is || call.Name != "lookup" || len(call.Args) != 3 || source(call.Args[1]) != unitName {
		return false
	}
	_, constant := items(call.Args[0])
	return constant
}

// tableText gives some units a value of their own, and all others what they had.
func tableText(table map[string]string, rest string) string {
	text := "lookup({\n"
	for _, name := range slices.Sorted(maps.Keys(table)) {
		text += hclargs.Quote(name) + " = " + table[name] + "\n"
	}
	return text + "}, " + unitName + ", " + rest + ")"
}

// maxParts bounds the search, which doubles with each part.
const maxParts = 8

// commonExpression returns one that gives every unit its value, and keeps as many of the parts as it can.
// parts ends in unitName, which is used only where it has to be.
func commonExpression(parts []string, units []wanted) (_ string, found bool) {
	first := units[0]
	if first.value.Type() != cty.String || len(parts) > maxParts {
		return spell(first.value), !slices.ContainsFunc(units, func(w wanted) bool { return !w.value.RawEquals(first.value) })
	}
	choices := make([]uint, 1<<len(parts))
	for i := range choices {
		choices[i] = uint(i)
	}
	name := uint(1) << (len(parts) - 1)
	slices.SortStableFunc(choices, func(a, b uint) int {
		return cmp.Or(cmp.Compare(a&name, b&name), bits.OnesCount(b)-bits.OnesCount(a))
	})
	for _, choice := range choices {
		// One unit's value may hold a part by chance, so each gets its turn as the pattern.
		for _, pattern := range units {
			pieces := split(pattern, choice)
			if !slices.ContainsFunc(units, func(w wanted) bool { return !cty.StringVal(join(pieces, w)).RawEquals(w.value) }) {
				return templateText(pieces, parts), true
			}
		}
	}
	return "", false
}

// piece is a part, by its index, or else text.
type piece struct {
	part int
	text string
}

const noPart = -1

func textOf(value cty.Value) string { return hclargs.Values{"value": value}.Text("value") }

// split finds the chosen parts in a unit's value, where they stand as whole words.
func split(w wanted, choice uint) (pieces []piece) {
	value := textOf(w.value)
	inWord := func(at int) bool { return at > 0 && at < len(value) && wordPair.MatchString(value[at-1:at+1]) }
	for at := 0; at < len(value); {
		next := piece{noPart, value[at : at+1]}
		for i, part := range w.parts {
			text := textOf(part)
			if choice&(1<<i) != 0 && text != "" && strings.HasPrefix(value[at:], text) && !inWord(at) && !inWord(at+len(text)) &&
				(next.part == noPart || len(text) > len(next.text)) {
				next = piece{i, text}
			}
		}
		if last := len(pieces) - 1; next.part == noPart && last >= 0 && pieces[last].part == noPart {
			pieces[last].text += next.text
		} else {
			pieces = append(pieces, next)
		}
		at += len(next.text)
	}
	return pieces
}

var wordPair = regexp.MustCompile(`^[[:alnum:]]{2}$`)

func join(pieces []piece, w wanted) (text string) {
	for _, p := range pieces {
		if p.part == noPart {
			text += p.text
		} else {
			text += textOf(w.parts[p.part])
		}
	}
	return text
}

func templateText(pieces []piece, parts []string) (text string) {
	for _, p := range pieces {
		if p.part == noPart {
			quoted := hclargs.Quote(p.text)
			text += quoted[1 : len(quoted)-1]
		} else {
			text += "${" + parts[p.part] + "}"
		}
	}
	return `"` + text + `"`
}
