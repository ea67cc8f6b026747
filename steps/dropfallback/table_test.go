package dropfallback_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tofuseal/tofuseal/fixtures/harness/steptest"
	"github.com/tofuseal/tofuseal/steps/dropfallback"
	"github.com/tofuseal/tofuseal/steps/encrypt"
	"github.com/tofuseal/tofuseal/steps/reencrypt"
)

func TestDropFallback(t *testing.T) {
	step, withFallback := dropfallback.Step{}, steptest.After(encrypt.Step{}, "a")
	fallback := func(stays bool) func(*steptest.Stack, steptest.Report) {
		return func(s *steptest.Stack, _ steptest.Report) {
			assert.Equal(s.T, stays, strings.Contains(s.Read("main.tf")+s.Read("encryption.tf"), "fallback {"))
		}
	}
	steptest.Table(t, map[string]steptest.Case{
		"plaintext fallback": {Given: steptest.Given(withFallback), Step: step, Want: "changed", Then: fallback(false)},
		"old key":            {Given: steptest.Given(steptest.Encrypted, steptest.After(reencrypt.Step{}, "b")), Step: step, Want: "changed", Then: fallback(false)},
		"none":               {Given: steptest.Given(steptest.Encrypted), Step: step, Want: "unchanged", Then: fallback(false)},
		"dry run":            {Given: steptest.Given(withFallback, steptest.DryRun), Step: step, Want: "would-change", Then: fallback(true)},
		"still plaintext": {
			Given: steptest.Given(steptest.After(encrypt.Step{ConfigOnly: true}, "a")), Step: step, Want: "failed not-encrypted", Then: fallback(true),
		},
		"still under the old key": {
			Given: steptest.Given(steptest.Encrypted, steptest.After(reencrypt.Step{ConfigOnly: true}, "b")), Step: step, Want: "failed needs-fallback", Then: fallback(true),
		},
	})
}
