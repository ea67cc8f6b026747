package stack

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
)

// module is the configuration in one directory.
type module struct {
	dir string
	// sources has the override files last.
	sources   []*source
	variables map[string]*variable
	// locals has the file whose declaration wins.
	locals map[string]*source
}

var (
	generatedMark = regexp.MustCompile(`(?i)\A(\s*(#|//|/\*).*\n){0,4}\s*(#|//|/\*).*(do not edit|generated (by|automatically)|auto-?generated)`)
	fileSchema    = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
		{Type: "terraform"}, {Type: "language"}, {Type: "locals"},
		{Type: "variable", LabelNames: []string{"name"}},
		{Type: "module", LabelNames: []string{"name"}},
		{Type: "data", LabelNames: []string{"type", "name"}},
	}}
)

// IsConfigFile reports whether tofu reads a file of that name as configuration.
func IsConfigFile(name string) bool {
	_, _, _, is := splitConfigName(name)
	return is
}

// splitConfigName returns "main", ".tf" and ".json" for main.tf.json.
func splitConfigName(name string) (stem, extension, json string, is bool) {
	native := strings.TrimSuffix(name, ".json")
	extension = filepath.Ext(native)
	return strings.TrimSuffix(native, extension), extension, name[len(native):], (extension == ".tf" || extension == ".tofu") && name[0] != '.'
}

// loadModule reuses what earlier has parsed, where a file is unchanged.
func loadModule(files *Files, dir string, earlier []*source) (*module, error) {
	names, err := files.Names(dir)
	if err != nil {
		return nil, fault.New(fault.Usage, "%w", err)
	}
	m := &module{dir: dir, variables: map[string]*variable{}, locals: map[string]*source{}}
	var overrides []*source
	for _, name := range names {
		stem, extension, json, is := splitConfigName(name)
		if !is || extension == ".tf" && slices.Contains(names, stem+".tofu"+json) {
			continue
		}
		s := &source{path: filepath.Join(dir, name), json: json != ""}
		s.override = stem == "override" || strings.HasSuffix(stem, "_override")
		if s, err = s.load(files, earlier); err != nil {
			return nil, err
		}
		if s.override {
			overrides = append(overrides, s)
		} else {
			m.sources = append(m.sources, s)
		}
	}
	m.sources = append(m.sources, overrides...)
	for _, s := range m.sources {
		if err := m.addDeclarations(s); err != nil {
			return nil, err
		}
	}
	return m, nil
}

func (m *module) addDeclarations(s *source) error {
	at := func(d declared) hcl.Range { return hcl.Range{Filename: s.display, Start: hcl.Pos{Line: d.line}} }
	for _, d := range s.variables {
		if m.variables[d.name] == nil {
			m.variables[d.name] = &variable{name: d.name}
		} else if !s.override {
			return hclargs.ErrorAt(at(d), "the variable %q is declared twice", d.name)
		}
		m.variables[d.name].sources = append(m.variables[d.name].sources, s)
	}
	for _, d := range s.locals {
		if m.locals[d.name] != nil && !s.override {
			return hclargs.ErrorAt(at(d), "local.%s is declared twice", d.name)
		}
		m.locals[d.name] = s
	}
	return nil
}

// local returns nil for a name that is not declared.
func (m *module) local(name string) (expr hcl.Expression) {
	if s := m.locals[name]; s != nil {
		for _, block := range s.blocks("locals") {
			if found := argumentsOf(block)[name]; found != nil {
				expr = found
			}
		}
	}
	return expr
}

// sourceAt returns the file that a range lies in, or nil for TF_ENCRYPTION.
func (m *module) sourceAt(at hcl.Range) *source {
	for _, s := range m.sources {
		if s.display == at.Filename && (!s.generated || s.hasLine(at.Start.Line)) {
			return s
		}
	}
	return nil
}

// shares reports whether other stacks may use the file.
func (s *Stack) shares(file *source) bool {
	info, err := os.Lstat(file.path)
	return err == nil && (info.Mode()&os.ModeSymlink != 0 || s.inputs.IsShared != nil && s.inputs.IsShared(file.path))
}
