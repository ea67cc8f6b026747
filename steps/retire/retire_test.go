package retire_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/harness/steptest"
	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/leftovers"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/pipelines"
	"github.com/tofuseal/tofuseal/steps/backup"
	"github.com/tofuseal/tofuseal/steps/reencrypt"
	"github.com/tofuseal/tofuseal/steps/retire"
	"github.com/tofuseal/tofuseal/steps/verifydecrypt"
	"github.com/tofuseal/tofuseal/steps/verifylineage"
)

var yes = retire.Step{Yes: true}

func rotate(s *steptest.Stack, key string) *steptest.Stack {
	r := s.WithKey(key).RunPipeline(pipelines.Rotate(verifylineage.Step{}, reencrypt.Step{}))
	require.NoError(s.T, r.Err(), r.Messages)
	return s
}

// rotated is under the key b. Each workspace has one old version and two backups under a.
func rotated(t *testing.T, workspaces ...string) *steptest.Stack {
	return rotate(steptest.New(t, workspaces...).Encrypt("a"), "b")
}

func with(s *steptest.Stack, change func(*pipelines.Keys)) *steptest.Stack {
	changed := *s
	change(&changed.Options.Keys)
	return &changed
}

func oldKey(s *steptest.Stack, name string) *steptest.Stack {
	return with(s, func(k *pipelines.Keys) { k.OldKey = "memory:" + name })
}

func recoveryKey(s *steptest.Stack, name string) *steptest.Stack {
	return with(s, func(k *pipelines.Keys) { k.BackupKey = "memory:" + name })
}

// said requires an exit code, and returns all that the results say.
func said(t *testing.T, code int, r steptest.Report) string {
	t.Helper()
	var lines []string
	for _, row := range r.Results {
		lines = append(lines, row.Message, row.Hint)
	}
	text := strings.Join(lines, "\n")
	require.Equal(t, code, r.ExitCode(), text)
	return text
}

func manifestPaths(t *testing.T, s *steptest.Stack) []string {
	paths, err := filepath.Glob(filepath.Join(s.Options.BackupDir, "*", "*.json"))
	require.NoError(t, err)
	return paths
}

func manifests(t *testing.T, s *steptest.Stack) (all []backups.Manifest) {
	for _, path := range manifestPaths(t, s) {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		m, err := backups.ParseManifest(data, path)
		require.NoError(t, err)
		all = append(all, m)
	}
	return all
}

func TestAListChangesNothingAndYesFinishes(t *testing.T) {
	s := rotated(t, "default")
	before, history := manifests(t, s), s.Store.History("default")
	listed := said(t, report.ExitFailed, s.Run(retire.Step{}))
	assert.Contains(t, listed, "2 backups under memory:a: would re-encrypt")
	assert.Contains(t, listed, "1 old version under memory:a: would move into backups")
	assert.Equal(t, before, manifests(t, s))
	assert.Equal(t, history, s.Store.History("default"))

	assert.Contains(t, said(t, 0, s.Run(yes)), "Keep: memory:b.")
	assert.Equal(t, history[:1], s.Store.History("default"), "the plaintext version is purge's")
	after := manifests(t, s)
	require.Len(t, after, 3)
	for i, m := range after {
		assert.Equal(t, []string{"key_provider.memory.b"}, m.Keys)
		if i < len(before) {
			assert.Equal(t, []any{before[i].Time, before[i].Serial, before[i].ReplacedBy}, []any{m.Time, m.Serial, m.ReplacedBy})
		}
	}
	assert.Equal(t, []string{"unchanged", "unchanged"}, s.Run(yes).Outcomes())
	assert.Contains(t, said(t, 0, s.Run(verifydecrypt.Step{})), "it equals its backup")
}

func TestAKeyIsKnownWhateverItsLabel(t *testing.T) {
	s := steptest.New(t, "default").Encrypt("a")
	s.Write("encryption.tf", strings.ReplaceAll(s.Read("encryption.tf"), `name = "a"`, `name = "other"`))
	said(t, 0, with(s, func(k *pipelines.Keys) { k.FromKeys = []string{"memory:a"} }).Run(reencrypt.Step{}))
	require.Equal(t, "a", s.KeyOf("default"))
	assert.Contains(t, said(t, 1, s.Run(retire.Step{})), "1 old version under memory:a")
	assert.Contains(t, said(t, 0, s.Run(yes)), "Keep: memory:other.")
}

func TestALiveStateOrAFallbackKeepsTheKeyNeeded(t *testing.T) {
	s := steptest.New(t, "default").Encrypt("a")
	said(t, 0, s.WithKey("b").Run(reencrypt.Step{ConfigOnly: true}))
	before := manifests(t, s)
	text := said(t, 1, s.Run(yes))
	assert.Contains(t, text, "the live state needs memory:a")
	assert.Contains(t, text, "nothing is moved until the live state passes")
	assert.Equal(t, before, manifests(t, s))

	said(t, 0, s.Run(reencrypt.Step{}))
	assert.Contains(t, said(t, 1, s.Run(yes)), "still has memory:a")
	assert.Contains(t, said(t, 1, oldKey(s, "a").Run(yes)), "still has memory:a")
	said(t, 0, rotate(s, "b").Run(yes))
}

