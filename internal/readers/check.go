package readers

import (
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
)

// check proves the added methods in the edited stack.
func (p *plan) check() (warnings []string, err error) {
	for address, needs := range p.added {
		for _, n := range needs {
			if n.method.Plain() {
				continue
			}
			edited, err := p.index.variantOf(n.read).Reload(p.files)
			if err != nil {
				return nil, err
			}
			method, err := p.index.tools.Keyring.Method(edited.Encryption, address, edited.EvalScope(n.read.In))
			if err != nil {
				return nil, err
			}
			if theirs, err := n.method.Fingerprint(); err == nil {
				if ours, _ := method.Fingerprint(); ours != theirs {
					variables := strings.Join(n.method.MethodSpec().Variables, ", ")
					return nil, fault.New(fault.ManualEdit, "the variable %s has another value there, or none", variables).
						WithHint("Pass the producer's passphrase in a variable, and add to the encryption block:\n\n%s", p.desired.Text(p.stack.Encryption))
				}
			}
			feature := method.NewestFeature()
			if repeatsName(edited.Encryption, method) {
				// Older versions run every provider for every file.
				feature = encryption.NewFeature("a second key under the metadata name "+method.KeyNames()[0], "1.10.0")
			}
			warning, err := edited.CheckVersion(feature)
			if err != nil {
				return nil, fault.New(fault.ManualEdit, "%w", err).WithHint("%s Then add to the encryption block:\n\n%s", fault.HintOf(err), p.desired.Text(p.stack.Encryption))
			}
			if warning != "" && !slices.Contains(warnings, warning) {
				warnings = append(warnings, warning)
			}
		}
	}
	return warnings, nil
}

func repeatsName(config *encryption.Config, method *encryption.Method) bool {
	providers := 0
	for _, block := range config.Blocks {
		if !block.IsMethod() && slices.Contains(method.KeyNames(), block.StoredAs()) {
			providers++
		}
	}
	return providers > len(method.KeyNames())
}
