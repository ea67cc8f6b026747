package readers

import (
	"maps"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/hclargs"
)

// use is one way in which a reader is run: the values of its references, and the text that an argument needs then.
type use struct {
	values map[string]string
	text   string
}

// oneExpression returns an expression that gives each use its text. It prefers a
// template, which also serves workspaces and environments that come later, to a table.
func oneExpression(uses []use) (expression string, found bool) {
	if !slices.ContainsFunc(uses, func(u use) bool { return u.text != uses[0].text }) {
		return uses[0].text, true
	}
	// "terraform.workspace" sorts before every variable.
	references := slices.Sorted(maps.Keys(uses[0].values))
	for _, spell := range []func([]use, string) (string, bool){asTemplate, asTable} {
		for _, reference := range references {
			if slices.ContainsFunc(uses, func(u use) bool { return u.values[reference] == "" }) {
				continue
			}
			if expression, found := spell(uses, reference); found {
				return expression, true
			}
		}
	}
	return "", false
}

func asTemplate(uses []use, reference string) (string, bool) {
	// The value may also occur by chance, so each of its places in the first text is tried, and then all at once.
	first, value, hole := uses[0].text, uses[0].values[reference], "${"+reference+"}"
	candidates := []string{strings.ReplaceAll(first, value, hole)}
	for at := range len(first) {
		if strings.HasPrefix(first[at:], value) {
			candidates = append(candidates, first[:at]+hole+first[at+len(value):])
		}
	}
	for _, template := range candidates {
		fails := func(u use) bool { return strings.ReplaceAll(template, hole, u.values[reference]) != u.text }
		if strings.HasPrefix(template, `"`) && !slices.ContainsFunc(uses, fails) {
			return template, true
		}
	}
	return "", false
}

func asTable(uses []use, reference string) (string, bool) {
	texts := map[string]string{}
	for _, u := range uses {
		if text, known := texts[u.values[reference]]; known && text != u.text {
			return "", false
		}
		texts[u.values[reference]] = u.text
	}
	table := ""
	for _, value := range slices.Sorted(maps.Keys(texts)) {
		table += hclargs.Quote(value) + " = " + texts[value] + "\n"
	}
	return "lookup({\n" + table + "}, " + reference + ", " + slices.Min(slices.Collect(maps.Values(texts))) + ")", true
}
