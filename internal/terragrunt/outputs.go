package terragrunt

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
)

// needsOutputs stands, in a mirror, for an expression that uses a dependency.
const needsOutputs = "tofuseal-needs-outputs"

// mayMatter finds the text of a generate block that may say where the state is, or who can read it.
var mayMatter = regexp.MustCompile(`backend|cloud\s*\{|encryption|terraform_remote_state|variable\s|locals\s|module\s|\.tfvars`)

// withoutOutputs changes a Terragrunt file so that rendering it runs no tofu in other units.
func withoutOutputs(content []byte) []byte {
	if !bytes.Contains(content, []byte("dependency")) {
		return content
	}
	file, diagnostics := hclsyntax.ParseConfig(content, "", hcl.InitialPos)
	if diagnostics.HasErrors() {
		return content
	}
	r := &rewriter{content: content}
	r.body(file.Body.(*hclsyntax.Body))
	return applyChanges(content, r.changes)
}

// change replaces a range of bytes.
type change struct {
	start, end int
	text       string
}

func replacing(at hcl.Range, text string) change { return change{at.Start.Byte, at.End.Byte, text} }

// lastFirst orders changes so that none moves the range of a later one.
func lastFirst(changes []change) []change {
	return slices.SortedStableFunc(slices.Values(changes), func(a, b change) int { return b.start - a.start })
}

func applyChanges(content []byte, changes []change) []byte {
	for _, c := range lastFirst(changes) {
		content = slices.Concat(content[:c.start], []byte(c.text), content[c.end:])
	}
	return content
}

type rewriter struct {
	content []byte
	changes []change
}

func (r *rewriter) replace(at hcl.Range, text string) {
	r.changes = append(r.changes, replacing(at, text))
}

func (r *rewriter) body(body *hclsyntax.Body) {
	for name, attribute := range body.Attributes {
		if name == "inputs" {
			r.inputs(attribute.Expr)
		} else if usesDependency(attribute.Expr) {
			r.replace(attribute.Expr.Range(), strconv.Quote(needsOutputs))
		}
	}
	for _, block := range body.Blocks {
		switch contents := block.Body.Attributes["contents"]; {
		case block.Type == "dependency":
			r.skipOutputs(block)
		case strings.HasSuffix(block.Type, "_hook"):
			r.replace(block.Range(), "")
		case block.Type == "generate" && contents != nil && isTemplate(contents.Expr) && usesDependency(contents.Expr) &&
			!mayMatter.Match(block.Range().SliceBytes(r.content)):
			r.replace(contents.Expr.Range(), `""`)
		default:
			r.body(block.Body)
		}
	}
}

func isTemplate(expr hclsyntax.Expression) bool {
	_, is := expr.(*hclsyntax.TemplateExpr)
	return is
}

func (r *rewriter) skipOutputs(block *hclsyntax.Block) {
	if set := block.Body.Attributes["skip_outputs"]; set != nil {
		r.replace(set.Expr.Range(), "true")
		return
	}
	r.replace(block.OpenBraceRange, "{\nskip_outputs = true\n")
	r.replace(block.CloseBraceRange, "\n}")
}

// inputs marks each input that uses a dependency, or all of them where their names cannot be told.
func (r *rewriter) inputs(expr hclsyntax.Expression) {
	if !usesDependency(expr) {
		return
	}
	switch expr := expr.(type) {
	case *hclsyntax.ObjectConsExpr:
		for _, item := range expr.Items {
			for _, part := range []hclsyntax.Expression{item.KeyExpr, item.ValueExpr} {
				if usesDependency(part) {
					r.replace(part.Range(), strconv.Quote(needsOutputs))
				}
			}
		}
		return
	case *hclsyntax.FunctionCallExpr:
		if expr.Name == "merge" && !expr.ExpandFinal {
			for _, argument := range expr.Args {
				r.inputs(argument)
			}
			return
		}
	}
	r.replace(expr.Range(), "{ "+needsOutputs+" = true }")
}

// usesDependency also finds the dependencies of an included or read file.
func usesDependency(expr hcl.Expression) bool {
	return slices.ContainsFunc(expr.Variables(), func(traversal hcl.Traversal) bool {
		return traversal.RootName() == "dependency" || slices.ContainsFunc(traversal[1:], func(step hcl.Traverser) bool {
			name, _ := hclargs.StepName(step)
			return name == "dependency"
		})
	})
}

// needsOutputs reports whether anything but the value of an input has to wait for a dependency.
func (r *rendered) needsOutputs() bool {
	rest := *r
	rest.Inputs = nil
	encoded, err := json.Marshal(rest)
	_, unnamed := r.Inputs[needsOutputs]
	return err != nil || unnamed || bytes.Contains(encoded, []byte(needsOutputs))
}

// fetchInput has terragrunt get the outputs that an input is made of.
func (u *unit) fetchInput(name string) (string, error) {
	r, err := u.renderWhole(nil)
	if err != nil {
		return "", err
	}
	text := inputText(r.Inputs[name].Value)
	if r.hasMock(text, shortestPassphrase) || r.mocked && (text == "" || r.hasMock(text, 1)) {
		return "", mockError("input " + strconv.Quote(name))
	}
	return text, nil
}

const shortestPassphrase = 16

// hasMock finds a stand-in of at least that length. terragrunt renders with
// those, and succeeds, where it cannot get a dependency's outputs.
func (r *rendered) hasMock(text string, shortest int) bool {
	for _, dependency := range r.Dependency {
		for _, raw := range dependency.Value.MockOutputs {
			var mock string
			if json.Unmarshal(raw, &mock) == nil && len(mock) >= shortest && strings.Contains(text, mock) {
				return true
			}
		}
	}
	return false
}

func (r *rendered) backendHasMock() bool {
	var texts []string
	if block := r.RemoteState.Value; block != nil {
		for _, value := range block.Config {
			texts = append(texts, spell(value.Value))
		}
	}
	for _, block := range r.Generate {
		if backendMark.MatchString(block.Value.Contents) {
			texts = append(texts, block.Value.Contents)
		}
	}
	return r.mocked && r.hasMock(strings.Join(texts, "\n"), 1)
}

func mockError(what string) error {
	return fault.New(fault.Config, "the unit's %s comes from mock_outputs or is empty, because terragrunt could not read a dependency", what).
		WithHint(runItHint)
}
