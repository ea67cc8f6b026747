package stack

import (
	"cmp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/memo"
)

// SavedUse says what becomes of the backend settings that "tofu init" saved.
type SavedUse int

const (
	// SavedIfAlone uses them unless --backend-config is given, and refuses another location than the block's.
	SavedIfAlone SavedUse = iota
	// SavedIgnored is for an environment that init was not run for.
	SavedIgnored
	// SavedUnder puts them under the environment's own, since init may have been given more.
	SavedUnder
)

// Inputs returns what the stack was loaded with.
func (s *Stack) Inputs() Inputs { return s.inputs }

// With returns the same stack, run with other inputs.
func (s *Stack) With(files *Files, inputs Inputs) (*Stack, error) {
	return load(files, s.dir, inputs, s.sources)
}

// BackendShape is what a backend block says about its location, before any value is known.
type BackendShape struct {
	Kind backends.Kind
	// Variables are those that the location's arguments use.
	Variables []string
	// Open is set if the block does not say where the states are by itself.
	Open bool
}

// BackendShape returns false for a stack that has no block of a known type, or whose wrapper makes it.
func (s *Stack) BackendShape() (shape BackendShape, ok bool) {
	if s.backend == nil || s.Wrapped() {
		return shape, false
	}
	kind, kindErr := s.inputs.Backends.ByType(cmp.Or(strings.Join(s.backend.Labels, ""), s.backend.Type))
	exprs, err := hclargs.FromBody(s.backend.Body)
	if kindErr != nil || err != nil {
		return shape, false
	}
	shape.Kind = kind
	for _, name := range kind.LocationArgs {
		if exprs[name] != nil {
			shape.Variables = append(shape.Variables, s.uses(exprs[name]).variables...)
		}
	}
	block, err := s.evaluateBackend(s.backend)
	if shape.Open = err != nil || !block.Fixed(kind); !shape.Open {
		// A block may name its bucket and leave out the key.
		_, err := kind.Open(backends.Settings{Args: block.Args, Dir: s.dir, Cache: &memo.Cache{}})
		shape.Open = err != nil
	}
	return shape, true
}

// LocatedByFlags reports whether the command line or TF_CLI_ARGS say which location is meant.
func (s *Stack) LocatedByFlags(files *Files, shape BackendShape) bool {
	if len(s.initFlags())+len(s.inputs.BackendConfig) > 0 {
		return true
	}
	given := slices.Clone(s.inputs.Variables)
	for _, c := range s.commands {
		given = append(given, c.variables...)
	}
	return slices.ContainsFunc(given, func(v VariableInput) bool {
		name, _, _ := strings.Cut(v.Text, "=")
		names := []string{name}
		if v.IsFile {
			names = ArgumentNames(files, givenPath(s.dir, v.Text))
		}
		return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(shape.Variables, name) })
	})
}

// Declares reports whether the stack has a variable of that name.
func (s *Stack) Declares(variable string) bool { return s.variables[variable] != nil }

// ArgumentNames returns what a file of bare arguments sets. It is empty for any other file.
func ArgumentNames(files *Files, path string) []string {
	exprs, _ := readArguments(files, path)
	return exprs.Names()
}

// GivenPath finds a file that a flag names: in the stack, where tofu runs, or else in the working directory.
func (s *Stack) GivenPath(path string) string { return givenPath(s.dir, path) }

// PublicValues returns, by reference such as "var.env", the texts that are known here and are not sensitive.
func (s *Stack) PublicValues(workspace string) map[string]string {
	values, in := map[string]string{"terraform.workspace": workspace}, s.scope(workspace, false)
	for name := range s.variables {
		value, err := in.variable(name, hcl.Range{})
		if err == nil && !value.IsMarked() && !value.IsNull() && value.Type() == cty.String {
			values["var."+name] = value.AsString()
		}
	}
	return values
}
