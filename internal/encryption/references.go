package encryption

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// plainReference is all that a key's form may have of HCL. Any other text stays text.
var plainReference = regexp.MustCompile(`\$\{((?:var|local)\.[a-zA-Z_][\w-]*(?:\.[a-zA-Z_][\w-]*)*|terraform\.workspace)\}|\{workspace\}`)

// references are those in a key's form, each with the token that stands for it while a provider parses the form.
type references struct{ tokens, texts []string }

// hideReferences returns the form with a token for each reference. A token is valid wherever a key's name is.
func hideReferences(form string) (hidden string, r references) {
	hidden = plainReference.ReplaceAllStringFunc(form, func(reference string) string {
		token := fmt.Sprintf("rq7x%dx", len(r.tokens))
		if reference == workspaceHolder || reference == "${terraform.workspace}" {
			token, reference = workspaceToken, "${terraform.workspace}"
		}
		r.tokens, r.texts = append(r.tokens, token), append(r.texts, reference)
		return token
	})
	return hidden, r
}

// restore puts the references back in a block's text.
func (r references) restore(text string) string {
	for i, token := range r.tokens {
		text = strings.ReplaceAll(text, token, r.texts[i])
	}
	return text
}

// identity tells apart keys that differ only in their references. The workspace's token has always counted as itself.
func (r references) identity() string {
	return strings.Join(slices.DeleteFunc(slices.Clone(r.texts), func(text string) bool { return text == "${terraform.workspace}" }), "")
}
