package stack

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
)

// PublicArgs returns the arguments that may be written or printed, and the
// names of the others.
func PublicArgs(kind backends.Kind, values hclargs.Values) (public hclargs.Values, withheld []string) {
	public = values.Without(kind.Secrets...)
	for name, value := range values {
		kept, ok := public[name]
		if hclargs.IsSensitive(value) {
			delete(public, name)
			ok = false
		}
		if !value.IsNull() && (!ok || !kept.RawEquals(value)) {
			withheld = append(withheld, name)
		}
	}
	for name, value := range public {
		// A URL's query gives text, where a person would write a bool.
		if value.RawEquals(cty.StringVal("true")) || value.RawEquals(cty.StringVal("false")) {
			public[name] = cty.BoolVal(value.AsString() == "true")
		}
	}
	slices.Sort(withheld)
	return public, withheld
}

// BackendText spells a backend block with no secret in it.
func BackendText(kind backends.Kind, values hclargs.Values) string {
	file, header := hclwrite.NewEmptyFile(), backendStep(kind.Type)
	body := file.Body().AppendNewBlock(header[0], header[1:]).Body()
	public, withheld := PublicArgs(kind, values)
	if len(withheld) > 0 {
		comment := "# Secret, so set through the environment or -backend-config: " + strings.Join(withheld, ", ") + "\n"
		body.AppendUnstructuredTokens(hclwrite.Tokens{{Bytes: []byte(comment)}})
	}
	public.AppendTo(body, kind.Blocks...)
	return string(hclwrite.Format(file.Bytes()))
}

func backendStep(backendType string) step {
	if backendType == cloudBlock {
		return step{cloudBlock}
	}
	return step{"backend", backendType}
}

// EditBackend makes the backend block, which now evaluates to from, name
// another place. A block that is partial, computed or shared is fault.ManualEdit.
func (s *Stack) EditBackend(draft *Files, from Backend, fromKind, kind backends.Kind, values hclargs.Values) (*Stack, error) {
	if s.GeneratesBackend() {
		return s.EditBackends(draft, s.BackendMove(from, kind, values))
	}
	e, text := &editor{stack: s}, BackendText(kind, values)
	if s.backend == nil {
		e.create("backend").addToFile("terraform {\n" + indented(text, "  ") + "}\n")
		return e.save(draft)
	}
	source, obstacle := s.backendSource(from, fromKind)
	if obstacle != "" {
		return nil, fault.New(fault.ManualEdit, "tofuseal does not edit this backend block: %s", obstacle).
			WithHint("Make the backend's settings say this, run `tofu init -reconfigure`, then run the same command again:\n\n%s", strings.TrimRight(indented(text, "  "), "\n"))
	}
	d, r := e.open(source), route{{"terraform"}, backendStep(from.Type)}
	if kind.Type != from.Type || !changeArguments(d, r, kind, from.Args, values) {
		d.replaceBlock(r, text)
	}
	return e.save(draft)
}

// backendSource returns the block's file, and what speaks against editing it.
func (s *Stack) backendSource(from Backend, fromKind backends.Kind) (_ *source, obstacle string) {
	source := s.sourceAt(s.backend.DefRange)
	switch {
	case s.shares(source):
		return source, source.display + " is shared by symlink"
	case !from.Spells(fromKind):
		return source, "it is partial or computed"
	}
	return source, source.readOnly()
}

// RemoveBackend leaves the stack on the implicit local backend. It returns nil
// if the block cannot be edited, or if taking it out could uncover another.
func (s *Stack) RemoveBackend(draft *Files, from Backend, fromKind backends.Kind) (*Stack, error) {
	if s.inputs.Generated != nil || s.backend == nil {
		return nil, nil
	}
	source, obstacle := s.backendSource(from, fromKind)
	if obstacle != "" || source.override {
		return nil, nil
	}
	e := &editor{stack: s}
	e.open(source).removeBlock(route{{"terraform"}, backendStep(from.Type)})
	return e.save(draft)
}

// changeArguments edits only the arguments that differ, so that the others keep
// their comments and expressions. It reports false, having done nothing, if a
// nested block or a secret differs.
func changeArguments(d *document, r route, kind backends.Kind, from, to hclargs.Values) bool {
	public, withheld := PublicArgs(kind, to)
	var changed []string
	for name := range from.With(to) {
		before, after := from[name], to[name]
		if before.IsNull() != after.IsNull() || !before.IsNull() && !before.RawEquals(after) && !before.RawEquals(public[name]) {
			changed = append(changed, name)
		}
	}
	if slices.ContainsFunc(changed, func(name string) bool { return slices.Contains(kind.Blocks, name) || slices.Contains(withheld, name) }) {
		return false
	}
	slices.Sort(changed)
	for _, name := range changed {
		if value := public[name]; value.IsNull() {
			d.removeAttribute(r, name)
		} else {
			d.setAttribute(r, name, d.valueText(r, value))
		}
	}
	return true
}

// valueText spells a value for an argument of the block at r.
func (d *document) valueText(r route, value cty.Value) string {
	_, indent := d.open(r)
	return strings.TrimSpace(indented(string(hclwrite.TokensForValue(value).Bytes()), indent))
}
