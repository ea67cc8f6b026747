package readers_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tofuseal/tofuseal/fixtures/fakes/memory"
	"github.com/tofuseal/tofuseal/fixtures/harness/steptest"
	"github.com/tofuseal/tofuseal/steps/readers"
)

// reading gives a stack a data source for another one's state, which is under that key, or plaintext without one.
func reading(name, key string) steptest.Arrangement {
	return func(s *steptest.Stack) {
		producer := steptest.New(s.T, "default")
		if key != "" {
			producer.Encrypt(key)
		}
		s.Write(name+".tf", fmt.Sprintf("data \"terraform_remote_state\" %q {\n backend = %q\n config = { name = %q }\n}\n",
			name, memory.Type, producer.Store.Site().Args.Text("name")))
	}
}

func TestReaders(t *testing.T) {
	given, check, fix := steptest.Given, readers.Step{}, readers.Step{Fix: true}
	for name, c := range map[string]struct {
		given []steptest.Arrangement
		step  readers.Step
		key   string
		want  []string
	}{
		"no data source":          {step: check, want: []string{"unchanged"}},
		"a plaintext state":       {given: given(reading("x", "")), step: check, want: []string{"unchanged"}},
		"a key that it lacks":     {given: given(reading("x", "a")), step: check, want: []string{"failed wrong-key"}},
		"the key":                 {given: given(reading("x", "a")), step: fix, key: "a", want: []string{"changed"}},
		"the key of one of two":   {given: given(reading("x", "a"), reading("y", "")), step: fix, key: "a", want: []string{"changed", "unchanged"}},
		"a key ahead of its use":  {given: given(reading("x", "")), step: fix, key: "a", want: []string{"changed"}},
		"ahead, for which of two": {given: given(reading("x", ""), reading("y", "")), step: fix, key: "a", want: []string{"failed usage", "failed usage"}},
		"ahead, for the named one": {
			given: given(reading("x", ""), reading("y", "")), step: readers.Step{Fix: true, Sources: []string{"y"}}, key: "a", want: []string{"changed"},
		},
		"--fix with no key": {step: fix, want: []string{"failed usage"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := steptest.New(t)
			for _, arrange := range c.given {
				arrange(s)
			}
			if c.key != "" {
				s = s.WithKey(c.key)
			}
			assert.Equal(t, c.want, s.Run(c.step).Outcomes())
		})
	}
}
