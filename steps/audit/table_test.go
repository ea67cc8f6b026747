package audit_test

import (
	"testing"

	"github.com/tofuseal/tofuseal/fixtures/harness/steptest"
	"github.com/tofuseal/tofuseal/steps/audit"
	"github.com/tofuseal/tofuseal/steps/purge"
)

func TestAudit(t *testing.T) {
	step, purged := audit.Step{}, steptest.After(purge.Step{Yes: true}, "")
	leftFile := func(s *steptest.Stack) { s.Write("errored.tfstate", string(steptest.Payload("default", 1))) }
	steptest.Table(t, map[string]steptest.Case{
		"a plaintext state": {Step: step, Want: "unchanged, failed findings"},
		"an old version":    {Given: steptest.Given(steptest.Encrypted), Step: step, Want: "unchanged, failed findings"},
		"a file":            {Given: steptest.Given(steptest.Encrypted, purged, leftFile), Step: step, Want: "unchanged, failed findings"},
		"nothing left":      {Given: steptest.Given(steptest.Encrypted, purged), Step: step, Want: "unchanged"},
		"an unknown rule":   {Step: audit.Step{Ignore: []string{"nonsense"}}, Want: "failed usage"},
	})
}
