package terragrunt

import (
	"bytes"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/stack"
)

// template is the text that terragrunt makes a file from. So that it can be edited as that
// file would be, a name stands in for each of Terragrunt's expressions.
type template struct {
	// path and line are where the text starts.
	path string
	line int
	// text is nil if the file is made in another way.
	text        []byte
	expressions []string

	// start and end are its bytes in the file, and indent is what its lines have in common.
	start, end int
	indent     string
	// whole is set if it is all of a file, and plain if Terragrunt takes that as it is.
	whole, plain bool
}

var (
	standIn   = regexp.MustCompile(`tofuseal_expression_(\d+)_`)
	escaper   = strings.NewReplacer("${", "$${", "%{", "%%{")
	unescaper = strings.NewReplacer("$${", "${", "%%{", "%{")
)

func escape(text string) string { return escaper.Replace(text) }

// standInFor returns the name that takes an expression's place.
func (t *template) standInFor(expression string) string {
	t.expressions = append(t.expressions, expression)
	return fmt.Sprintf("tofuseal_expression_%d_", len(t.expressions)-1)
}

// parse takes the text in Terragrunt's template syntax.
func (t *template) parse(source []byte) {
	tokens, diagnostics := hclsyntax.LexTemplate(source, "", hcl.InitialPos)
	if diagnostics.HasErrors() {
		return
	}
	var text strings.Builder
	depth, done, start := 0, 0, 0
	for _, token := range tokens {
		switch token.Type {
		case hclsyntax.TokenTemplateInterp, hclsyntax.TokenTemplateControl:
			if depth++; depth == 1 {
				start = token.Range.Start.Byte
			}
		case hclsyntax.TokenTemplateSeqEnd:
			if depth--; depth == 0 {
				text.WriteString(unescaper.Replace(string(source[done:start])))
				done = token.Range.End.Byte
				text.WriteString(t.standInFor(string(source[start:done])))
			}
		}
	}
	t.text = []byte(text.String() + unescaper.Replace(string(source[done:])))
}

var keyLocal = regexp.MustCompile(`\$\$\{local\.([\w-]+)[^}]*\}`)

// source spells edited text in Terragrunt's syntax. isLocal tells which new references are to Terragrunt's locals.
func (t *template) source(edited []byte, isLocal func(name string) bool) string {
	text := string(edited)
	if !t.plain {
		text = keyLocal.ReplaceAllStringFunc(escape(text), func(reference string) string {
			if !bytes.Contains(t.text, []byte(reference[1:])) && isLocal(keyLocal.FindStringSubmatch(reference)[1]) {
				return reference[1:]
			}
			return reference
		})
	}
	var indented strings.Builder
	for line := range strings.Lines(text) {
		if strings.TrimSpace(line) != "" {
			indented.WriteString(t.indent)
		}
		indented.WriteString(line)
	}
	return standIn.ReplaceAllStringFunc(indented.String(), func(name string) string {
		if i, _ := strconv.Atoi(standIn.FindStringSubmatch(name)[1]); i < len(t.expressions) {
			return t.expressions[i]
		}
		return name
	})
}

// dedent takes the indent that all lines have.
func (t *template) dedent() {
	var lines []string
	first := true
	for line := range strings.Lines(string(t.text)) {
		lines = append(lines, line)
		if indent := line[:len(line)-len(strings.TrimLeft(line, " \t"))]; strings.TrimSpace(line) != "" && (first || len(indent) < len(t.indent)) {
			t.indent, first = indent, false
		}
	}
	for i, line := range lines {
		lines[i] = strings.TrimPrefix(line, t.indent)
	}
	if t.text != nil {
		t.text = []byte(strings.Join(lines, ""))
	}
}

