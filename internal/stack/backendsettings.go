package stack

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/hclargs"
)

// backendSettings are where a backend's arguments are written.
type backendSettings struct {
	// backend is what they come to.
	backend Backend
	block   hclargs.Expressions
	// files are the backend config files, weakest first.
	files []settingsFile
	// pairs are the arguments that a NAME=VALUE flag sets.
	pairs []string
}

type settingsFile struct {
	path string
	args hclargs.Expressions
}

func (s *Stack) settings(files *Files) (found backendSettings, err error) {
	if s.backend == nil {
		return backendSettings{backend: Backend{Type: backends.LocalType}}, nil
	}
	if found.backend, err = s.evaluateBackend(s.backend); err != nil {
		return found, err
	}
	found.block, _ = hclargs.FromBody(s.backend.Body) // It has just been evaluated.
	items := s.initFlags()
	given, err := s.backendConfig(files, s.inputs.BackendConfig)
	if err != nil {
		return found, err
	}
	if !s.isForOthers(found.backend, given) {
		items = slices.Concat(items, s.inputs.BackendConfig)
	}
	overrides, err := s.backendConfig(files, items)
	if err != nil {
		return found, err
	}
	found.backend.Args = found.backend.Args.With(overrides)
	for _, item := range items {
		if name, _, isPair := strings.Cut(item, "="); isPair {
			found.pairs = append(found.pairs, strings.TrimSpace(name))
		} else if item != "" {
			path := disk.Real(givenPath(s.dir, item))
			args, _ := readArguments(files, path) // It has just been read.
			found.files = append(found.files, settingsFile{path, args})
		}
	}
	return found, nil
}

// fileWith returns the strongest file that sets an argument, or "".
func (found backendSettings) fileWith(name string) string {
	for _, file := range slices.Backward(found.files) {
		if file.args[name] != nil {
			return file.path
		}
	}
	return ""
}

// WrittenBackend is like Backend, but leaves out what "tofu init" saved in this one checkout.
func (s *Stack) WrittenBackend(files *Files) (Backend, error) {
	if s.Wrapped() {
		return s.Backend(files)
	}
	found, err := s.settings(files)
	return found.backend, err
}

// BackendFiles returns the real paths of the files that the backend's settings come from.
func (s *Stack) BackendFiles(files *Files) (paths []string) {
	if g := s.inputs.Generated; g != nil && g.BackendFile != "" {
		return []string{g.BackendFile}
	}
	if s.backend == nil {
		return paths
	}
	found, _ := s.settings(files)
	for _, file := range found.files {
		paths = append(paths, file.path)
	}
	uses := s.uses(slices.Collect(maps.Values(found.block))...)
	sources := []*source{s.sourceAt(s.backend.DefRange)}
	for _, name := range uses.locals {
		sources = append(sources, s.locals[name])
	}
	for _, name := range uses.variables {
		if file := s.values[name].file; file != "" {
			paths = append(paths, disk.Real(file))
		} else if declared := s.variables[name]; declared != nil {
			sources = append(sources, declared.sources...)
		}
	}
	for _, source := range sources {
		paths = append(paths, disk.Real(s.origin(source.path)))
	}
	return paths
}

// ChangedArgs returns the names of the arguments that differ by more than their spelling, in order.
func ChangedArgs(from, to hclargs.Values) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(from.With(to))), func(name string) bool {
		return from[name].IsNull() == to[name].IsNull() && sameSetting(from[name], to[name])
	})
}

var workspaceUse = regexp.MustCompile(`\b(terraform|tofu)\.workspace\b`)

// MayUseWorkspace reports whether the stack's files mention terraform.workspace, or call a module, which may.
func (s *Stack) MayUseWorkspace() bool {
	return slices.ContainsFunc(s.sources, func(file *source) bool { return workspaceUse.Match(file.text) || len(file.blocks("module")) > 0 })
}

// servesOnlyBackend reports whether nothing but the backend block refers to var.NAME or local.NAME, directly
// or through locals. It errs towards no, since a value that resources use too must keep its meaning.
func (s *Stack) servesOnlyBackend(root, name string) bool {
	reference := regexp.MustCompile(`\b` + root + `(\.|\[\\?")` + regexp.QuoteMeta(name) + `([^\w-]|$)`)
	count := func(at hcl.Range) int { return len(reference.FindAll(at.SliceBytes(s.sourceAt(at).text), -1)) }
	mentions := 0
	for _, file := range s.sources {
		mentions += len(reference.FindAll(file.text, -1))
	}
	block, _ := hclargs.FromBody(s.backend.Body)
	exprs := slices.Collect(maps.Values(block))
	for _, local := range s.uses(exprs...).locals {
		if count(s.local(local).Range()) > 0 && (root != "local" || local != name) && s.servesOnlyBackend("local", local) {
			exprs = append(exprs, s.local(local))
		}
	}
	for _, expr := range exprs {
		if s.sourceAt(expr.Range()) != nil {
			mentions -= count(expr.Range())
		}
	}
	return mentions == 0
}
