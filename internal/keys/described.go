package keys

import (
	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/encryption"
)

// PlanChain returns the methods of the plan block.
func (s Set) PlanChain() (encryption.Chain, error) {
	config := s.stack.Config
	return s.stack.Keyring.Chain(config.Encryption, encryption.Plan, config.EvalScope(s.workspace))
}

// describedBy is nil for a manifest that describes no key that may be used.
func (s Set) describedBy(manifest *backups.Manifest) *encryption.Method {
	if manifest == nil || manifest.Encryption == "" {
		return nil
	}
	described, _ := s.stack.Keyring.BindEncryptionHCL(manifest.Encryption, s.stack.Config.OpenEvalScope(manifest.Workspace))
	return described
}

// NamesIn returns the real keys that a manifest describes, as Method.RealNames does. It contacts nothing.
func (s Set) NamesIn(manifest *backups.Manifest) []string { return s.describedBy(manifest).RealNames() }