func TestOldKeyNarrowsAndNeverClearsThePrimary(t *testing.T) {
	s := rotate(rotated(t, "default"), "c")
	assert.NotContains(t, said(t, 0, oldKey(s, "a").Run(yes)), "under memory:b")
	assert.NotContains(t, said(t, 1, s.Run(retire.Step{})), "under memory:a")
	assert.Contains(t, said(t, 1, oldKey(s, "c").Run(yes)), "the live state needs memory:c")
	said(t, report.ExitUsage, recoveryKey(oldKey(s, "r"), "r").Run(yes))
}

func TestARecoveryKeyStaysUntilItIsNamed(t *testing.T) {
	s := steptest.New(t, "default").Encrypt("a")
	said(t, 0, recoveryKey(s, "r").Run(backup.Step{}))
	assert.Contains(t, said(t, 0, s.Run(retire.Step{})), "memory:r (a recovery key")
	said(t, 0, recoveryKey(s, "r").Run(retire.Step{}))
	assert.Contains(t, said(t, 1, recoveryKey(s, "r2").Run(retire.Step{})), "1 backup under memory:r:")
	said(t, 1, oldKey(s, "r").Run(retire.Step{}))
	said(t, 0, recoveryKey(oldKey(s, "r"), "r2").Run(yes))
	assert.Contains(t, said(t, 0, s.Run(retire.Step{})), "Keep: memory:a, memory:r2 (a recovery key")
}

func TestAVersionThatNoKeyOpensIsNotPassedOver(t *testing.T) {
	s := rotated(t, "default")
	s.Options.BackupDir = t.TempDir()
	assert.Contains(t, said(t, 1, s.Run(yes)), "cannot tell the key of 1 old version")
	said(t, 0, oldKey(s, "unrelated").Run(retire.Step{}))
	said(t, 0, with(s, func(k *pipelines.Keys) { k.FromKeys = []string{"memory:a"} }).Run(yes))
}

func TestABackupWithNoManifestIsMovedAndADamagedOneIsNamed(t *testing.T) {
	s := rotate(rotated(t, "default"), "c")
	paths := manifestPaths(t, s)
	require.NoError(t, os.Remove(paths[1]))
	damaged := strings.TrimSuffix(paths[0], ".json") + ".tfstate"
	require.NoError(t, os.WriteFile(damaged, []byte("{}"), 0o600))
	text := said(t, 1, s.Run(yes))
	assert.Contains(t, text, "does not match the digest")
	assert.Contains(t, text, "1 backup under memory:a: re-encrypted")
	assert.FileExists(t, damaged)
}

func TestAStateThatWentBackKeepsItsCopies(t *testing.T) {
	s := rotated(t, "default")
	early := s.Store.Get("default")
	rotate(rotate(s, "a"), "b").Must(verifylineage.Step{Pin: true})
	s.Store.Put("default", early)
	history := s.Store.History("default")
	r := s.Run(yes)
	said(t, 1, r)
	assert.Equal(t, fault.SerialRegressed, r.Results[0].Reason)
	assert.Equal(t, history, s.Store.History("default"))

	require.NoError(t, os.Remove(filepath.Join(s.Dir, "tofuseal.lock.json")))
	assert.Contains(t, said(t, 1, s.Run(yes)), "may hold changes that the live state lacks")
	assert.Contains(t, s.Store.History("default"), history[3])
}

func TestTheBackupsOfADeletedWorkspaceNeedAdopting(t *testing.T) {
	s := rotated(t, "default", "gone")
	s.Store.Delete("gone")
	assert.Contains(t, said(t, 1, s.Run(yes)), `no live state among the targets has the lineage "lineage-gone"`)
	said(t, 0, s.Run(retire.Step{Yes: true, Where: leftovers.Options{Adopt: []string{"lineage-gone"}}}))
	assert.False(t, slices.ContainsFunc(manifests(t, s), func(m backups.Manifest) bool { return m.Keys[0] != "key_provider.memory.b" }))
}

func TestAnEncryptedFileIsListedAndStays(t *testing.T) {
	s := rotated(t, "default")
	old := s.Store.History("default")[1]
	s.Write("notes/copy.json", "\ufeff"+old)
	s.Write("current.json", string(s.Store.Get("default")))
	text := said(t, 1, s.Run(yes))
	assert.Regexp(t, `1 file under memory:a \(.*copy.json\)`, text)
	assert.NotContains(t, text, "current.json")
	assert.NotEmpty(t, s.Read("notes/copy.json"))
	said(t, 0, s.Run(retire.Step{Where: leftovers.Options{SkipFiles: []string{filepath.Join(s.Dir, "notes")}}}))
}

func TestAnotherStacksBackupsCountOnlyUnderAKeyThatATargetHad(t *testing.T) {
	s, other := steptest.New(t, "default"), steptest.New(t, "other")
	other.Options.BackupDir = s.Options.BackupDir
	rotate(other.Encrypt("x"), "y")
	said(t, 0, rotate(s.Encrypt("a"), "b").Run(yes))
	said(t, 1, oldKey(s, "x").Run(retire.Step{}))

	rotate(rotate(other, "a"), "b")
	before := manifests(t, s)
	assert.Contains(t, said(t, 1, s.Run(yes)), "1 backup under memory:a")
	assert.Equal(t, before, manifests(t, s))
}
