package stack

import (
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// WrapperFile is one of a wrapper's own HCL files, being edited with the same care for its layout as a stack's.
// The first error sticks, and later edits do nothing.
type WrapperFile struct{ d *document }

// NewWrapperFile parses text.
func NewWrapperFile(path string, text []byte) (WrapperFile, error) {
	d := newDocument(path, text)
	return WrapperFile{d}, d.err
}

// Body is the syntax of the text as it is now.
func (f WrapperFile) Body() *hclsyntax.Body { return f.d.body }

// Text returns the bytes that the ranges in Body refer to.
func (f WrapperFile) Text() []byte { return f.d.text }

// Block returns the first top-level block with that type and those labels, or nil.
func (f WrapperFile) Block(typeAndLabels ...string) *hclsyntax.Block {
	return f.d.find(route{typeAndLabels})
}

// Splice replaces a range of bytes. The text's lines end in "\n", whatever the file's do.
func (f WrapperFile) Splice(start, end int, text string) { f.d.splice(start, end, text) }

// SetAttribute changes or adds an argument of the top-level block of that type.
func (f WrapperFile) SetAttribute(blockType, name, expression string) {
	f.d.setAttribute(route{{blockType}}, name, expression)
}

// RemoveAttribute removes an argument of the top-level block of that type.
func (f WrapperFile) RemoveAttribute(blockType, name string) {
	f.d.removeAttribute(route{{blockType}}, name)
}

// Append puts a block at the end.
func (f WrapperFile) Append(text string) { f.d.addToFile(text) }

// Result is the edited file.
func (f WrapperFile) Result() ([]byte, error) { return f.d.result() }