// generateTemplate finds the contents of a generate block: a heredoc, or a file that it reads.
func (u *unit) generateTemplate(files *stack.Files, r *rendered, label string) template {
	p := u.find(files, r.Generate[label].Metadata.File, "generate", label)
	t, contents := template{path: p.path}, p.attribute("contents")
	if contents == nil {
		return t
	}
	at := contents.Range()
	t.line = at.Start.Line
	if source := at.SliceBytes(p.file.Text()); bytes.HasPrefix(source, []byte("<<")) {
		t.line++
		t.start, t.end = heredocBytes(at, p.file.Text())
		t.parse(bytes.ReplaceAll(p.file.Text()[t.start:t.end], []byte("\r\n"), []byte("\n")))
		t.dedent()
		return t
	}
	call, isCall := contents.(*hclsyntax.FunctionCallExpr)
	if !isCall || call.Name != "file" && call.Name != "templatefile" || len(call.Args) == 0 {
		return t
	}
	// The path is computed as a rule, but its end is enough: rendering again shows whether the edit arrived.
	ending := pathEnding.FindStringSubmatch(p.source(call.Args[0]))
	for dir := filepath.Dir(p.path); ending != nil && disk.Within(u.root, dir); dir = filepath.Dir(dir) {
		path := disk.Real(filepath.Join(dir, ending[1]))
		if content, err := files.Read(path); err == nil {
			t = template{path: path, text: content, whole: true, plain: call.Name == "file"}
			if !t.plain {
				t.parse(content)
			}
			break
		}
	}
	return t
}

// heredocBytes returns where the lines between a heredoc's markers start and end.
func heredocBytes(at hcl.Range, content []byte) (start, end int) {
	source := bytes.TrimRight(at.SliceBytes(content), "\r\n")
	return at.Start.Byte + bytes.IndexByte(source, '\n') + 1, at.Start.Byte + bytes.LastIndexByte(source, '\n') + 1
}

var pathEnding = regexp.MustCompile(`([\w./-]+)"\)*$`)

// attributeFile stands for the part of the generated backend file that the encryption attribute of remote_state makes.
const attributeFile = "tofuseal_encryption.tf"

func keyProvider(block *remoteState) string {
	return hclargs.Values{"type": block.Encryption["key_provider"].Value}.Text("type")
}

// attributeText spells the encryption block that the attribute stands for.
func attributeText(block *remoteState, spell func(name string, value cty.Value) string) []byte {
	arguments := ""
	for _, name := range slices.Sorted(maps.Keys(block.Encryption)) {
		// terragrunt leaves out what is empty.
		if value := block.Encryption[name].Value; name != "key_provider" && !value.IsNull() && !value.RawEquals(cty.StringVal("")) {
			arguments += name + " = " + spell(name, value) + "\n"
		}
	}
	method := encryption.MethodOn("key_provider." + keyProvider(block) + ".default")
	return hclwrite.Format(fmt.Appendf(nil,
		"terraform {\nencryption {\nkey_provider %q \"default\" {\n%s}\n\n%s\nstate {\nmethod = %[4]s\n}\n\nplan {\nmethod = %[4]s\n}\n}\n}\n",
		keyProvider(block), arguments, method.Text, method.Address))
}

// attributeTemplate is that block with the attribute's own expressions, so that no secret is copied.
func attributeTemplate(p place, block *remoteState) template {
	t, attribute := template{path: p.path}, p.attribute("encryption")
	if attribute == nil {
		return t
	}
	t.line = attribute.Range().Start.Line
	byName, _ := items(attribute)
	t.text = attributeText(block, func(name string, value cty.Value) string {
		item, spelled := byName[name]
		switch {
		case !spelled:
			return t.standInFor("${jsonencode((" + p.source(attribute) + ")." + name + ")}")
		case isConstant(item.ValueExpr):
			return spell(value)
		}
		return t.standInFor("${jsonencode(" + p.source(item.ValueExpr) + ")}")
	})
	return t
}

func isConstant(expr hcl.Expression) bool {
	_, diagnostics := expr.Value(nil)
	return !diagnostics.HasErrors()
}
