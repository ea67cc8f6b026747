package verifylineage_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tofuseal/tofuseal/fixtures/harness/steptest"
	"github.com/tofuseal/tofuseal/steps/backup"
	"github.com/tofuseal/tofuseal/steps/verifylineage"
)

func TestVerifyLineage(t *testing.T) {
	check, pin := verifylineage.Step{}, verifylineage.Step{Pin: true}
	replaced, serial := steptest.Storing(steptest.Payload("other", 7)), func(n uint64) steptest.Arrangement { return steptest.Storing(steptest.Payload("default", n)) }
	steptest.Table(t, map[string]steptest.Case{
		"no reference":           {Step: check, Want: "failed unpinned"},
		"no reference, optional": {Step: verifylineage.Step{Optional: true}, Want: "unchanged unpinned"},
		"pin": {Step: pin, Want: "changed", Then: func(s *steptest.Stack, _ steptest.Report) {
			assert.Contains(s.T, s.Read("tofuseal.lock.json"), "lineage-default")
		}},
		"pin twice":        {Given: steptest.Given(steptest.Pinned), Step: pin, Want: "unchanged"},
		"applied since":    {Given: steptest.Given(steptest.Pinned, serial(2)), Step: check, Want: "unchanged"},
		"rolled back":      {Given: steptest.Given(serial(5), steptest.Pinned, serial(4)), Step: check, Want: "failed serial-regressed"},
		"replaced":         {Given: steptest.Given(steptest.Pinned, replaced), Step: check, Want: "failed lineage-mismatch"},
		"deleted":          {Given: steptest.Given(steptest.Pinned, steptest.Deleted), Step: check, Want: "failed not-found"},
		"a backup differs": {Given: steptest.Given(steptest.After(backup.Step{}, "a"), replaced), Step: check, Want: "failed lineage-mismatch"},
		"as expected":      {Step: verifylineage.Step{Expect: "lineage-default"}, Want: "unchanged"},
		"not as expected":  {Step: verifylineage.Step{Expect: "x"}, Want: "failed lineage-mismatch"},
	})
}
