package stack

import (
	"bytes"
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
// command line, before it ran tofu. It holds secrets, and stays in memory.
type Generated struct {
	// Wrapper generates it again after an edit.
	Wrapper Wrapper
	// Files are laid over the directory, by name.
	Files map[string]GeneratedFile
	// ModuleDir is where local module calls start, if not in the stack.
	ModuleDir string
	// Incomplete is set if some of the stack's files are not at hand.
	Incomplete bool
	// Backend, if set, completes or replaces the backend block.
	Backend *Backend
	// BackendFile is the wrapper's file that says where the states are, if one does.
	BackendFile string
	// BackendConfig are the -backend-config values of "tofu init", which outrank Backend.
	BackendConfig []string
	// Defaults yield to the process's environment, and Environment outranks it. Both hold NAME=VALUE.
	Defaults, Environment []string
	// Deferred are the Defaults that are slow to get, by the variable's name.
	Deferred  map[string]func() (string, error)
	Variables []VariableInput
	// Logins are further arguments for the backend and key providers of a type that do not set them.
	Logins map[string]hclargs.Values
	// FixedEncryption is set if the encryption comes from a setting that has room for one key and nothing else.
	FixedEncryption bool
	// Unfinished is set if the wrapper's own files lack a setting that an encrypted state would need.
	Unfinished bool
}

// GeneratedFile is a file's content, and the path of the file that it comes from.
type GeneratedFile struct {
	// Content starts with empty lines, so that its line numbers are those of Origin.
	Content []byte
	Origin  string
	// Template is the text to edit: Content with a name in place of each of the wrapper's
	// expressions. It is nil if there is no such text.
	Template []byte
	// Copied is set if Origin is a configuration file that the wrapper copies as it is.
	Copied bool
	// Remote is set if the file was fetched from a source that Origin names.
	Remote bool
}

// Wrapper is the program that generates one stack. Its edits leave draft unchanged if they fail.
type Wrapper interface {
	// Generate returns what it would generate from files.
	Generate(files *Files) (*Generated, error)
	// Local returns one of the wrapper's own locals, in the file that takes the encryption block.
	Local(name string) (cty.Value, error)
	// Store puts edited templates, by file name, in the wrapper's own files. A name may be new.
	// With encrypts, it also adds whatever else an encrypted state needs there.
	Store(draft *Files, templates map[string][]byte, encrypts bool) error
	// Repoint makes the wrapper's files name the new backends of these stacks, and the present ones of all others.
	Repoint(draft *Files, moves []BackendMove) error
}

// Wrapped reports whether a wrapper generates the stack.
func (s *Stack) Wrapped() bool { return s.inputs.Generated != nil }

// from returns what the wrapper generates from files.
func (g *Generated) from(files *Files) (*Generated, error) {
	if g == nil || g.Wrapper == nil {
		return g, nil
	}
	return g.Wrapper.Generate(files)
}

func (g *Generated) over(files *Files, dir string) *Files {
	if g == nil {
		return files
	}
	files = files.Draft()
	files.origins = map[string]string{}
	for name, file := range g.Files {
		files.Set(filepath.Join(dir, name), file.Content)
		files.origins[filepath.Join(dir, name)] = file.Origin
		if file.Remote {
			files.origins[filepath.Join(dir, name)] = filepath.Join(dir, "(source)", name)
		}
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
	return cmp.Or(s.generatedFile(path).Origin, path)
}

func (s *Stack) generatedBackend(files *Files) (b Backend, err error) {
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
	flags, err := s.backendConfig(files, g.BackendConfig)
	if err != nil {
		return b, err
	}
	b.Args = b.Args.With(flags)
	if !s.inputs.amongMany {
		if flags, err = s.backendConfig(files, s.inputs.BackendConfig); err != nil {
			return b, err
		}
		b.Args = b.Args.With(flags)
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

// wrapperLocal returns the value of a local that a key on the command line uses. It is NilVal for any other local.
func (s *Stack) wrapperLocal(name string, at hcl.Range) (cty.Value, error) {
	g := s.inputs.Generated
	if g == nil || g.Wrapper == nil || s.sourceAt(at) != nil || at.Filename == EncryptionVariable {
		return cty.NilVal, nil
	}
	return g.Wrapper.Local(name)
}

// HasEncryption reports whether the text of a file has an encryption block.
func HasEncryption(content []byte) bool {
	if !bytes.Contains(content, []byte("encryption")) {
		return false
	}
	d := newDocument("", content)
	return d.err == nil && d.find(encryptionRoute) != nil
}
