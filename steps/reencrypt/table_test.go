package reencrypt_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tofuseal/tofuseal/fixtures/harness/steptest"
	"github.com/tofuseal/tofuseal/steps/reencrypt"
)

func TestReEncrypt(t *testing.T) {
	encrypted, step := steptest.Given(steptest.Encrypted), reencrypt.Step{}
	steptest.Table(t, map[string]steptest.Case{
		"nothing to do": {Given: encrypted, Step: step, Want: "unchanged"},
		"no key":        {Step: step, Want: "failed no-key"},
		"a new key": {Given: encrypted, Key: "b", Step: step, Want: "changed", Writes: true, Then: func(s *steptest.Stack, _ steptest.Report) {
			assert.Equal(s.T, "b", s.KeyOf("default"))
			assert.Equal(s.T, string(steptest.Payload("default", 3)), s.Plaintext())
		}},
		"config only":  {Given: encrypted, Key: "b", Step: reencrypt.Step{ConfigOnly: true}, Want: "changed"},
		"dry run":      {Given: steptest.Given(steptest.Encrypted, steptest.DryRun), Key: "b", Step: step, Want: "would-change"},
		"young enough": {Given: encrypted, Step: reencrypt.Step{OlderThan: time.Hour}, Want: "unchanged"},
		"too old":      {Given: encrypted, Step: reencrypt.Step{OlderThan: time.Nanosecond}, Want: "changed", Writes: true},
		"locked":       {Given: steptest.Given(steptest.Encrypted, steptest.Locked), Key: "b", Step: step, Want: "waiting locked"},
		"damaged":      {Given: steptest.Given(steptest.Encrypted, steptest.Damaged), Key: "b", Step: step, Want: "failed damaged"},
		"plaintext that is not allowed": {
			Given: steptest.Given(steptest.Encrypted, steptest.Storing(steptest.Payload("default", 9))), Step: step, Want: "failed not-encrypted",
		},
		"the primary in a variable": {Given: encrypted, Key: "a", Step: reencrypt.Step{KeyFromVariable: true}, Want: "unchanged"},
		"another key in a variable": {Given: encrypted, Key: "b", Step: reencrypt.Step{KeyFromVariable: true}, Want: "failed usage"},
	})
}
