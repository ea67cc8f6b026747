package stack

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/disk"
)

// editor holds the documents of one edit to a stack.
type editor struct {
	stack     *Stack
	documents []*document
}

func (e *editor) open(s *source) *document {
	if i := slices.IndexFunc(e.documents, func(d *document) bool { return d.path == s.path }); i >= 0 {
		return e.documents[i]
	}
	e.documents = append(e.documents, newDocument(s.path, e.stack.editableText(s)))
	return e.documents[len(e.documents)-1]
}

// create starts a file under a name that is free, in the stack's own extension.
func (e *editor) create(stem string) *document {
	if e.stack.Wrapped() {
		// The name is one that the modules which get this file are unlikely to have.
		return e.open(&source{path: filepath.Join(e.stack.dir, "tofuseal_"+stem+".tf")})
	}
	extension := ".tofu"
	if slices.ContainsFunc(e.stack.sources, func(s *source) bool { return !strings.Contains(filepath.Base(s.path), ".tofu") }) {
		extension = ".tf"
	}
	for slices.ContainsFunc([]string{".tf", ".tofu"}, func(taken string) bool { return e.exists(stem + taken) }) {
		stem = "tofuseal_" + stem
	}
	d := e.open(&source{path: filepath.Join(e.stack.dir, stem+extension)})
	d.newline = newlineOf(e.stack.sources[0].text)
	return d
}

func (e *editor) exists(name string) bool {
	path := filepath.Join(e.stack.dir, name)
	return disk.Exists(path) || slices.ContainsFunc(e.stack.sources, func(s *source) bool { return s.path == path })
}

// save puts the documents in draft, and returns the stack as they make it.
func (e *editor) save(draft *Files) (*Stack, error) {
	if e.stack.Wrapped() {
		return e.saveWrapped(draft)
	}
	for _, d := range e.documents {
		text, err := d.result()
		if err != nil {
			return nil, err
		}
		if before, _ := draft.Read(d.path); string(before) != string(text) {
			draft.Set(d.path, append([]byte{}, text...))
		}
	}
	return e.stack.Reload(draft)
}
