package stack

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
)

// reservedNames are those that tofu allows for no variable.
var reservedNames = []string{"source", "version", "providers", "count", "for_each", "lifecycle", "depends_on", "locals", "provider", "_"}

// checkVariables refuses the variables that tofu would not take in an encryption block.
func (s *Stack) checkVariables(names []string) error {
	for _, name := range names {
		if declared := s.variables[name]; declared != nil {
			if err := declared.checkConst(); err != nil {
				return err
			}
		} else if slices.Contains(reservedNames, name) {
			return fault.New(fault.Usage, "tofu does not allow a variable named %q", name).WithHint("Choose another name.")
		}
	}
	return nil
}

// declareVariables keeps declarations out of a file that other stacks share,
// where one of those may declare the same name itself.
func (e *editor) declareVariables(names []string) {
	if len(names) == 0 {
		return
	}
	var d *document
	if layers := e.stack.layers; len(layers) > 0 && layers[0].source != nil && (e.stack.shares(layers[0].source) || layers[0].source.override) {
		d = e.ownVariablesFile()
	} else {
		d = e.host()
	}
	for _, name := range names {
		d.addToFile(variableText(name))
	}
}

func variableText(name string) string {
	return fmt.Sprintf("variable %q {\n  description = %q\n  type        = string\n  sensitive   = true\n}\n", name, declaredByUs)
}

func (e *editor) ownVariablesFile() *document {
	for _, s := range e.stack.sources {
		if strings.Contains(string(s.text), declaredByUs) && !e.stack.shares(s) && s.readOnly() == "" {
			return e.open(s)
		}
	}
	return e.create("encryption_variables")
}

// RemoveUnusedVariables removes those that tofuseal declared and nothing uses
// any more, as when another stack has edited a file that they share.
func (s *Stack) RemoveUnusedVariables(draft *Files) (*Stack, error) {
	e := &editor{stack: s}
	for _, source := range s.sources {
		if bytes.Contains(source.text, []byte(declaredByUs)) {
			for _, d := range source.variables {
				e.removeVariables([]string{d.name})
			}
		}
	}
	return e.save(draft)
}

// MatchVariables follows another stack's edit to a shared encryption block: it
// declares the variables that the block now uses, and removes those that it used.
func (s *Stack) MatchVariables(draft *Files) (*Stack, error) {
	var used []string
	for _, block := range s.Encryption.Blocks {
		used = append(used, s.uses(slices.Collect(maps.Values(block.Args))...).variables...)
	}
	declared, err := s.EditEncryption(draft, DesiredEncryption{Add: []encryption.MethodSpec{{Variables: used}}})
	if err != nil {
		return nil, err
	}
	return declared.RemoveUnusedVariables(draft)
}

func (e *editor) removeVariables(names []string) {
	for _, name := range names {
		declared := e.stack.variables[name]
		if declared == nil || !declared.has("description", cty.StringVal(declaredByUs)) || e.mentions(name) {
			continue
		}
		for _, s := range declared.sources {
			if s.readOnly() == "" {
				e.open(s).removeBlock(route{{"variable", name}})
			}
		}
	}
}

// mentions errs towards yes: a comment that names the variable keeps it too.
func (e *editor) mentions(variable string) bool {
	reference := regexp.MustCompile(`\bvar(\.|\[\\?")` + regexp.QuoteMeta(variable) + `([^\w-]|$)`)
	for _, s := range e.stack.sources {
		text := s.text
		if i := slices.IndexFunc(e.documents, func(d *document) bool { return d.path == s.path }); i >= 0 {
			text = e.documents[i].text
		}
		if reference.Match(text) {
			return true
		}
	}
	return reference.MatchString(os.Getenv(EncryptionVariable))
}
