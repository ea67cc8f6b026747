package stack

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
)

// The data sources that read another stack's state.
const (
	RemoteStateType = "terraform_remote_state"
	OutputsType     = "tfe_outputs"
)

// RemoteState is one instance of a data source that reads another stack's state.
type RemoteState struct {
	// Name is what remote_state_data_source calls the instance.
	Name string
	// Path is the file, Label the block's name in it, and Position "file:line".
	Path, Label, Position string
	Backend, Workspace    string
	Config                hclargs.Values
	// Unknown are the arguments in config that could not be evaluated, with why.
	Unknown map[string]error
	// Parts has, for those, the pieces of their text that are known.
	Parts map[string][]string
	// Err says why the instance, or how many there are, is not known.
	Err error
}

// Reading is what a stack reads in one workspace.
type Reading struct {
	States []RemoteState
	// ByWorkspace and ByVariables tell what another run may change them through.
	ByWorkspace, ByVariables bool
	// Opaque is set if the stack calls modules that are not local, which may read more.
	Opaque bool
}

// RemoteStates expands the data sources of the stack and of its local modules.
func (s *Stack) RemoteStates(files *Files, workspace string) Reading {
	w := &moduleWalk{files: files, modules: map[string]*module{}}
	root := s.scope(workspace, s.open())
	// Data sources are read in a plan, so neither const nor the flags of init apply.
	root.given = func(v *variable) (cty.Value, error) {
		w.ByVariables = true
		if err := s.checkAgreement(v, false); err != nil {
			return cty.NilVal, err
		}
		return v.from(s.values)
	}
	root.sawWorkspace = &w.ByWorkspace
	from := s.dir
	if generated := s.inputs.Generated; generated != nil {
		from, w.Opaque = cmp.Or(generated.ModuleDir, from), generated.Incomplete
	}
	w.visit(root, "", []string{from}, nil)
	for i, state := range w.States {
		// Units that have one module as their source share its blocks.
		if file := s.generatedFile(state.Path); file.Copied {
			w.States[i].Path = file.Origin
		}
	}
	return w.Reading
}

type moduleWalk struct {
	Reading
	files   *Files
	modules map[string]*module
}

// declaration is a module or data block, with its override files applied.
type declaration struct {
	*hcl.Block
	exprs hclargs.Expressions
}

func mayReachState(b *hcl.Block) bool {
	return b.Type == "module" || b.Type == "data" && (b.Labels[0] == RemoteStateType || b.Labels[0] == OutputsType)
}

// declarations returns the module calls, or the data sources that read state.
func (m *module) declarations(blockType string) (found []declaration) {
	for _, s := range m.sources {
		if !slices.Contains(s.reaching, blockType) {
			continue
		}
		for _, block := range s.blocks(blockType) {
			if !mayReachState(block) {
				continue
			}
			exprs := argumentsOf(block)
			if i := slices.IndexFunc(found, func(d declaration) bool { return slices.Equal(d.Labels, block.Labels) }); i >= 0 {
				maps.Copy(found[i].exprs, exprs)
			} else {
				found = append(found, declaration{block, exprs})
			}
		}
	}
	return found
}

// argumentsOf returns a block's arguments, whatever nested blocks it has.
func argumentsOf(block *hcl.Block) hclargs.Expressions {
	attributes, _ := block.Body.JustAttributes()
	exprs := hclargs.Expressions{}
	for name, attribute := range attributes {
		exprs[name] = attribute.Expr
	}
	return exprs
}

// visit walks one instance of a module. dirs leads from the root to it. unknown
// is set below a call whose instances are not known.
func (w *moduleWalk) visit(in scope, prefix string, dirs []string, unknown error) {
	for _, data := range in.module.declarations("data") {
		found := RemoteState{Path: in.module.sourceAt(data.DefRange).path, Label: data.Labels[1], Position: hclargs.Position(data.DefRange)}
		instances, err := expand(in, data.exprs)
		if data.Labels[0] == OutputsType {
			err = fault.New(fault.Unsupported, "%s reads outputs through the HCP Terraform API", OutputsType).
				WithHint("Replace it with a %s data source, and merge that first.", RemoteStateType)
			organization, _ := evaluateText(data.exprs["organization"], in, nil)
			workspace, _ := evaluateText(data.exprs["workspace"], in, nil)
			// Both are part of the state's location.
			found.Backend, found.Parts = "remote", map[string][]string{"organization": {organization, workspace}}
		}
		if found.Err = cmp.Or(unknown, err); found.Err != nil {
			if data.Labels[0] == RemoteStateType {
				// Whatever is known narrows down the states that it may be.
				_ = found.evaluate(data, in, nil)
			}
			w.States = append(w.States, found)
			continue
		}
		for _, one := range instances {
			state := found
			state.Name = strings.TrimPrefix(prefix, "module.") + state.Label + one.key
			state.Err = state.evaluate(data, in, one.names)
			w.States = append(w.States, state)
		}
	}
	for _, call := range in.module.declarations("module") {
		w.call(in, call, prefix, dirs, unknown)
	}
}

