package stack

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// document is a file being edited. New text comes from hclwrite and is spliced
// in, because writing a whole file back through hclwrite would reformat the
// parts that nobody touched. The first error sticks, and later edits do nothing.
type document struct {
	path    string
	text    []byte
	body    *hclsyntax.Body
	newline string
	// comments are the /* */ ones. A line end inside one ends no line.
	comments []hcl.Range
	// formatted files stay so: an edit may change how their arguments align.
	formatted bool
	err       error
}

// step picks a nested block by its type and labels.
type step []string

// route leads from a file to a block.
type route []step

func (r route) to(typeAndLabels ...string) route { return append(slices.Clip(r), typeAndLabels) }

func newDocument(path string, text []byte) *document {
	d := &document{path: path, newline: newlineOf(text), formatted: string(text) == formatText(string(text))}
	d.set(text)
	return d
}

// newlineOf returns what most lines end with.
func newlineOf(text []byte) string {
	if bytes.Count(text, []byte("\r\n"))*2 > bytes.Count(text, []byte("\n")) {
		return "\r\n"
	}
	return "\n"
}

func (d *document) set(text []byte) {
	parsed := parseText(string(text))
	if parsed.err != nil {
		d.err = fmt.Errorf("the edit would not parse: %s%w", d.path, parsed.err)
		return
	}
	d.text, d.body, d.comments = text, parsed.body, blockComments(text)
}

func (d *document) result() ([]byte, error) {
	if d.formatted {
		return []byte(formatText(string(d.text))), d.err
	}
	return d.text, d.err
}

// find returns the first block at the end of the route, or nil.
func (d *document) find(r route) *hclsyntax.Block { return findIn(d.body, r) }

func findIn(body *hclsyntax.Body, r route) *hclsyntax.Block {
	for _, block := range body.Blocks {
		if block.Type != r[0][0] || !slices.Equal(block.Labels, r[0][1:]) {
			continue
		}
		if len(r) == 1 {
			return block
		}
		if found := findIn(block.Body, r[1:]); found != nil {
			return found
		}
	}
	return nil
}

func (d *document) splice(start, end int, text string) {
	if d.err == nil {
		d.set(slices.Concat(d.text[:start], []byte(strings.ReplaceAll(text, "\n", d.newline)), d.text[end:]))
	}
}

// source returns a part of the file with plain line ends.
func (d *document) source(at hcl.Range) string {
	return strings.ReplaceAll(string(at.SliceBytes(d.text)), "\r\n", "\n")
}

// indented formats text and indents it, leaving the inside of heredocs alone.
func indented(text, indent string) string {
	formatted := formatText(text)
	var tokens hclsyntax.Tokens
	if strings.Contains(formatted, "<<") {
		tokens, _ = hclsyntax.LexConfig([]byte(formatted), "", hcl.InitialPos)
	}
	inHeredoc, start := map[int]bool{}, 0
	for _, token := range tokens {
		switch token.Type {
		case hclsyntax.TokenOHeredoc:
			start = token.Range.Start.Line
		case hclsyntax.TokenCHeredoc:
			for line := start + 1; line <= token.Range.Start.Line; line++ {
				inHeredoc[line] = true
			}
		}
	}
	lines := strings.SplitAfter(formatted, "\n")
	for i, line := range lines {
		if strings.TrimSpace(line) != "" && !inHeredoc[i+1] {
			lines[i] = indent + line
		}
	}
	return strings.Join(lines, "")
}

// open spreads a one-line block over several, and returns the indent inside it.
func (d *document) open(r route) (*hclsyntax.Block, string) {
	block := d.find(r)
	outer := d.indentAt(block.TypeRange.Start.Byte)
	inner := outer + "  "
	if d.lineStart(block.CloseBraceRange.Start.Byte) <= block.OpenBraceRange.Start.Byte {
		start, end := block.OpenBraceRange.End.Byte, block.CloseBraceRange.Start.Byte
		inside := "\n"
		if content := strings.TrimSpace(d.source(hcl.Range{Start: block.OpenBraceRange.End, End: block.CloseBraceRange.Start})); content != "" {
			inside += inner + content + "\n"
		}
		d.splice(start, end, inside+outer)
		return d.find(r), inner
	}
	if first, ok := firstItem(block.Body); ok {
		inner = d.indentAt(first)
	}
	return block, inner
}

