package pull_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/harness/steptest"
	"github.com/tofuseal/tofuseal/steps/pull"
)

func TestPull(t *testing.T) {
	prints := func(want []byte) func(*steptest.Stack, steptest.Report) {
		return func(s *steptest.Stack, r steptest.Report) { assert.Equal(s.T, string(want), r.Output) }
	}
	out, twoWorkspaces := filepath.Join(t.TempDir(), "out.json"), func(s *steptest.Stack) { s.Store.Put("prod", steptest.Payload("prod", 1)) }
	steptest.Table(t, map[string]steptest.Case{
		"plaintext": {Step: pull.Step{}, Want: "unchanged", Then: prints(steptest.Payload("default", 1))},
		"encrypted": {Given: steptest.Given(steptest.Encrypted, steptest.Locked), Step: pull.Step{}, Want: "unchanged", Then: prints(steptest.Payload("default", 2))},
		"a named workspace": {
			Given: steptest.Given(twoWorkspaces, func(s *steptest.Stack) { s.Options.Workspaces = []string{"prod"} }),
			Step:  pull.Step{}, Want: "unchanged", Then: prints(steptest.Payload("prod", 1)),
		},
		"damaged": {Given: steptest.Given(steptest.Damaged), Step: pull.Step{}, Want: "failed damaged", Then: prints(nil)},
		"deleted": {Given: steptest.Given(steptest.Deleted), Step: pull.Step{}, Want: "failed not-found", Then: prints(nil)},
		"to a file": {Given: steptest.Given(steptest.Encrypted), Step: pull.Step{Out: out}, Want: "changed", Then: func(s *steptest.Stack, r steptest.Report) {
			saved, err := os.ReadFile(out)
			require.NoError(s.T, err)
			assert.Equal(s.T, steptest.Payload("default", 2), saved)
			assert.Empty(s.T, r.Output)
		}},
	})
}
