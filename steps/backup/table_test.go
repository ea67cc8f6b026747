package backup_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/harness/steptest"
	"github.com/tofuseal/tofuseal/steps/backup"
)

func leaves(count int) func(*steptest.Stack, steptest.Report) {
	return func(s *steptest.Stack, _ steptest.Report) { assert.Len(s.T, s.Backups(), count) }
}

// backedUp stores each serial of a lineage, and backs it up under --backup-key, if there is one.
func backedUp(lineage, recoveryKey string, serials ...uint64) steptest.Arrangement {
	return func(s *steptest.Stack) {
		s = s.WithKey("a")
		s.Options.Keys.BackupKey = recoveryKey
		for _, serial := range serials {
			s.Store.Put("default", steptest.Payload(lineage, serial))
			s.Must(backup.Step{})
		}
	}
}

func TestBackup(t *testing.T) {
	step := backup.Step{}
	steptest.Table(t, map[string]steptest.Case{
		"plaintext": {Key: "a", Step: step, Want: "changed", Then: func(s *steptest.Stack, r steptest.Report) {
			stored, err := os.ReadFile(r.Results[0].Backup)
			require.NoError(s.T, err)
			assert.NotContains(s.T, string(stored), fixtures.Canary)
		}},
		"no key":    {Step: step, Want: "failed no-key", Then: leaves(0)},
		"encrypted": {Given: steptest.Given(steptest.Encrypted), Step: step, Want: "changed", Then: leaves(2)},
		"twice":     {Given: steptest.Given(steptest.After(step, "a")), Key: "a", Step: step, Want: "unchanged", Then: leaves(1)},
		"locked":    {Given: steptest.Given(steptest.Locked), Key: "a", Step: step, Want: "changed", Then: leaves(1)},
		"dry run":   {Given: steptest.Given(steptest.DryRun), Key: "a", Step: step, Want: "would-change", Then: leaves(0)},
		"deleted":   {Given: steptest.Given(steptest.Deleted), Key: "a", Step: step, Want: "failed not-found", Then: leaves(0)},
	})
}

func TestKeep(t *testing.T) {
	one, three := backup.Step{Keep: 1}, backedUp("default", "", 1, 2, 3)
	steptest.Table(t, map[string]steptest.Case{
		"the newest stay": {Given: steptest.Given(three), Key: "a", Step: backup.Step{Keep: 2}, Want: "changed", Then: func(s *steptest.Stack, _ steptest.Report) {
			require.Len(s.T, s.Backups(), 2)
			assert.Contains(s.T, s.Backups()[0], "Z-2-")
		}},
		"dry run":  {Given: steptest.Given(three, steptest.DryRun), Key: "a", Step: one, Want: "would-change", Then: leaves(3)},
		"negative": {Given: steptest.Given(three), Key: "a", Step: backup.Step{Keep: -1}, Want: "failed usage", Then: leaves(3)},
		"another state has taken the pinned one's place": {
			Given: steptest.Given(three, steptest.Pinned, steptest.Storing(steptest.Payload("other", 1))), Key: "a", Step: one, Want: "failed lineage-mismatch", Then: leaves(4),
		},
		"the pinned state was rolled back": {
			Given: steptest.Given(three, steptest.Pinned, steptest.Storing(steptest.Payload("default", 1))), Key: "a", Step: one, Want: "failed serial-regressed", Then: leaves(3),
		},
		"each lineage keeps one": {Given: steptest.Given(three, backedUp("other", "", 1, 2)), Key: "a", Step: one, Want: "changed", Then: leaves(2)},
		"each recovery key keeps one": {
			Given: steptest.Given(backedUp("default", "memory:r", 1, 2), backedUp("default", "memory:s", 3), backedUp("default", "", 4, 5)),
			Key:   "a", Step: one, Want: "changed", Then: leaves(3),
		},
		"a rollback with no pin keeps the highest serial": {
			Given: steptest.Given(three, steptest.Storing(steptest.Payload("default", 0))), Key: "a", Step: one, Want: "changed",
			Then: func(s *steptest.Stack, _ steptest.Report) {
				assert.Contains(s.T, strings.Join(s.Backups(), " "), "Z-3-")
			},
		},
	})
}
