package decrypt_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tofuseal/tofuseal/fixtures/harness/steptest"
	"github.com/tofuseal/tofuseal/steps/decrypt"
)

func TestDecrypt(t *testing.T) {
	step := decrypt.Step{}
	steptest.Table(t, map[string]steptest.Case{
		"encrypted": {Given: steptest.Given(steptest.Encrypted), Step: step, Want: "changed", Writes: true, Then: func(s *steptest.Stack, _ steptest.Report) {
			assert.Equal(s.T, string(steptest.Payload("default", 3)), s.Stored())
		}},
		"plaintext":   {Step: step, Want: "unchanged"},
		"twice":       {Given: steptest.Given(steptest.Encrypted, steptest.After(step, "")), Step: step, Want: "unchanged"},
		"config only": {Given: steptest.Given(steptest.Encrypted), Step: decrypt.Step{ConfigOnly: true}, Want: "changed"},
		"dry run":     {Given: steptest.Given(steptest.Encrypted, steptest.DryRun), Step: step, Want: "would-change"},
		"locked":      {Given: steptest.Given(steptest.Encrypted, steptest.Locked), Step: step, Want: "waiting locked"},
		"damaged":     {Given: steptest.Given(steptest.Encrypted, steptest.Damaged), Step: step, Want: "failed damaged"},
	})
}