func (w *moduleWalk) call(in scope, call declaration, prefix string, dirs []string, unknown error) {
	source, _ := evaluateText(call.exprs["source"], in, nil)
	dir := disk.Real(filepath.Join(dirs[len(dirs)-1], source))
	if !isLocalSource(source) || slices.Contains(dirs, dir) {
		w.Opaque = true
		return
	}
	if w.modules[dir] == nil {
		m, err := loadModule(w.files, dir, nil)
		if err != nil {
			w.States = append(w.States, RemoteState{Position: hclargs.Position(call.DefRange), Err: err})
			return
		}
		w.modules[dir] = m
	}
	instances, err := expand(in, call.exprs)
	if err != nil {
		instances = []instance{{}}
	}
	for _, one := range instances {
		inner := scope{module: w.modules[dir], rootDir: in.rootDir, workspace: in.workspace, sawWorkspace: in.sawWorkspace}
		inner.given = func(v *variable) (cty.Value, error) {
			if expr, set := call.exprs[v.name]; set {
				return hclargs.Evaluate(expr, in, one.names)
			}
			return cty.NilVal, nil
		}
		w.visit(inner, prefix+"module."+call.Labels[0]+one.key+".", append(slices.Clip(dirs), dir), cmp.Or(unknown, err))
	}
}

func (r *RemoteState) evaluate(data declaration, in scope, names map[string]cty.Value) (err error) {
	if r.Backend, err = evaluateText(data.exprs["backend"], in, names); err != nil {
		return err
	}
	if body, ok := data.Body.(*hclsyntax.Body); ok && slices.ContainsFunc(body.Blocks, func(b *hclsyntax.Block) bool { return b.Type == "config" }) {
		return hclargs.ErrorAt(data.DefRange, "config is written as a block, as in Terraform 0.11").WithHint("Write config = { ... }, as tofu requires.")
	}
	r.Config, r.Unknown, r.Parts = hclargs.Values{}, map[string]error{}, map[string][]string{}
	if r.Workspace, err = evaluateText(data.exprs["workspace"], in, names); err == nil {
		r.Workspace = cmp.Or(r.Workspace, backends.DefaultWorkspace)
	}
	return cmp.Or(err, r.evaluateConfig(data.exprs["config"], in, names))
}

func (r *RemoteState) evaluateConfig(config hcl.Expression, in scope, names map[string]cty.Value) error {
	if config == nil {
		return nil
	}
	// Item by item, because the credentials beside a location often have no value here.
	if object, ok := config.(*hclsyntax.ObjectConsExpr); ok && !slices.ContainsFunc(object.Items, isComputedItem) {
		for _, item := range object.Items {
			if value, err := hclargs.Evaluate(item.ValueExpr, in, names); err != nil {
				r.Unknown[itemName(item)], r.Parts[itemName(item)] = err, knownParts(item.ValueExpr, in, names)
			} else {
				r.Config[itemName(item)] = value
			}
		}
		return nil
	}
	value, err := hclargs.Evaluate(config, in, names)
	if err != nil || value.IsNull() {
		return err
	}
	value, marks := value.Unmark()
	if !value.Type().IsObjectType() && !value.Type().IsMapType() {
		return hclargs.ErrorAt(config.Range(), "config must be an object")
	}
	for name, item := range value.AsValueMap() {
		r.Config[name] = item.WithMarks(marks)
	}
	return nil
}

func knownParts(expr hcl.Expression, in scope, names map[string]cty.Value) (parts []string) {
	if template, ok := expr.(*hclsyntax.TemplateExpr); ok {
		for _, part := range template.Parts {
			if text, err := evaluateText(part, in, names); err == nil {
				parts = append(parts, text)
			}
		}
	}
	return parts
}

func isComputedItem(item hclsyntax.ObjectConsItem) bool { return itemName(item) == "" }

// evaluateText gives "" for an argument that is absent or null.
func evaluateText(expr hcl.Expression, in scope, names map[string]cty.Value) (string, error) {
	if expr == nil {
		return "", nil
	}
	value, err := hclargs.Evaluate(expr, in, names)
	if err != nil || value.IsNull() {
		return "", err
	}
	value, _ = value.UnmarkDeep()
	if value, err = convert.Convert(value, cty.String); err != nil {
		return "", hclargs.ErrorAt(expr.Range(), "the value must be a string")
	}
	return value.AsString(), nil
}
