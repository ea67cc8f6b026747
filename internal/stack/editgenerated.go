package stack

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
)

// generatedFile is empty for a path that no wrapper generates.
func (s *Stack) generatedFile(path string) GeneratedFile {
	if g := s.inputs.Generated; g != nil && filepath.Dir(path) == s.dir {
		return g.Files[filepath.Base(path)]
	}
	return GeneratedFile{}
}

// editableText returns a generated file's template, if an edit would find its way in it as in the file.
func (s *Stack) editableText(file *source) []byte {
	if template := s.generatedFile(file.path).Template; template != nil && outline(template) == outline(file.text) {
		return template
	}
	return file.text
}

// outline lists a file's blocks and the names of their arguments.
func outline(content []byte) string {
	d := newDocument("", content)
	if d.err != nil {
		return ""
	}
	var describe func(*hclsyntax.Body) string
	describe = func(body *hclsyntax.Body) string {
		text := fmt.Sprint(slices.Sorted(maps.Keys(body.Attributes)))
		for _, block := range body.Blocks {
			text += fmt.Sprintf("%s %q {%s}", block.Type, block.Labels, describe(block.Body))
		}
		return text
	}
	return describe(d.body)
}

// saveWrapped puts each document where a person would make the edit.
func (e *editor) saveWrapped(draft *Files) (*Stack, error) {
	s, trial, templates := e.stack, draft.Draft(), map[string][]byte{}
	encrypts := s.unfinished()
	for _, d := range e.documents {
		encrypts = encrypts || HasEncryption(d.text)
		text, err := d.result()
		if err != nil {
			return nil, err
		}
		switch file := s.generatedFile(d.path); {
		case file.Copied:
			trial.Set(file.Origin, text)
		case file.Remote:
			return nil, fault.New(fault.ManualEdit, "it is in %s of the remote source that %s names", filepath.Base(d.path), disk.Display(file.Origin))
		case file.Origin == "" && disk.Exists(d.path):
			trial.Set(d.path, text)
		case file.Origin == "" || file.Template != nil && outline(file.Template) == outline(file.Content):
			templates[filepath.Base(d.path)] = text
		default:
			return nil, fault.New(fault.ManualEdit, "%s computes the text that it generates", disk.Display(file.Origin))
		}
	}
	if len(e.documents) == 0 && !encrypts {
		return s, nil
	}
	if err := s.inputs.Generated.Wrapper.Store(trial, templates, encrypts); err != nil {
		return nil, err
	}
	draft.Take(trial)
	return s.Reload(draft)
}

func (s *Stack) unfinished() bool {
	return s.Wrapped() && s.inputs.Generated.Unfinished && len(s.EncryptionFiles()) > 0
}

// wrapperObstacle keeps a setting that its owner chose, where only "enforced" would be gained by replacing it.
func (s *Stack) wrapperObstacle(targets []DesiredTarget) string {
	changesKeys := slices.ContainsFunc(targets, func(t DesiredTarget) bool {
		now := s.Encryption.Targets[t.Name]
		return now == nil || !slices.Equal(now.Methods(), t.Methods)
	})
	if s.Wrapped() && s.inputs.Generated.FixedEncryption && !changesKeys {
		return "the encryption attribute of remote_state has no such setting"
	}
	return ""
}

func (s *Stack) wrapperHint() string {
	place := "a generate block"
	if files := s.EncryptionFiles(); len(files) > 0 {
		place = disk.Display(files[0])
	}
	return "That belongs in " + place + ". For units that depend on this one, remote_state needs disable_dependency_optimization = true."
}

// BackendMove is the backend that a generated stack is to have.
type BackendMove struct {
	Dir, Type string
	// Changes has the arguments to set, and a null for each one to remove.
	Changes hclargs.Values
	// Free is set, and nothing but Dir, for a stack with no state, which may go wherever the others take it.
	Free bool
}

// GeneratesBackend reports whether a wrapper's files say where the states are.
func (s *Stack) GeneratesBackend() bool {
	g := s.inputs.Generated
	return g != nil && (g.Backend != nil || len(g.BackendConfig) > 0 || s.backend == nil || s.sourceAt(s.backend.DefRange).generated)
}

// BackendMove describes the way from a stack's backend to another. It has no secrets.
func (s *Stack) BackendMove(from Backend, kind backends.Kind, values hclargs.Values) BackendMove {
	public, withheld := PublicArgs(kind, values)
	move := BackendMove{Dir: s.dir, Type: kind.Type, Changes: public}
	if kind.Type != from.Type {
		return move
	}
	move.Changes = hclargs.Values{}
	for _, name := range ChangedArgs(from.Args, values) {
		if !slices.Contains(withheld, name) {
			move.Changes[name] = public[name]
		}
	}
	return move
}

// EditBackends is EditBackend for stacks whose wrapper may give them all one backend setting, which is
// then edited once. It returns s as it is afterwards.
func (s *Stack) EditBackends(draft *Files, moves ...BackendMove) (*Stack, error) {
	if err := s.inputs.Generated.Wrapper.Repoint(draft, moves); err != nil {
		return nil, err
	}
	return s.Reload(draft)
}
