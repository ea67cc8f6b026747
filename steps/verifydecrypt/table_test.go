package verifydecrypt_test

import (
	"testing"

	"github.com/tofuseal/tofuseal/fixtures/harness/steptest"
	"github.com/tofuseal/tofuseal/steps/reencrypt"
	"github.com/tofuseal/tofuseal/steps/verifydecrypt"
)

func TestVerifyDecrypt(t *testing.T) {
	step := verifydecrypt.Step{}
	underAnotherKey := func(s *steptest.Stack) {
		s.Store.Put("default", steptest.New(s.T, "default").Encrypt("z").Store.Get("default"))
	}
	steptest.Table(t, map[string]steptest.Case{
		"under the primary":  {Given: steptest.Given(steptest.Encrypted), Step: step, Want: "unchanged"},
		"plaintext":          {Step: step, Want: "failed not-encrypted"},
		"plaintext, allowed": {Step: verifydecrypt.Step{AllowPlaintext: true}, Want: "unchanged"},
		"under a fallback":   {Given: steptest.Given(steptest.Encrypted, steptest.After(reencrypt.Step{ConfigOnly: true}, "b")), Step: step, Want: "failed needs-fallback"},
		"under another key":  {Given: steptest.Given(steptest.Encrypted, underAnotherKey), Step: step, Want: "failed wrong-key"},
		"damaged":            {Given: steptest.Given(steptest.Encrypted, steptest.Damaged), Step: step, Want: "failed damaged"},
		"deleted":            {Given: steptest.Given(steptest.Encrypted, steptest.Deleted), Step: step, Want: "failed not-found"},
	})
}
