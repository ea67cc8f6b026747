package purge_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/harness/steptest"
	"github.com/tofuseal/tofuseal/steps/purge"
)

func TestPurge(t *testing.T) {
	yes := purge.Step{Yes: true}
	plaintextLeft := func(want int) func(*steptest.Stack, steptest.Report) {
		return func(s *steptest.Stack, _ steptest.Report) {
			assert.Equal(s.T, want, strings.Count(strings.Join(s.Store.History("default"), ""), fixtures.Canary))
		}
	}
	earlier := func(version []byte) []steptest.Arrangement {
		return steptest.Given(steptest.Storing(version), steptest.Storing(steptest.Payload("default", 2)), steptest.Encrypted)
	}
	steptest.Table(t, map[string]steptest.Case{
		"an old version":  {Given: steptest.Given(steptest.Encrypted), Step: yes, Want: "unchanged, changed", Then: plaintextLeft(0)},
		"without --yes":   {Given: steptest.Given(steptest.Encrypted), Step: purge.Step{}, Want: "unchanged, would-change", Then: plaintextLeft(1)},
		"twice":           {Given: steptest.Given(steptest.Encrypted, steptest.After(yes, "")), Step: yes, Want: "unchanged", Then: plaintextLeft(0)},
		"still plaintext": {Given: steptest.Given(steptest.Storing(steptest.Payload("default", 2))), Step: yes, Want: "failed not-encrypted", Then: plaintextLeft(1)},
		"damaged":         {Given: steptest.Given(steptest.Encrypted, steptest.Damaged), Step: yes, Want: "failed damaged", Then: plaintextLeft(1)},
		"a newer version": {Given: earlier(steptest.Payload("default", 9)), Step: yes, Want: "unchanged, changed, unchanged newer, changed", Then: plaintextLeft(1)},
		"another lineage": {Given: earlier(steptest.Payload("other", 1)), Step: yes, Want: "unchanged, changed, unchanged lineage-mismatch, changed", Then: plaintextLeft(1)},
	})
}

func TestPurgeEndsWhenOldVersionsExceedTheMemoryBound(t *testing.T) {
	t.Parallel()
	workspaces := []string{"default", "prod", "staging", "test"}
	for _, bound := range []int64{1 << 10, 12 << 10, 32 << 10} {
		s := steptest.New(t, workspaces...)
		s.Options.MemoryBytes = bound
		for _, workspace := range workspaces {
			s.Store.Put(workspace, fixtures.State("lineage-"+workspace, 2, 15<<10))
			s.Store.Put(workspace, fixtures.State("lineage-"+workspace, 3, 15<<10))
		}
		s.Encrypt("a")
		ended := make(chan steptest.Report, 1)
		go func() {
			// Which task reserves first differs from run to run.
			for range 10 {
				s.Run(purge.Step{})
			}
			ended <- s.Run(purge.Step{Yes: true})
		}()
		select {
		case r := <-ended:
			require.NoError(t, r.Err())
		case <-time.After(2 * time.Minute):
			require.FailNow(t, "purge hangs", "with a bound of %d bytes", bound)
		}
		for _, workspace := range workspaces {
			assert.Empty(t, s.Store.History(workspace))
		}
	}
}
