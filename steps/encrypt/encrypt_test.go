package encrypt_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tofuseal/tofuseal/fixtures/harness/steptest"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/steps/encrypt"
)

func TestEncryptWithFallback(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		arrange  func(*steptest.Stack)
		step     encrypt.Step
		key      string
		outcomes []string
		// under is the key of the default workspace afterwards.
		under string
	}{
		"plaintext":     {key: "a", outcomes: []string{"changed", "changed"}, under: "a"},
		"no key":        {outcomes: []string{"failed no-key", "failed no-key"}},
		"config only":   {step: encrypt.Step{ConfigOnly: true}, key: "a", outcomes: []string{"changed", "changed"}},
		"dry run":       {arrange: func(s *steptest.Stack) { s.Options.DryRun = true }, key: "a", outcomes: []string{"would-change", "would-change"}},
		"done":          {arrange: func(s *steptest.Stack) { s.Encrypt("a") }, key: "a", outcomes: []string{"unchanged", "unchanged"}, under: "a"},
		"a second key":  {arrange: func(s *steptest.Stack) { s.Encrypt("a") }, key: "b", outcomes: []string{"failed usage", "failed usage"}, under: "a"},
		"one is broken": {arrange: func(s *steptest.Stack) { s.Store.Put("prod", []byte("{")) }, key: "a", outcomes: []string{"waiting damaged", "failed damaged"}},
		"one is locked": {
			arrange: func(s *steptest.Stack) { s.Store.SetLock("prod", &backends.LockInfo{ID: "1", Operation: "apply"}) },
			key:     "a", outcomes: []string{"changed", "waiting locked"}, under: "a",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := steptest.New(t, "default", "prod")
			if c.arrange != nil {
				c.arrange(s)
			}
			if c.key != "" {
				s = s.WithKey(c.key)
			}
			assert.Equal(t, c.outcomes, s.Run(c.step).Outcomes())
			assert.Equal(t, c.under, s.KeyOf("default"))
		})
	}
}
