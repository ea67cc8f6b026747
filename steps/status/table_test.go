package status_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/harness/steptest"
	"github.com/tofuseal/tofuseal/steps/status"
)

func TestStatus(t *testing.T) {
	step := status.Step{}
	steptest.Table(t, map[string]steptest.Case{
		"plaintext": {Step: step, Want: "unchanged", Then: func(s *steptest.Stack, r steptest.Report) {
			assert.False(s.T, r.Results[0].Encrypted)
			assert.Equal(s.T, "lineage-default", r.Results[0].Lineage)
		}},
		"encrypted": {Given: steptest.Given(steptest.Encrypted), Step: step, Want: "unchanged", Then: func(s *steptest.Stack, r steptest.Report) {
			assert.Equal(s.T, []string{"key_provider.memory.a"}, r.Results[0].Keys)
			assert.EqualValues(s.T, 2, r.Results[0].Serial)
		}},
		"locked": {Given: steptest.Given(steptest.Locked), Step: step, Want: "unchanged", Then: func(s *steptest.Stack, r steptest.Report) {
			require.NotNil(s.T, r.Results[0].Lock)
			assert.Equal(s.T, "theirs", r.Results[0].Lock.ID)
		}},
		"damaged": {Given: steptest.Given(steptest.Damaged), Step: step, Want: "failed damaged"},
	})
}