func firstItem(body *hclsyntax.Body) (offset int, ok bool) {
	var offsets []int
	for _, attribute := range body.Attributes {
		offsets = append(offsets, attribute.SrcRange.Start.Byte)
	}
	for _, block := range body.Blocks {
		offsets = append(offsets, block.TypeRange.Start.Byte)
	}
	if len(offsets) == 0 {
		return 0, false
	}
	return slices.Min(offsets), true
}

// addBlock puts text inside the block at r: before its first block of one of
// those types, and else at its end.
func (d *document) addBlock(r route, text string, before ...string) {
	block, indent := d.open(r)
	for _, child := range block.Body.Blocks {
		if slices.Contains(before, child.Type) {
			at := d.commentsStart(child.TypeRange.Start.Byte)
			d.splice(at, at, indented(text, indent)+"\n")
			return
		}
	}
	at := d.lineStart(block.CloseBraceRange.Start.Byte)
	if _, hasItems := firstItem(block.Body); hasItems && d.line(at-1) != "" {
		text = "\n" + text
	}
	d.splice(at, at, indented(text, indent))
}

// commentsStart is where the comment lines directly above an item begin.
func (d *document) commentsStart(offset int) int {
	at := d.lineStart(offset)
	for at > 0 && (strings.HasPrefix(d.line(at-1), "#") || strings.HasPrefix(d.line(at-1), "//")) {
		at = d.lineStart(at - 1)
	}
	return at
}

// addToFile puts a block at the end of the file.
func (d *document) addToFile(text string) {
	if len(d.text) > 0 {
		text = "\n" + text
		if !bytes.HasSuffix(d.text, []byte("\n")) {
			text = "\n" + text
		}
	}
	d.splice(len(d.text), len(d.text), text)
}

// replaceBlock puts text in the place of the block at r.
func (d *document) replaceBlock(r route, text string) {
	at := d.find(r).Range()
	d.splice(at.Start.Byte, at.End.Byte, strings.TrimSpace(indented(text, d.indentAt(at.Start.Byte))))
}

// removeBlock takes the block's lines, and a blank one that would be left over.
func (d *document) removeBlock(r route) {
	block := d.find(r)
	if block == nil {
		return
	}
	start, end, whole := d.linesOf(block.Range())
	blankBefore, blankAfter := start > 0 && d.line(start-1) == "", end < len(d.text) && d.line(end) == ""
	switch {
	case !whole:
	case blankBefore && (blankAfter || end == len(d.text) || strings.HasPrefix(d.line(end), "}")):
		start = d.lineStart(start - 1)
	case blankAfter && (start == 0 || strings.HasSuffix(d.line(start-1), "{")):
		end = d.lineEnd(end)
	}
	d.splice(start, end, "")
}

// setAttribute changes an argument's expression, or adds it after the last argument.
func (d *document) setAttribute(r route, name, expression string) {
	if attribute := d.find(r).Body.Attributes[name]; attribute != nil {
		at := attribute.Expr.Range()
		d.splice(at.Start.Byte, at.End.Byte, expression)
		return
	}
	block, indent := d.open(r)
	at := d.lineEnd(block.OpenBraceRange.Start.Byte)
	for _, attribute := range block.Body.Attributes {
		at = max(at, d.lineEnd(attribute.SrcRange.End.Byte))
	}
	d.splice(at, at, indent+name+" = "+expression+"\n")
}

func (d *document) removeAttribute(r route, name string) {
	if d.find(r).Body.Attributes[name] == nil {
		return
	}
	block, _ := d.open(r)
	start, end, _ := d.linesOf(block.Body.Attributes[name].SrcRange)
	d.splice(start, end, "")
}
