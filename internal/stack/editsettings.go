package stack

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/hclargs"
)

// settingsEditor changes a backend's arguments where they are written. The first obstacle sticks.
type settingsEditor struct {
	editor
	backendSettings
	draft    *Files
	obstacle string
	// splices wait until the end, since their positions are those of the text as it was read.
	splices []valueSplice
}

type valueSplice struct {
	in   *document
	at   hcl.Range
	text string
}

func (s *Stack) newSettingsEditor(draft *Files) (*settingsEditor, error) {
	found, err := s.settings(draft)
	return &settingsEditor{editor: editor{stack: s}, backendSettings: found, draft: draft}, err
}

func (e *settingsEditor) refuse(format string, a ...any) {
	if e.obstacle == "" {
		e.obstacle = fmt.Sprintf(format, a...)
	}
}

// writable opens a file, and notes if it may not be edited.
func (e *settingsEditor) writable(file *source) *document {
	if obstacle := file.readOnly(); obstacle != "" {
		e.refuse("%s", obstacle)
		return newDocument(file.path, nil)
	}
	return e.open(file)
}

// bareFile opens a backend config or tfvars file.
func (e *settingsEditor) bareFile(path string) *document {
	text, _ := e.draft.Read(path) // The stack was loaded from it.
	return e.writable(&source{path: path, display: disk.Display(path), text: text, json: strings.HasSuffix(path, ".json")})
}

// blockFile opens the file with the backend block, and returns the way to that.
func (e *settingsEditor) blockFile() (*document, route) {
	return e.writable(e.stack.sourceAt(e.stack.backend.DefRange)), route{{"terraform"}, backendStep(e.backend.Type)}
}

// checkLocationIsWritten refuses settings that may serve further locations, which no file tells of.
// An edit would send those to an empty place.
func (e *settingsEditor) checkLocationIsWritten(kind backends.Kind) {
	if e.stack.inAtmosProject() {
		e.refuse("Atmos generates it")
	}
	for i, name := range kind.LocationArgs {
		switch expr := e.block[name]; {
		case slices.Contains(e.pairs, name):
			e.refuse("%s comes from a flag", name)
		case e.fileWith(name) != "":
		case expr == nil && i == 0 && kind.Type != backends.LocalType:
			e.refuse("no file sets %s", name)
		case expr != nil:
			for _, variable := range e.stack.uses(expr).variables {
				if given, set := e.stack.values[variable]; set && given.file == "" {
					e.refuse("%s depends on var.%s, which no file sets", name, variable)
				}
			}
		}
	}
}

// changed leaves out the secrets that the block does not hold. A backend config file may be their only copy.
func (e *settingsEditor) changed(from Backend, fromKind backends.Kind, to hclargs.Values) []string {
	return slices.DeleteFunc(ChangedArgs(from.Args, to), func(name string) bool {
		return slices.Contains(fromKind.Secrets, name) && (e.fileWith(name) != "" || slices.Contains(e.pairs, name))
	})
}

// change gives arguments their new values, and removes those that have none. A new one goes beside the argument anchor.
func (e *settingsEditor) change(names []string, values hclargs.Values, anchor string) {
	var rest []string
	for _, name := range names {
		switch expr := e.block[name]; {
		case slices.Contains(e.pairs, name):
			e.refuse("%s comes from a flag", name)
		case values[name].IsNull(), expr == nil, e.fileWith(name) != "", len(expr.Variables()) == 0:
			rest = append(rest, name)
		case !e.makeYield(expr, values[name]):
			// What follows from the stack's own files alone is the same wherever it runs.
			if len(e.stack.uses(expr).variables) > 0 {
				e.refuse("%s is computed from a variable that is used elsewhere too, or is not set in a file", name)
			}
			rest = append(rest, name)
		}
	}
	slices.SortFunc(e.splices, func(a, b valueSplice) int { return b.at.Start.Byte - a.at.Start.Byte })
	for _, splice := range slices.CompactFunc(e.splices, func(a, b valueSplice) bool { return a.in == b.in && a.at == b.at }) {
		if e.obstacle == "" {
			splice.in.splice(splice.at.Start.Byte, splice.at.End.Byte, splice.text)
		}
	}
	for _, name := range rest {
		switch value, path := values[name], e.fileWith(name); {
		case value.IsNull():
			e.remove(name)
		case path != "":
			e.bareFile(path).setBare(name, value)
		case e.block[name] == nil && e.fileWith(anchor) != "":
			e.bareFile(e.fileWith(anchor)).setBare(name, value)
		default:
			if d, r := e.blockFile(); e.obstacle == "" {
				d.setAttribute(r, name, d.valueText(r, value))
			}
		}
	}
}

func (e *settingsEditor) remove(name string) {
	for _, file := range e.files {
		if file.args[name] != nil {
			e.bareFile(file.path).setBare(name, cty.NilVal)
		}
	}
	if e.block[name] != nil {
		if d, r := e.blockFile(); e.obstacle == "" {
			d.removeAttribute(r, name)
		}
	}
}

func (e *settingsEditor) replaceBlock(kind backends.Kind, values hclargs.Values) {
	if d, r := e.blockFile(); e.obstacle == "" {
		d.replaceBlock(r, BackendText(kind, values))
	}
}

