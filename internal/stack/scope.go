package stack

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/functions"
	"github.com/tofuseal/tofuseal/internal/hclargs"
)

// scope evaluates a module's expressions for one workspace, before any plan.
type scope struct {
	module    *module
	rootDir   string
	workspace string
	// given returns what sets a variable, or NilVal.
	given func(*variable) (cty.Value, error)
	// outer, if set, returns a local that is not the module's, or NilVal.
	outer func(name string, at hcl.Range) (cty.Value, error)
	// open scopes take variables that are not declared.
	open bool
	// within are the locals being evaluated.
	within []string
	// sawWorkspace, if not nil, is set once an expression uses the workspace.
	sawWorkspace *bool
}

// scope is where tofu evaluates the backend and the encryption, in every command.
func (s *Stack) scope(workspace string, open bool) scope {
	return scope{module: s.module, rootDir: s.dir, workspace: workspace, open: open, outer: s.wrapperLocal, given: func(v *variable) (cty.Value, error) {
		if err := cmp.Or(v.checkConst(), s.checkAgreement(v, true)); err != nil {
			return cty.NilVal, err
		}
		return v.from(s.values)
	}}
}

// workingDir spells the root's directory as tofu finds it in $PWD, with the links that the shell came through.
func (s scope) workingDir() string {
	if here, err := os.Getwd(); err == nil {
		if real := disk.Real(here); disk.Within(real, s.rootDir) {
			return filepath.Join(here, disk.Relative(real, s.rootDir))
		}
	}
	return s.rootDir
}

// Context implements hclargs.Scope.
func (s scope) Context(exprs ...hcl.Expression) (*hcl.EvalContext, error) {
	named := map[string]map[string]cty.Value{}
	for _, expr := range exprs {
		for _, traversal := range expr.Variables() {
			root, name := rootAndName(traversal)
			if root == "key_provider" || root == "each" || root == "count" {
				continue
			}
			if named[root] == nil {
				named[root] = map[string]cty.Value{}
			}
			if err := s.resolve(traversal, root, name, named[root]); err != nil {
				return nil, err
			}
		}
	}
	table, err := functions.For(s.workingDir, exprs...)
	context := &hcl.EvalContext{Functions: table, Variables: make(map[string]cty.Value, len(named))}
	for root, fields := range named {
		context.Variables[root] = cty.ObjectVal(fields)
	}
	return context, err
}

// resolve adds to the fields of a reference's root what it refers to.
func (s scope) resolve(traversal hcl.Traversal, root, name string, fields map[string]cty.Value) (err error) {
	switch root {
	case "var":
		fields[name], err = s.variable(name, traversal.SourceRange())
	case "local":
		fields[name], err = s.local(name, traversal.SourceRange())
	case "terraform", "tofu":
		if s.sawWorkspace != nil {
			*s.sawWorkspace = true
		}
		if fields["workspace"] = cty.StringVal(s.workspace); name != "workspace" {
			return notStatic(traversal)
		}
	case "path":
		fields["module"], fields["root"] = cty.StringVal(disk.Relative(s.rootDir, s.module.dir)), cty.StringVal(".")
		fields["cwd"] = cty.StringVal(filepath.ToSlash(s.workingDir()))
	default:
		return notStatic(traversal)
	}
	return err
}

func notStatic(traversal hcl.Traversal) error {
	root, name := rootAndName(traversal)
	return hclargs.ErrorAt(traversal.SourceRange(), "%s.%s is not known before a plan", root, name)
}

func rootAndName(traversal hcl.Traversal) (root, name string) {
	if len(traversal) > 1 {
		name, _ = hclargs.StepName(traversal[1])
	}
	return traversal.RootName(), name
}

func (s scope) variable(name string, at hcl.Range) (cty.Value, error) {
	declared := s.module.variables[name]
	if declared == nil && !s.open {
		return cty.NilVal, hclargs.ErrorAt(at, "the variable %q is not declared", name)
	}
	if declared == nil {
		declared = &variable{name: name}
	}
	given, err := s.given(declared)
	if err != nil {
		return cty.NilVal, err
	}
	return declared.complete(given)
}

func (s scope) local(name string, at hcl.Range) (cty.Value, error) {
	if s.outer != nil {
		if value, err := s.outer(name, at); err != nil || value.Type() != cty.NilType {
			return value, err
		}
	}
	expr := s.module.local(name)
	switch {
	case expr == nil:
		return cty.NilVal, hclargs.ErrorAt(at, "local.%s is not declared", name)
	case slices.Contains(s.within, name):
		return cty.NilVal, hclargs.ErrorAt(at, "local.%s depends on itself", name)
	}
	s.within = append(slices.Clip(s.within), name)
	return hclargs.Evaluate(expr, s, nil)
}

// usage is what expressions depend on, through any locals.
type usage struct {
	variables, locals    []string
	workspace, readsFile bool
}

func (m *module) uses(exprs ...hcl.Expression) usage {
	var u usage
	for exprs = slices.Clone(exprs); len(exprs) > 0; exprs = exprs[1:] {
		u.readsFile = u.readsFile || functions.ReadsFiles(exprs[0])
		for _, traversal := range exprs[0].Variables() {
			switch root, name := rootAndName(traversal); {
			case root == "var" && !slices.Contains(u.variables, name):
				u.variables = append(u.variables, name)
			case root == "local" && m.locals[name] != nil && !slices.Contains(u.locals, name):
				u.locals = append(u.locals, name)
				exprs = append(exprs, m.local(name))
			case root == "terraform", root == "tofu":
				u.workspace = true
			}
		}
	}
	return u
}

// DependsOnWorkspace reports whether any of exprs uses terraform.workspace.
func (s *Stack) DependsOnWorkspace(exprs []hcl.Expression) bool { return s.uses(exprs...).workspace }
