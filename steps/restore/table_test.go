package restore_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/harness/steptest"
	"github.com/tofuseal/tofuseal/fixtures/harness/tree"
	"github.com/tofuseal/tofuseal/pipelines"
	"github.com/tofuseal/tofuseal/steps/backup"
	"github.com/tofuseal/tofuseal/steps/restore"
)

// restoreOldest runs restore on the stack's oldest backup.
func restoreOldest(s *steptest.Stack) steptest.Report {
	return s.Run(restore.Step{From: s.Backups()[0]})
}

func TestRestore(t *testing.T) {
	file := func(content []byte) string {
		return filepath.Join(tree.New(t, tree.Files{"copy.tfstate": string(content)}), "copy.tfstate")
	}
	older, foreign := file(fixtures.State("lineage-default", 1, 5)), file(steptest.Payload("other", 1))
	holds := func(want []byte) func(*steptest.Stack, steptest.Report) {
		return func(s *steptest.Stack, _ steptest.Report) {
			assert.Equal(s.T, string(want), s.Plaintext())
			assert.Equal(s.T, "a", s.KeyOf("default"))
		}
	}
	encrypted, restored := steptest.Given(steptest.Encrypted), holds(fixtures.State("lineage-default", 3, 5))
	steptest.Table(t, map[string]steptest.Case{
		"a file":           {Given: encrypted, Step: restore.Step{From: older}, Want: "changed", Writes: true, Then: restored},
		"the same content": {Given: encrypted, Step: restore.Step{From: file(steptest.Payload("default", 1))}, Want: "unchanged"},
		"over damage":      {Given: steptest.Given(steptest.Encrypted, steptest.Damaged), Step: restore.Step{From: older}, Want: "changed", Writes: true, Then: restored},
		"an old version": {
			Given: steptest.Given(steptest.Encrypted, steptest.Deleted), Step: restore.Step{From: "version:1"}, Want: "changed", Writes: true, Then: holds(steptest.Payload("default", 3)),
		},
		"another lineage": {Given: encrypted, Step: restore.Step{From: foreign}, Want: "failed lineage-mismatch"},
		"forced":          {Given: encrypted, Step: restore.Step{From: foreign, Force: true}, Want: "changed", Writes: true, Then: holds(steptest.Payload("other", 3))},
		"no state":        {Given: encrypted, Step: restore.Step{From: file([]byte("{"))}, Want: "failed damaged"},
		"locked":          {Given: steptest.Given(steptest.Encrypted, steptest.Locked), Step: restore.Step{From: older}, Want: "waiting locked"},
		"dry run":         {Given: steptest.Given(steptest.Encrypted, steptest.DryRun), Step: restore.Step{From: older}, Want: "would-change"},
	})
}

func TestWhatWasEncryptedIsRestoredAsPlaintextOnlyOnRequest(t *testing.T) {
	t.Parallel()
	for name, mishap := range map[string]steptest.Arrangement{
		"whole": func(*steptest.Stack) {}, "deleted": steptest.Deleted, "damaged": steptest.Damaged, "emptied": steptest.Storing(nil), "overwritten": steptest.Storing([]byte("<html>")),
	} {
		for _, copied := range []string{"a recovery backup", "the backup from before encryption"} {
			t.Run(name+", from "+copied, func(t *testing.T) {
				s := steptest.New(t, "default")
				keyless := s.Read("main.tf")
				s.Options.Keys.BackupKey = "memory:recovery"
				s.Encrypt("a")
				from := s.Backups()[0]
				if copied == "a recovery backup" {
					from = s.Must(backup.Step{}).Results[0].Backup
				}
				mishap(s)
				// A checkout from before the rollout.
				s.Dir = tree.New(t, tree.Files{"main.tf": keyless})
				stored := s.Stored()
				r := s.Run(restore.Step{From: from, Force: true})
				assert.Equal(t, []string{"failed no-key"}, r.Outcomes(), r.Messages)
				assert.Equal(t, stored, s.Stored())

				s.Options.Keys = pipelines.Keys{Plaintext: true, FromKeys: []string{"memory:recovery"}}
				s.Must(restore.Step{From: from, Force: true})
				assert.Contains(t, s.Stored(), fixtures.Canary)
			})
		}
	}
}

func TestAPlaintextStackGetsItsPlaintextBack(t *testing.T) {
	t.Parallel()
	s := steptest.New(t, "default")
	s.WithKey("a").Must(backup.Step{})
	steptest.Deleted(s)
	r := restoreOldest(s)
	require.NoError(t, r.Err(), r.Messages)
	assert.Equal(t, string(steptest.Payload("default", 2)), s.Stored())
}
