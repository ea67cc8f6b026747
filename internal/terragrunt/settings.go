package terragrunt

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/hclargs"
)

// settings are the arguments of a backend, as a Terragrunt file spells them.
type settings struct {
	place
	values map[string]hclsyntax.Expression
	// ranges has each argument with its name.
	ranges map[string]hcl.Range
	// kind is the backend's type, and braces its arguments with the braces around them.
	kind, braces hcl.Range
	// inText is set inside a generate block's contents, where only a string can hold an expression.
	inText bool
}

func settingsOf(p place) (settings, error) {
	s := settings{place: p, values: map[string]hclsyntax.Expression{}, ranges: map[string]hcl.Range{}}
	if p.block.Type == "generate" {
		return s.inContents()
	}
	config := p.attribute("config")
	// In a merge, the last object has the last word.
	if call, is := config.(*hclsyntax.FunctionCallExpr); is && call.Name == "merge" && len(call.Args) > 0 {
		config = call.Args[len(call.Args)-1]
	}
	byName, ok := items(config)
	if !ok || p.attribute("backend") == nil {
		return s, fmt.Errorf("the config of remote_state at %s is computed", p.position())
	}
	for name, item := range byName {
		s.values[name], s.ranges[name] = item.ValueExpr, hcl.RangeBetween(item.KeyExpr.Range(), item.ValueExpr.Range())
	}
	s.kind, s.braces = p.attribute("backend").Range(), config.Range()
	return s, nil
}

// inContents reads a heredoc as HCL. That works where Terragrunt's expressions stand inside strings, as they do as a rule.
func (s settings) inContents() (settings, error) {
	refusal := fmt.Errorf("the generate block at %s computes the backend block", s.position())
	contents := s.attribute("contents")
	if contents == nil || !strings.HasPrefix(s.source(contents), "<<") {
		return s, refusal
	}
	start, end := heredocBytes(contents.Range(), s.file.Text())
	file, diagnostics := hclsyntax.ParseConfig(s.file.Text()[start:end], "", hcl.Pos{Line: 1, Column: 1, Byte: start})
	if diagnostics.HasErrors() {
		return s, refusal
	}
	for _, outer := range file.Body.(*hclsyntax.Body).Blocks {
		for _, block := range outer.Body.Blocks {
			if block.Type != "backend" || len(block.Labels) != 1 {
				continue
			}
			for name, attribute := range block.Body.Attributes {
				s.values[name], s.ranges[name] = attribute.Expr, attribute.SrcRange
			}
			s.kind, s.braces, s.inText = block.LabelRanges[0], hcl.RangeBetween(block.OpenBraceRange, block.CloseBraceRange), true
			return s, nil
		}
	}
	return s, refusal
}

// changes returns the fewest that give every member its next backend.
func (s settings) changes(members []member, unknown bool) (changes []change, _ error) {
	mover := members[slices.IndexFunc(members, func(m member) bool { return m.moves })]
	names := map[string]bool{}
	for _, m := range members {
		if m.next.Type != mover.next.Type || m.next.Type != m.now.Type && unknown {
			return nil, fmt.Errorf("%s also serves units that keep their type of backend, or cannot be read", s.position())
		}
		for name := range m.now.Args.With(m.next.Args) {
			if !nullable(m.now.Args[name]).RawEquals(nullable(m.next.Args[name])) {
				names[name] = true
			}
		}
	}
	if mover.next.Type != mover.now.Type {
		changes = append(changes, replacing(s.kind, hclargs.Quote(mover.next.Type)))
		for name := range s.values {
			names[name] = names[name] || mover.next.Args[name].IsNull()
		}
	}
	added := ""
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if !names[name] {
			continue
		}
		if !unknown && !slices.ContainsFunc(members, func(m member) bool { return !m.next.Args[name].IsNull() }) {
			changes = append(changes, s.removal(name))
			continue
		}
		expression, err := s.expression(name, members, unknown)
		if err != nil {
			return nil, err
		}
		if old := s.values[name]; old != nil {
			changes = append(changes, replacing(old.Range(), expression))
		} else {
			added += "\n" + s.indent() + name + " = " + expression
		}
	}
	if open := s.braces.Start.Byte + 1; added != "" {
		if rest := s.file.Text()[open:]; !bytes.HasPrefix(bytes.TrimLeft(rest, " \r"), []byte("\n")) {
			added += "\n"
		}
		changes = append(changes, change{open, open, added})
	}
	return changes, nil
}

// indent is that of the arguments.
func (s settings) indent() string {
	before := s.file.Text()[:s.braces.Start.Byte]
	line := string(before[bytes.LastIndexByte(before, '\n')+1:])
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))] + "  "
}

var restOfItem = regexp.MustCompile(`^[ \t]*,?[ \t]*((#|//).*)?(\r?\n)?`)

// removal takes an argument out, with its line if it has that to itself.
func (s settings) removal(name string) change {
	at, spelled := s.ranges[name]
	if !spelled {
		return change{}
	}
	c, content := replacing(at, ""), s.file.Text()
	c.end += len(restOfItem.Find(content[c.end:]))
	if start := len(bytes.TrimRight(content[:c.start], " \t")); content[start-1] == '\n' {
		c.start = start
	}
	return c
}

// expression returns one for all the members or, failing that, the present one with exceptions for those that move.
func (s settings) expression(name string, members []member, unknown bool) (string, error) {
	var table map[string]string
	var parts []string
	var rest string
	if old := s.values[name]; old != nil {
		parts, table, rest = partsOf(old, s.source)
	}
	// An argument that is new, as with another type of backend, may be made of what the others are made of.
	for _, other := range slices.Sorted(maps.Keys(s.values)) {
		more, _, _ := partsOf(s.values[other], s.source)
		for _, part := range more {
			if rest == "" && !slices.Contains(parts, part) {
				parts = append(parts, part)
			}
		}
	}
	parts = append(parts, unitName)
	var units []wanted
	for _, m := range members {
		values, err := m.probe(s.path, parts...)
		if err != nil {
			return "", err
		}
		value := nullable(m.next.Args[name])
		units = append(units, wanted{value, !value.RawEquals(nullable(m.now.Args[name])), values})
	}
	if common, found := commonExpression(parts, units); found && !unknown {
		// A prefix such as ${get_env("PREFIX", "")} may be empty here, and not for everybody.
		isSet := func(w wanted) bool { return !w.parts[0].RawEquals(cty.StringVal("")) }
		if prefix := `"${` + parts[0] + "}"; strings.HasPrefix(rest, prefix) && common[0] == '"' && !slices.ContainsFunc(units, isSet) {
			return prefix + common[1:], nil
		}
		return common, nil
	}
	for _, w := range units {
		if !w.changes {
			continue
		}
		if rest == "" || w.value.IsNull() || s.inText && w.value.Type() != cty.String {
			return "", fmt.Errorf("%s also serves other units, and %s would be set for only some", s.position(), name)
		}
		table[textOf(w.parts[len(parts)-1])] = spell(w.value)
	}
	if s.inText {
		return `"${` + tableText(table, rest) + `}"`, nil
	}
	return tableText(table, rest), nil
}
