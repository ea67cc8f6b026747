package stack

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
)

// Generated is what a wrapper would put in a stack's directory, and on tofu's
// command line, before it ran tofu. It holds secrets, and stays in memory. A
// stack that has it is never edited.
type Generated struct {
	// Files are laid over the directory, by name.
	Files map[string]GeneratedFile
	// ModuleDir is where local module calls start, if not in the stack.
	ModuleDir string
	// Incomplete is set if some of the stack's files are not at hand.
	Incomplete bool
	// Backend, if set, completes or replaces the backend block.
	Backend *Backend
	// Defaults yield to the process's environment, and Environment outranks it. Both hold NAME=VALUE.
	Defaults, Environment []string
	Variables             []VariableInput
	// SetIn has the path of the file that gives each variable in Defaults its value.
	SetIn map[string]string
	// Logins are further arguments for the backend and key providers of a type that do not set them.
	Logins map[string]hclargs.Values
	// Secrets are the arguments to hide in advice.
	Secrets []string
	// AdviseEncryption returns the fault.ManualEdit that says where to put the
	// text of a file, in place of what the files at origins produce now.
	AdviseEncryption func(text string, origins []string) error
	// AdviseBackend returns the fault.ManualEdit that says how to name another backend.
	AdviseBackend func(backendType string, values hclargs.Values) error
}

// GeneratedFile is a file's content, and the path of the file that it comes from.
type GeneratedFile struct {
	Content []byte
	Origin  string
}

// Wrapped reports whether a wrapper generates the stack.
func (s *Stack) Wrapped() bool { return s.inputs.Generated != nil }

func (g *Generated) over(files *Files, dir string) *Files {
	if g == nil {
		return files
	}
	files = files.Draft()
	for name, file := range g.Files {
		files.Set(filepath.Join(dir, name), file.Content)
	}
	return files
}

func (g *Generated) getenv(name string) string {
	if g != nil {
		for _, pair := range slices.Backward(g.Environment) {
			if value, ok := strings.CutPrefix(pair, name+"="); ok {
				return value
			}
		}
	}
	return os.Getenv(name)
}

func (g *Generated) complete(config *encryption.Config) {
	if g == nil {
		return
	}
	for address, block := range config.Blocks {
		if login := g.Logins[block.Type]; login != nil && !block.IsMethod() {
			completed := *block
			completed.Args = maps.Clone(block.Args)
			for name, value := range login {
				completed.Args[name] = cmp.Or[hcl.Expression](block.Args[name], &hclsyntax.LiteralValueExpr{Val: value, SrcRange: block.Range})
			}
			config.Blocks[address] = &completed
		}
	}
}

// origin is the file that a person would edit to change the one at path.
func (s *Stack) origin(path string) string {
	if g := s.inputs.Generated; g != nil && filepath.Dir(path) == s.dir {
		return cmp.Or(g.Files[filepath.Base(path)].Origin, path)
	}
	return path
}

func (s *Stack) generatedBackend() (b Backend, err error) {
	g, b := s.inputs.Generated, Backend{Type: backends.LocalType}
	if s.backend != nil {
		if b, err = s.evaluateBackend(s.backend); err != nil {
			return b, err
		}
	}
	if g.Backend != nil {
		if b.Type != g.Backend.Type {
			b.Args = nil
		}
		b = Backend{Type: g.Backend.Type, Args: b.Args.With(g.Backend.Args), Position: g.Backend.Position}
	}
	if b.Type == backends.LocalType {
		if path := b.Args["path"]; path.IsNull() || path.Type() != cty.String || path.IsMarked() || !filepath.IsAbs(path.AsString()) {
			return b, fault.New(fault.Unsupported, "the unit's state is local with no absolute path, so it lies in Terragrunt's cache").
				WithHint("Give remote_state an absolute path, or name the state file itself as the target.")
		}
	}
	b.Args = g.Logins[b.Type].With(b.Args)
	b.Literal = b.Args
	return b, nil
}

// HasEncryption reports whether the text of a file has an encryption block.
func HasEncryption(content []byte) bool {
	d := newDocument("", content)
	return d.err == nil && d.find(encryptionRoute) != nil
}

func (s *Stack) setInEnvironment(targets []DesiredTarget) bool {
	return slices.ContainsFunc(s.layers, func(l layer) bool {
		return l.source == nil && slices.ContainsFunc(targets, func(t DesiredTarget) bool { return l.config.Targets[t.Name] != nil })
	})
}

// wholeEncryption spells a file with the encryption block as the desired configuration would leave it.
func (s *Stack) wholeEncryption(desired DesiredEncryption, secrets []string) string {
	whole := DesiredEncryption{Targets: slices.Clone(desired.Targets)}
	for name, target := range s.Encryption.Targets {
		if !slices.ContainsFunc(desired.Targets, func(t DesiredTarget) bool { return t.Name == name }) && target.Method != "" {
			whole.Targets = append(whole.Targets, DesiredTarget{name, target.Methods(), target.Enforced})
		}
	}
	slices.SortFunc(whole.Targets, func(a, b DesiredTarget) int { return a.Name.Compare(b.Name) })
	var methods []string
	for _, target := range whole.Targets {
		methods = append(methods, target.Methods...)
	}
	kept, variables := encryption.MethodSpec{}, desired.variables()
	for _, address := range slices.Sorted(maps.Keys(s.Encryption.Reachable(methods...))) {
		block := s.Encryption.Blocks[address]
		variables = append(variables, s.uses(slices.Collect(maps.Values(block.Args))...).variables...)
		if source := s.sourceAt(block.Range); source != nil {
			kept.Blocks = append(kept.Blocks, encryption.BlockText{Address: address, Text: maskedBlock(source, block, secrets)})
		}
	}
	whole.Add = []encryption.MethodSpec{kept}
	for _, spec := range desired.Add {
		declared := func(p encryption.BlockText) bool { return s.Encryption.Blocks[p.Address] != nil }
		if spec.Blocks = slices.DeleteFunc(slices.Clone(spec.Blocks), declared); len(spec.Blocks) > 0 {
			whole.Add = append(whole.Add, spec)
		}
	}
	text := "terraform {\n" + indented("encryption {\n"+whole.Text(encryption.NewConfig())+"\n}\n", "  ") + "}\n"
	slices.Sort(variables)
	for _, name := range slices.Compact(variables) {
		if s.declaresBesideEncryption(name, desired) {
			text += "\n" + variableText(name)
		}
	}
	return text
}

// declaresBesideEncryption reports whether the variable belongs in the file with the encryption block.
func (s *Stack) declaresBesideEncryption(name string, desired DesiredEncryption) bool {
	declared := s.variables[name]
	if declared == nil {
		return slices.Contains(desired.variables(), name)
	}
	return slices.ContainsFunc(s.layers, func(l layer) bool { return slices.Contains(declared.sources, l.source) })
}

func maskedBlock(source *source, block *encryption.Block, secrets []string) string {
	if !source.json {
		d := newDocument(source.path, source.text)
		if found := d.find(encryptionRoute.to(block.Root, block.Type, block.Name)); found != nil {
			return masked([]byte(d.source(found.Range())+"\n"), secrets)
		}
	}
	return "# " + block.Address() + " as it is now\n"
}
