package encryption

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/keyproviders"
)

const (
	passphraseForm     = "passphrase:"
	passphraseArgument = "passphrase"
	workspaceHolder    = "{workspace}"
	// workspaceToken stands for the workspace while a provider parses a form. It
	// is valid wherever a key's name is.
	workspaceToken = "wsq7x0"
)

var validName = regexp.MustCompile(`^[a-zA-Z0-9_-]+$`)

// KeyForm is a key as the command line names it.
type KeyForm struct {
	Text string
	// Name overrides the provider's name.
	Name string
	// Workspaces are the stack's, for a passphrase per workspace.
	Workspaces []string
}

// IsFile reports whether the form names a file of key_provider blocks.
func (f KeyForm) IsFile() bool { return strings.HasSuffix(f.Text, ".hcl") }

// ParseKey turns a form into the blocks that use that key.
func (k *Keyring) ParseKey(form KeyForm) (MethodSpec, error) {
	if form.Name != "" && !hclsyntax.ValidIdentifier(form.Name) || form.Name != "" && !validName.MatchString(form.Name) {
		return MethodSpec{}, fault.New(fault.Usage, "--key-name must start with a letter and have only letters, digits, _ and -")
	}
	if form.IsFile() {
		return k.keyFile(form)
	}
	if variable, ok := strings.CutPrefix(form.Text, passphraseForm); ok {
		return passphraseKey(variable, form)
	}
	hidden, refs := hideReferences(form.Text)
	for _, providerType := range slices.Sorted(maps.Keys(k.kinds)) {
		kind := k.kinds[providerType]
		if kind.Parse == nil {
			continue
		}
		values, err := kind.Parse(hidden)
		if err != nil {
			return MethodSpec{}, fault.New(fault.Usage, "%w", err)
		}
		if values != nil {
			body := hclwrite.NewEmptyFile()
			values.AppendTo(body.Body(), kind.Blocks...)
			source := refs.restore(commentOn(kind, values) + string(body.Bytes()))
			return newKey(providerType, source, k.identityText(kind.Type, values)+refs.identity(), form), nil
		}
	}
	// The text is not repeated: a common mistake is to pass the passphrase itself.
	return MethodSpec{}, fault.New(fault.Usage, "the key is not in a known form").
		WithHint("Use passphrase:VARIABLE, arn:aws:kms:..., aws:alias/NAME, projects/P/locations/L/keyRings/R/cryptoKeys/K, " +
			"https://VAULT.vault.azure.net/keys/NAME, openbao:[MOUNT/]NAME, or a FILE.hcl with a key_provider block.")
}

func commentOn(kind keyproviders.Kind, values hclargs.Values) string {
	var comment strings.Builder
	if kind.Comment != nil {
		for line := range strings.Lines(kind.Comment(values)) {
			comment.WriteString("# " + strings.TrimSpace(line) + "\n")
		}
	}
	return comment.String()
}

// identityText is what a provider's name derives from. Names end up in stored
// files, so this must never change.
func (k *Keyring) identityText(providerType string, values hclargs.Values) string {
	identity := hclargs.Values{}
	for _, name := range k.kinds[providerType].Identity {
		identity[name] = values[name]
	}
	file := hclwrite.NewEmptyFile()
	(&Method{keyring: k}).normalised(&Block{Root: providerRoot, Type: providerType}, identity).AppendTo(file.Body())
	return strings.Join(strings.Fields(string(file.Bytes())), " ")
}

func passphraseKey(variable string, form KeyForm) (MethodSpec, error) {
	expression, variables := "var."+variable, []string{variable}
	if strings.Contains(variable, workspaceHolder) {
		expression, variables = "{\n", nil
		for _, workspace := range form.Workspaces {
			name := strings.ReplaceAll(variable, workspaceHolder, NamePart(workspace, "_"))
			expression += hclargs.Quote(workspace) + " = var." + name + "\n"
			variables = append(variables, name)
		}
		expression += "}[terraform.workspace]"
	}
	for _, name := range variables {
		if !hclsyntax.ValidIdentifier(name) {
			return MethodSpec{}, fault.New(fault.Usage, "%s takes the name of a variable, not the passphrase", passphraseForm).
				WithHint("Set TF_VAR_state_passphrase, and pass passphrase:state_passphrase.")
		}
	}
	b := newKey("pbkdf2", passphraseArgument+" = "+expression+"\n", variable, form)
	b.Variables = variables
	return b, nil
}

var notNamePart = regexp.MustCompile(`[^a-zA-Z0-9]+`)

// NamePart turns a path or workspace into something that fits in a key's name.
func NamePart(text, separator string) string {
	return strings.Trim(notNamePart.ReplaceAllString(text, separator), separator)
}

// ForStack fills in {stack}: with hyphens, or with underscores in a variable's name.
func (f KeyForm) ForStack(stack string) KeyForm {
	separator := "-"
	if strings.HasPrefix(f.Text, passphraseForm) {
		separator = "_"
	}
	f.Text = strings.ReplaceAll(f.Text, "{stack}", NamePart(stack, separator))
	return f
}

func newKey(providerType, body, identity string, form KeyForm) MethodSpec {
	name := form.Name
	if name == "" {
		name = fmt.Sprintf("k_%.3x", sha256.Sum256([]byte(providerType+"\n"+identity)))
	}
	provider := BlockText{
		providerRoot + "." + providerType + "." + name,
		string(hclwrite.Format(fmt.Appendf(nil, "key_provider %q %q {\n%s}\n", providerType, name, body))),
	}
	return MethodSpec{Blocks: []BlockText{provider, MethodOn(provider.Address)}}
}

// MethodOn returns an aes_gcm method named after its provider.
func MethodOn(provider string) BlockText {
	name := provider[strings.LastIndex(provider, ".")+1:]
	return BlockText{"method.aes_gcm." + name, fmt.Sprintf("method \"aes_gcm\" %q {\n  keys = %s\n}\n", name, provider)}
}
