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

// EditBackend makes the backend, which now evaluates to from, name another place. It changes each argument where
// it is written, or is fault.ManualEdit. Others may use those files too, which is for the caller to check.
func (s *Stack) EditBackend(draft *Files, from Backend, fromKind, kind backends.Kind, values hclargs.Values) (*Stack, error) {
	if s.GeneratesBackend() {
		return s.EditBackends(draft, s.BackendMove(from, kind, values))
	}
	if s.backend == nil {
		e := &editor{stack: s}
		e.create("backend").addToFile("terraform {\n" + indented(BackendText(kind, values), "  ") + "}\n")
		return e.save(draft)
	}
	e, err := s.newSettingsEditor(draft)
	if err != nil {
		return nil, err
	}
	e.checkLocationIsWritten(fromKind)
	public, withheld := PublicArgs(kind, values)
	changed := e.changed(from, fromKind, values)
	needsNewBlock := func(name string) bool {
		return slices.Contains(kind.Blocks, name) || slices.Contains(withheld, name) && from.Spells(fromKind) && len(e.files) == 0
	}
	switch {
	case kind.Type == from.Type && !slices.ContainsFunc(changed, needsNewBlock):
		e.change(changed, public, kind.LocationArgs[0])
	case from.Spells(fromKind):
		e.replaceBlock(kind, values)
	default:
		e.replaceAll(fromKind, kind, values)
	}
	return e.finish(kind, values)
}

// OverrideBackend is like EditBackend, but sets the arguments in the stack's last backend config
// file, which outranks the rest. That leaves alone whoever shares the block or the other files.
func (s *Stack) OverrideBackend(draft *Files, from Backend, fromKind, kind backends.Kind, values hclargs.Values) (*Stack, error) {
	e, err := s.newSettingsEditor(draft)
	if err != nil || len(e.files) == 0 || kind.Type != from.Type || len(kind.Blocks) > 0 {
		return s.EditBackend(draft, from, fromKind, kind, values)
	}
	public, _ := PublicArgs(kind, values)
	for _, name := range e.changed(from, fromKind, values) {
		e.bareFile(e.files[len(e.files)-1].path).setBare(name, public[name])
	}
	return e.finish(kind, values)
}

// ErrBackendByHand says what a person has to make of the backend's settings, and why.
func ErrBackendByHand(obstacle string, kind backends.Kind, values hclargs.Values) error {
	return fault.New(fault.ManualEdit, "tofuseal does not edit this backend: %s", obstacle).
		WithHint("Make the backend's settings say this, run `tofu init -reconfigure`, then run the same command again:\n\n%s",
			strings.TrimRight(indented(BackendText(kind, values), "  "), "\n"))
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

// valueText spells a value for an argument of the block at r.
func (d *document) valueText(r route, value cty.Value) string {
	_, indent := d.open(r)
	return strings.TrimSpace(indented(string(hclwrite.TokensForValue(value).Bytes()), indent))
}
