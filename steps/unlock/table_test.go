package unlock_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tofuseal/tofuseal/fixtures/harness/steptest"
	"github.com/tofuseal/tofuseal/steps/unlock"
)

func TestUnlock(t *testing.T) {
	held := func(want bool) func(*steptest.Stack, steptest.Report) {
		return func(s *steptest.Stack, _ steptest.Report) { assert.Equal(s.T, want, s.Store.Lock("default") != nil) }
	}
	locked, step := steptest.Given(steptest.Locked), unlock.Step{ID: "theirs"}
	steptest.Table(t, map[string]steptest.Case{
		"that ID":    {Given: locked, Step: step, Want: "changed", Then: held(false)},
		"no state":   {Given: steptest.Given(steptest.Deleted, steptest.Locked), Step: step, Want: "changed", Then: held(false)},
		"another ID": {Given: locked, Step: unlock.Step{ID: "mine"}, Want: "failed locked", Then: held(true)},
		"no ID":      {Given: locked, Step: unlock.Step{}, Want: "failed usage", Then: held(true)},
		"not locked": {Step: step, Want: "unchanged", Then: held(false)},
		"dry run":    {Given: steptest.Given(steptest.Locked, steptest.DryRun), Step: step, Want: "would-change", Then: held(true)},
	})
}