// replaceAll gives a partial or computed block another type. If there are backend config files, the last takes the arguments.
func (e *settingsEditor) replaceAll(fromKind, kind backends.Kind, values hclargs.Values) {
	if len(e.pairs) > 0 {
		e.refuse("%s comes from a flag", e.pairs[0])
	}
	for _, file := range e.files {
		for _, name := range slices.Sorted(maps.Keys(file.args)) {
			if slices.Contains(fromKind.Secrets, name) {
				e.refuse("%s holds the secret %s", disk.Display(file.path), name)
			}
			e.bareFile(file.path).setBare(name, cty.NilVal)
		}
	}
	if len(e.files) > 0 && len(kind.Blocks) == 0 {
		public, _ := PublicArgs(kind, values)
		for _, name := range slices.Sorted(maps.Keys(public)) {
			e.bareFile(e.files[len(e.files)-1].path).setBare(name, public[name])
		}
		values = nil
	}
	e.replaceBlock(kind, values)
}

func (e *settingsEditor) finish(kind backends.Kind, values hclargs.Values) (*Stack, error) {
	if e.obstacle != "" {
		return nil, ErrBackendByHand(e.obstacle, kind, values)
	}
	return e.save(e.draft)
}

// makeYield changes the one piece of literal text that it takes for expr to have that value.
// It reports false, having done nothing, if there is none.
func (e *settingsEditor) makeYield(expr hcl.Expression, value cty.Value) bool {
	s := e.stack
	switch expr := expr.(type) {
	case *hclsyntax.TemplateWrapExpr:
		return e.makeYield(expr.Wrapped, value)
	case *hclsyntax.ScopeTraversalExpr:
		root, name := rootAndName(expr.Traversal)
		if len(expr.Traversal) != 2 || root != "var" && root != "local" || !s.servesOnlyBackend(root, name) {
			return false
		}
		given, set := s.values[name]
		switch {
		case root == "local":
			return e.makeYield(s.local(name), value)
		case given.file != "":
			e.splices = append(e.splices, valueSplice{e.bareFile(disk.Real(given.file)), given.expr.Range(), spell(value)})
			return true
		}
		fallback := s.variables[name].attributes()["default"]
		return !set && fallback != nil && e.makeYield(fallback.Expr, value)
	case *hclsyntax.TemplateExpr:
		if len(expr.Variables()) > 0 {
			return value.Type() == cty.String && e.makeTemplateYield(expr, value.AsString())
		}
	}
	if len(expr.Variables()) > 0 {
		return false
	}
	e.splices = append(e.splices, valueSplice{e.writable(s.sourceAt(expr.Range())), expr.Range(), spell(value)})
	return true
}

// makeTemplateYield keeps every interpolation, as in "old-${var.env}" to "new-${var.env}".
func (e *settingsEditor) makeTemplateYield(template *hclsyntax.TemplateExpr, wanted string) bool {
	s, whole := e.stack, template.Range()
	file := s.sourceAt(whole)
	if file.text[whole.Start.Byte] != '"' {
		return false
	}
	texts := make([]string, len(template.Parts))
	for i, part := range template.Parts {
		value, err := hclargs.Evaluate(part, s.scope(backends.DefaultWorkspace, s.open()), nil)
		if value = converted(value, cty.String); err != nil || value.IsMarked() || value.IsNull() || value.Type() != cty.String {
			return false
		}
		texts[i] = value.AsString()
	}
	// try puts new text in place of the parts from i up to j, which may be none.
	try := func(i, j, start, end int) bool {
		rest, hasStart := strings.CutPrefix(wanted, strings.Join(texts[:i], ""))
		middle, hasEnd := strings.CutSuffix(rest, strings.Join(texts[j:], ""))
		if quoted := hclargs.Quote(middle); hasStart && hasEnd {
			at := hcl.Range{Start: hcl.Pos{Byte: start}, End: hcl.Pos{Byte: end}}
			e.splices = append(e.splices, valueSplice{e.writable(file), at, quoted[1 : len(quoted)-1]})
		}
		return hasStart && hasEnd
	}
	for i, part := range template.Parts {
		if _, literal := part.(*hclsyntax.LiteralValueExpr); literal && try(i, i+1, part.Range().Start.Byte, part.Range().End.Byte) {
			return true
		}
	}
	return try(0, 0, whole.Start.Byte+1, whole.Start.Byte+1) || try(len(texts), len(texts), whole.End.Byte-1, whole.End.Byte-1)
}

// setBare sets an argument that is in no block. A null value removes it.
func (d *document) setBare(name string, value cty.Value) {
	switch attribute := d.body.Attributes[name]; {
	case attribute != nil && value.IsNull():
		start, end, _ := d.linesOf(attribute.SrcRange)
		d.splice(start, end, "")
	case attribute != nil:
		d.splice(attribute.Expr.Range().Start.Byte, attribute.Expr.Range().End.Byte, spell(value))
	case value.IsNull():
	case len(d.text) > 0 && d.text[len(d.text)-1] != '\n':
		d.splice(len(d.text), len(d.text), "\n"+name+" = "+spell(value)+"\n")
	default:
		d.splice(len(d.text), len(d.text), name+" = "+spell(value)+"\n")
	}
}
