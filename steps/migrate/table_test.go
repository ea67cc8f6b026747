package migrate_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tofuseal/tofuseal/fixtures/fakes/memory"
	"github.com/tofuseal/tofuseal/fixtures/harness/steptest"
	"github.com/tofuseal/tofuseal/fixtures/harness/tree"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/steps/migrate"
)

func TestMigrate(t *testing.T) {
	live := steptest.Payload("default", 1)
	to := func(occupant []byte) (*memory.Store, migrate.Step) {
		store := memory.New(t)
		if occupant != nil {
			store.Put("default", occupant)
		}
		return store, migrate.Step{To: store.Site().URL}
	}
	cases := map[string]steptest.Case{}
	for name, c := range map[string]struct {
		steptest.Case
		occupant, arrives  []byte
		force, keepsSource bool
	}{
		"an empty destination": {Case: steptest.Case{Want: "changed", Writes: true}, arrives: live},
		"copied already":       {Case: steptest.Case{Want: "changed", Writes: true}, occupant: live, arrives: live},
		"occupied":             {Case: steptest.Case{Want: "failed occupied"}, occupant: steptest.Payload("other", 1), arrives: steptest.Payload("other", 1)},
		"ahead of the source":  {Case: steptest.Case{Want: "failed occupied"}, occupant: steptest.Payload("default", 2), arrives: steptest.Payload("default", 2)},
		"forced":               {Case: steptest.Case{Want: "changed", Writes: true}, occupant: steptest.Payload("other", 1), force: true, arrives: live},
		"source kept":          {Case: steptest.Case{Want: "changed"}, keepsSource: true, arrives: live},
		"locked":               {Case: steptest.Case{Want: "waiting locked", Given: steptest.Given(steptest.Locked)}},
		"dry run":              {Case: steptest.Case{Want: "would-change", Given: steptest.Given(steptest.DryRun)}},
		"damaged":              {Case: steptest.Case{Want: "failed damaged", Given: steptest.Given(steptest.Damaged)}},
	} {
		store, step := to(c.occupant)
		step.Force, step.KeepSource = c.force, c.keepsSource
		c.Step, c.Given = step, append(c.Given, func(s *steptest.Stack) { s.Options.Keys.Plaintext = true })
		c.Then = func(s *steptest.Stack, _ steptest.Report) {
			assert.Equal(s.T, string(c.arrives), string(store.Get("default")))
			assert.Nil(s.T, store.Lock("default"))
		}
		cases[name] = c.Case
	}
	steptest.Table(t, cases)
}

func TestOneObjectUnderTwoNamesIsNeverFenced(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		sourceLocks, destinationLocks, encrypted, force bool
		key                                             string
	}{
		"both lock":              {sourceLocks: true, destinationLocks: true},
		"the source locks":       {sourceLocks: true},
		"the destination locks":  {destinationLocks: true},
		"neither locks":          {},
		"encrypted":              {encrypted: true},
		"forced":                 {force: true},
		"encrypting on the way":  {key: "a"},
		"forced, with a new key": {encrypted: true, force: true, key: "b"},
	} {
		t.Run(name, func(t *testing.T) {
			s := steptest.New(t, "default")
			block := func(server string, locks bool) string {
				return strings.Replace(s.Store.Site().Block(), "{\n", fmt.Sprintf("{\nserver = %q\nlock = %t\n", server, locks), 1)
			}
			s.Write("main.tf", "terraform {\n"+block("one", c.sourceLocks)+"}\n")
			if c.encrypted {
				s.Encrypt("a")
			}
			stored, config, runner := s.Stored(), s.Read("main.tf"), s
			if c.key != "" {
				runner = s.WithKey(c.key)
			}
			to := filepath.Join(tree.New(t, tree.Files{"to.hcl": block("two", c.destinationLocks)}), "to.hcl")
			r := runner.Run(migrate.Step{To: to, Force: c.force})
			assert.ErrorContains(t, r.Err(), "one object under two names")
			assert.Equal(t, stored, s.Stored())
			assert.Equal(t, config, s.Read("main.tf"))
			assert.Nil(t, s.Store.Lock("default"))
		})
	}
}

func TestEveryLockThatIsLeftComesWithItsUnlockCommand(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ source, destination, destinationHeld bool }{
		"the source":      {source: true},
		"the destination": {destination: true},
		"both":            {source: true, destination: true},
		"the source, while the destination is locked": {source: true, destinationHeld: true},
	} {
		t.Run(name, func(t *testing.T) {
			s, destination := steptest.New(t, "default"), memory.New(t)
			s.Store.FailUnlock, destination.FailUnlock = c.source, c.destination
			if c.destinationHeld {
				destination.SetLock("default", &backends.LockInfo{ID: "theirs"})
				s.Options.LockTimeout = time.Millisecond // With none, the lock is found before any is taken.
			}
			r := s.Run(migrate.Step{To: destination.Site().URL})
			assert.Equal(t, report.ExitFailed, r.ExitCode(), r.Messages)
			assert.Equal(t, c.source, s.Store.Lock("default") != nil)
			assert.Equal(t, c.destination || c.destinationHeld, destination.Lock("default") != nil)
			for _, store := range []*memory.Store{s.Store, destination} {
				if lock := store.Lock("default"); lock != nil {
					assert.Contains(t, r.Messages, "tofuseal unlock "+lock.ID)
				}
			}
		})
	}
}
