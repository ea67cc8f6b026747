package stack

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
)

// RemoteStateEdit is a change to one terraform_remote_state block.
type RemoteStateEdit struct {
	Backend string
	// Config are the arguments to set; a null one is removed.
	Config hclargs.Values
	// KeepOthers leaves the arguments that Config does not name.
	KeepOthers bool
	// Workspace, if not empty, replaces the block's.
	Workspace string
}

// EditRemoteState changes, in draft, the block that state is an instance of.
func (s *Stack) EditRemoteState(draft *Files, state RemoteState, edit RemoteStateEdit) error {
	files := draft
	if filepath.Dir(state.Path) == s.dir {
		files = s.inputs.Generated.over(draft, s.dir)
	}
	m, err := loadModule(files, filepath.Dir(state.Path), s.sources)
	if err != nil {
		return err
	}
	source := m.sources[slices.IndexFunc(m.sources, func(s *source) bool { return s.path == state.Path })]
	if obstacle := source.readOnly(); obstacle != "" {
		return fault.New(fault.ManualEdit, "%s", obstacle)
	}
	d, r := newDocument(source.path, s.editableText(source)), route{{"data", RemoteStateType, state.Label}}
	var object *hclsyntax.ObjectConsExpr
	if config := d.find(r).Body.Attributes["config"]; config != nil {
		object, _ = config.Expr.(*hclsyntax.ObjectConsExpr)
		if object == nil || slices.ContainsFunc(object.Items, isComputedItem) {
			return fault.New(fault.ManualEdit, "its config is computed")
		}
	}
	if !edit.KeepOthers {
		object = nil
	}
	if !d.changeItems(object, edit.Config) {
		_, indent := d.open(r)
		d.setAttribute(r, "config", strings.TrimSpace(indented(d.objectText(object, edit.Config), indent)))
	}
	if edit.Backend != state.Backend {
		d.setAttribute(r, "backend", hclargs.Quote(edit.Backend))
	}
	if edit.Workspace != "" {
		d.setAttribute(r, "workspace", hclargs.Quote(edit.Workspace))
	}
	if source.generated {
		_, err := (&editor{s, []*document{d}}).save(draft)
		return err
	}
	text, err := d.result()
	if err == nil {
		draft.Set(source.path, text)
	}
	return err
}

func spell(value cty.Value) string { return string(hclwrite.TokensForValue(value).Bytes()) }

// changeItems replaces values where they stand, so that comments stay. It
// reports false, having done nothing, if an item would come or go.
func (d *document) changeItems(object *hclsyntax.ObjectConsExpr, values hclargs.Values) bool {
	if object == nil {
		return false
	}
	for name, value := range values {
		if slices.ContainsFunc(object.Items, func(item hclsyntax.ObjectConsItem) bool { return itemName(item) == name }) == value.IsNull() {
			return false
		}
	}
	for _, item := range slices.Backward(object.Items) {
		if value, set := values[itemName(item)]; set {
			at := item.ValueExpr.Range()
			d.splice(at.Start.Byte, at.End.Byte, strings.TrimSpace(indented(spell(value), d.indentAt(at.Start.Byte))))
		}
	}
	return true
}

// objectText spells values, after the items of kept that they do not name.
func (d *document) objectText(kept *hclsyntax.ObjectConsExpr, values hclargs.Values) string {
	text := "{\n"
	if kept != nil {
		for _, item := range kept.Items {
			if _, set := values[itemName(item)]; !set {
				text += d.source(item.KeyExpr.Range()) + " = " + d.source(item.ValueExpr.Range()) + "\n"
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if !values[name].IsNull() {
			text += name + " = " + spell(values[name]) + "\n"
		}
	}
	return text + "}"
}

// Text spells the edit as the arguments of a data block, for a person to apply.
func (e RemoteStateEdit) Text() string {
	text := "backend = " + hclargs.Quote(e.Backend) + "\n"
	if e.Workspace != "" {
		text += "workspace = " + hclargs.Quote(e.Workspace) + "\n"
	}
	return indented(text+"config = "+new(document).objectText(nil, e.Config), "  ")
}
