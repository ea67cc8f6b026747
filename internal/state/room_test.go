package state_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/fakes/memory"
	"github.com/tofuseal/tofuseal/fixtures/harness/steptest"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/pipelines"
	"github.com/tofuseal/tofuseal/steps/backup"
	"github.com/tofuseal/tofuseal/steps/decrypt"
	"github.com/tofuseal/tofuseal/steps/migrate"
	"github.com/tofuseal/tofuseal/steps/purge"
	"github.com/tofuseal/tofuseal/steps/reencrypt"
	"github.com/tofuseal/tofuseal/steps/restore"
	"github.com/tofuseal/tofuseal/steps/retire"
	"github.com/tofuseal/tofuseal/steps/verifydecrypt"
	"github.com/tofuseal/tofuseal/steps/verifylineage"
)

// large returns an encrypted stack in whose runs every state counts as large.
func large(t *testing.T, backupKey string) *steptest.Stack {
	s := steptest.New(t, "default")
	s.Options.MemoryBytes, s.Options.Keys.BackupKey = 1, backupKey
	return s.Encrypt("a")
}

func TestALargeStateGoesThroughEveryStep(t *testing.T) {
	for _, backupKey := range []string{"", "memory:recovery"} {
		s := large(t, backupKey)
		assert.Contains(t, s.Must(verifydecrypt.Step{}).Results[0].Message, "it equals its backup")
		s.Must(purge.Step{Yes: true})
		assert.Empty(t, s.Store.History("default"))

		dry := s.WithKey("b")
		dry.Options.DryRun = true
		assert.Equal(t, []string{"would-change"}, dry.Must(reencrypt.Step{}).Outcomes())
		require.NoError(t, s.WithKey("b").RunPipeline(pipelines.Rotate(verifylineage.Step{}, reencrypt.Step{})).Err())
		assert.Equal(t, "b", s.KeyOf("default"))
		s.Options.Keys.FromKeys = []string{"memory:a"}
		s.Must(retire.Step{Yes: true})
		assert.Empty(t, s.Store.History("default"))
		assert.Equal(t, []string{"changed"}, s.Must(backup.Step{}).Outcomes())
		assert.Equal(t, []string{"unchanged"}, s.Must(backup.Step{}).Outcomes())
		assert.Equal(t, string(steptest.Payload("default", 3)), s.Plaintext())

		next := memory.New(t)
		require.NoError(t, s.RunPipeline(pipelines.Migrate(verifylineage.Step{}, migrate.Step{To: next.Site().URL})).Err())
		assert.Contains(t, s.Stored(), "MOVED to")
		s.Store, next = next, memory.New(t)
		require.NoError(t, s.WithKey("c").RunPipeline(pipelines.Migrate(verifylineage.Step{}, migrate.Step{To: next.Site().URL})).Err())
		assert.Contains(t, s.Stored(), "MOVED to")
		s.Store = next
		assert.Equal(t, "c", s.KeyOf("default"))

		s.Write("other", string(steptest.Payload("default", 3))[:1]+`"extra":1,`+string(steptest.Payload("default", 3))[1:])
		assert.Equal(t, []string{"changed"}, s.Must(restore.Step{From: s.Dir + "/other"}).Outcomes())
		s.Must(decrypt.Step{})
		assert.Equal(t, `{"extra":1,`+string(steptest.Payload("default", 5))[1:], s.Stored())
	}
}

func TestALargeStateThatChangesWhileItIsSetAsideIsNotOverwritten(t *testing.T) {
	s := large(t, "")
	r := s.Run(writer{change: func(with *state.Replacement) {
		with.BeforeWrite = func() error {
			s.Store.Put("default", steptest.Payload("default", 9))
			return nil
		}
	}})
	assert.Equal(t, []string{"failed conflict"}, r.Outcomes())
	assert.Contains(t, r.Messages, "somebody else wrote")
	assert.Equal(t, string(steptest.Payload("default", 9)), s.Stored())
	assert.Nil(t, s.Store.Lock("default"))
}

func TestALargeStateIsNotFencedAtItsOwnLocation(t *testing.T) {
	s := steptest.New(t, "default")
	s.Options.MemoryBytes = 1
	s.Write("main.tf", strings.Replace(s.Read("main.tf"), "name =", "lock = false\nname =", 1))
	stored := s.Encrypt("a").Stored()
	r := s.WithKey("b").Run(migrate.Step{To: s.Store.Site().URL + "?server=other&lock=false"})
	assert.Contains(t, r.Messages, "one object under two names")
	assert.Equal(t, stored, s.Stored())
}
