package stack

import (
	"os"
	"slices"

	"github.com/tofuseal/tofuseal/internal/encryption"
)

// setsAside reports whether TF_ENCRYPTION is on its way into the files. Every stack is then read as it
// will be once that variable is unset, so that no edit comes to depend on it.
func (s *Stack) setsAside(text string, config *encryption.Config) bool {
	return s.inputs.WriteKey && !s.Detached && text == os.Getenv(EncryptionVariable) && config.Targets[encryption.State] != nil
}

// supplySecrets gives the variables that stand for its secrets their values, for this run.
func (s *Stack) supplySecrets() {
	for _, block := range s.aside.Blocks {
		for name, expr := range block.Args {
			if secret := constantText(expr); secret != "" && s.isSecret(name) {
				s.values[secretVariable(block.Name, name)] = input{raw: secret}
			}
		}
	}
}

// WriteKey makes the files in draft say what TF_ENCRYPTION does, if that was set aside and they lack its
// primary. It also returns the variables that stand where that has a secret.
func (s *Stack) WriteKey(draft *Files) (_ *Stack, variables []string, _ error) {
	if s.aside == nil || slices.Contains(s.Encryption.Targets[encryption.State].Methods(), s.aside.Targets[encryption.State].Method) {
		return s, nil, nil
	}
	withValue := *s
	withValue.layers = append(slices.Clip(s.layers), layer{nil, s.aside})
	withValue.Encryption = merged(withValue.layers)
	whole, _ := withValue.environmentWith(DesiredEncryption{})
	edited, err := s.EditEncryption(draft, whole)
	return edited, whole.variables(), err
}
