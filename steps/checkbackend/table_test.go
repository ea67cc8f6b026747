package checkbackend_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tofuseal/tofuseal/fixtures/harness/steptest"
	"github.com/tofuseal/tofuseal/steps/checkbackend"
)

func TestCheckBackend(t *testing.T) {
	step, passes := checkbackend.Step{}, "unchanged, unchanged, unchanged"
	says := func(row int, text string) func(*steptest.Stack, steptest.Report) {
		return func(s *steptest.Stack, r steptest.Report) { assert.Contains(s.T, r.Results[row].Message, text) }
	}
	noLock := func(s *steptest.Stack) {
		s.Write("main.tf", strings.Replace(s.Read("main.tf"), "name", "lock = false\nname", 1))
	}
	steptest.Table(t, map[string]steptest.Case{
		"a sound store":  {Step: step, Want: passes, Then: says(1, "honoured")},
		"a locked state": {Given: steptest.Given(steptest.Locked), Step: step, Want: passes, Then: says(0, "exclude each other")},
		"no locking":     {Given: steptest.Given(noLock), Step: step, Want: passes, Then: says(0, "none are configured")},
	})
}
