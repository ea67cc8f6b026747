package stack

import (
	"os"
	"slices"

	"github.com/tofuseal/tofuseal/internal/encryption"
)

// SourcesOf returns the files that declare a method, its providers and the chain that has it, and whether TF_ENCRYPTION has a part in that.
// A passphrase or a login in TF_ENCRYPTION is no part: it completes a key that the files declare.
func (s *Stack) SourcesOf(method *encryption.Method) (paths []string, inEnvironment bool) {
	declared := map[string]bool{}
	reached := s.Encryption.Reachable(method.Address())
	for _, l := range s.layers {
		has := false
		for name, target := range l.config.Targets {
			has = has || name != encryption.Plan && slices.Contains(target.Methods(), method.Address()) && !declared[""]
		}
		declared[""] = declared[""] || has
		for address := range reached {
			if l.config.Blocks[address] != nil && !declared[address] {
				has, declared[address] = true, true
			}
		}
		switch {
		case !has:
		case l.source != nil:
			paths = append(paths, s.origin(l.source.path))
		// What a wrapper sets comes from its files.
		case s.inputs.Generated.getenv(EncryptionVariable) == os.Getenv(EncryptionVariable):
			inEnvironment = true
		}
	}
	return paths, inEnvironment
}
