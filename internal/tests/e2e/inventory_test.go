package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/mattn/go-shellwords"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
	"github.com/tofuseal/tofuseal/internal/report"
)

var nextCommand = regexp.MustCompile("(?m)^Next: .*`tofuseal ([^`]*)`")

// pasteNext runs the command that a run has printed as the next.
func pasteNext(c cli.Tofuseal, after programs.Result) programs.Result {
	c.T.Helper()
	printed := nextCommand.FindStringSubmatch(after.Stderr)
	require.NotNil(c.T, printed, after.Stderr)
	words, err := shellwords.Parse(printed[1])
	require.NoError(c.T, err)
	return c.Try(words...)
}

func TestStatusGivesEachStageAndLeadsToTheEnd(t *testing.T) {
	c, key := localStacks(t, "a", "b", "c", "d", "e"), aws.NewKey(t)
	c.Run("encrypt-with-fallback", "b", "--key", key.ARN, "--config-only")
	c.Run("encrypt-with-fallback", "c", "--key", key.ARN)
	c.Run("run", "encrypt", "d", "--key", key.ARN)
	c.Write("e/terraform.tfstate", "{")
	r := c.Report(1, "status", "./...")
	var stages []report.Stage
	for _, result := range r.Results {
		stages = append(stages, result.Stage)
	}
	assert.Equal(t, []report.Stage{"plaintext", "configured", "encrypted", "enforced", "unreadable"}, stages)
	assert.Contains(t, r.Messages, "2 of 5 encrypted, 1 enforced, 1 unreadable.")
	enforced := r.Results[3]
	assert.Equal(t, map[string]string{enforced.Keys[0]: key.ARN}, enforced.KeyIDs)
	assert.False(t, enforced.Written.IsZero())
	assert.Equal(t, r.Results[0].Resources, enforced.Resources)
	assert.NotNil(t, enforced.Resources)

	c.Commit()
	version := strings.Replace(strings.TrimSpace(c.Run("--version")), " version", "", 1)
	for _, format := range []string{"markdown", "csv"} {
		page := c.Expect(1, "status", "./...", "--exclude", "a", "--format", format).Stdout
		for _, fact := range []string{strings.TrimSpace(c.Git("rev-parse", "HEAD")), key.ARN, version, "--exclude", "truncated"} {
			assert.Contains(t, page, fact, format)
		}
	}
	for range 2 {
		next := pasteNext(c, c.Expect(0, "status", "./...", "--exclude", "e"))
		require.Zero(t, next.Code, next.Output())
	}
	assert.Contains(t, c.Expect(0, "status", "./...", "--exclude", "e").Stderr, "4 of 4 encrypted, 4 enforced.\nNext: run `tofuseal audit ./... --exclude e`")
}

func TestAManyStackRolloutFitsAScreen(t *testing.T) {
	t.Parallel()
	bucket := aws.NewBucket(t, aws.Locks{})
	c, key := cli.New(t, bucket.Store.Env), aws.FakeKey(t).Flag
	for i := range 20 {
		name := fmt.Sprintf("envs/s%02d", i)
		c.Write(name+"/main.tf", "terraform {\n"+aws.At(bucket.Store, name+".tfstate").Block()+"}\n")
		bucket.Put(name+".tfstate", []byte(cli.Payload(name, 1)))
	}
	withRemote(c)
	fits := func(result programs.Result, code int) programs.Result {
		t.Helper()
		require.Equal(t, code, result.Code, result.Output())
		assert.Less(t, strings.Count(result.Output(), "\n"), 80, "most of it is one diff, and the block for other repositories")
		assert.NotContains(t, result.Output(), "\x1b")
		return result
	}
	command := []string{"run", "encrypt", "./...", "--key", key, "--backup-dir", "my backups", "--dry-run"}
	all := c.Try(append(command, "--verbose")...)
	assert.GreaterOrEqual(t, strings.Count(all.Stderr, "\n+++ "), 19)
	assert.GreaterOrEqual(t, strings.Count(all.Stdout, "\n"), 60)

	waiting := fits(pasteNext(c, fits(c.Try(command...), all.Code)), 3)
	assert.Equal(t, 1, strings.Count(waiting.Stderr, "+++ "))
	c.Commit()
	c.Git("push", "-q", "origin", "main")
	done := fits(pasteNext(c, waiting), 0)
	assert.Regexp(t, `Warning: \S+ is unlocked.*\n  The same goes for .* and 14 more.\n\nAll 20 stacks are done`, done.Stderr)
	assert.Contains(t, done.Stderr, "tofuseal purge ./... --backup-dir 'my backups' --yes")
}

func TestALockWithNoRecordIsShownAndFreedByItsName(t *testing.T) {
	t.Parallel()
	stack, bucket, _ := onS3(t)
	name := aws.StateKey + ".tflock"
	for _, content := range []string{"", "{cut"} {
		bucket.Put(name, []byte(content))
		assert.Equal(t, name, stack.Report(1, "status", "./...").Results[0].Lock.ID, "the state was never written")
		assert.Contains(t, stack.Expect(1, "status").Stdout, name)
		assert.Contains(t, stack.Expect(1, "status", aws.At(bucket.Store, "").URL).Stdout, name)
		assert.Equal(t, []string{"failed locked"}, stack.Report(1, "unlock", "other").Outcomes())
		assert.Equal(t, []string{"changed"}, stack.Report(0, "unlock", name).Outcomes())
		assert.Equal(t, report.LockFree, stack.Report(1, "status").Last().LockStatus)
	}
	bucket.Put(name, []byte(`{"ID":"abc"}`))
	assert.Equal(t, []string{"failed locked"}, stack.Report(1, "unlock", name).Outcomes())
}

func TestChoosingWhatToRestoreAfterAMigration(t *testing.T) {
	t.Parallel()
	stack, bucket, _ := onS3(t, "default")
	key, old := aws.NewKey(t), aws.At(bucket.Store, "").URL
	stack.Run("run", "encrypt", "--key", key.ARN)
	listed := stack.Report(0, "restore").Results
	first, version := listed[0], listed[len(listed)-1]
	assert.Equal(t, map[string]string{first.Keys[0]: key.ARN}, first.KeyIDs)
	for _, choice := range []*report.Result{first, version} {
		assert.EqualValues(t, 1, choice.Serial)
		assert.NotNil(t, choice.Resources)
		assert.Equal(t, cli.Payload("default", 1), stack.Run("pull", "--from", choice.Backup))
	}
	piped := stack.Command("pull", "-")
	piped.Stdin = strings.NewReader(string(bucket.Get(aws.StateKey)))
	output, err := piped.Output()
	require.NoError(t, err)
	assert.Equal(t, cli.Payload("default", 2), string(output))
	assert.Contains(t, stack.Expect(1, "pull", "-").Stderr, "standard input: it is empty")

	stack.Run("run", "migrate", "--to", aws.NewBucket(t, aws.Locks{File: true}).Store.URL)
	assert.Contains(t, stack.Run("restore"), first.Backup)
	moved := stack.Report(0, "status", old).Last()
	assert.Equal(t, []any{report.Moved, report.StageMoved}, []any{moved.Outcome, moved.Stage})

	stack.Write("empty.tfstate", `{"version":4,"terraform_version":"1.9.0","serial":1,"lineage":"lineage-default"}`)
	dropped := stack.Report(0, "restore", "--from", "empty.tfstate", "--dry-run").Last().Difference
	assert.EqualValues(t, 2, dropped.LiveSerial)
	said := stack.Expect(0, "restore", "--from", "empty.tfstate").Output()
	assert.Contains(t, said, "Dropped from the state:\n  "+dropped.Dropped[0])
	assert.NotContains(t, said, fixtures.Canary)

	stack.Run("backup", "--keep", "1")
	assert.NoFileExists(t, filepath.Join(stack.Dir, first.Backup))
}

func TestARecoveryDrillNeedsNoStack(t *testing.T) {
	c := localStacks(t, "a", "b")
	elsewhere, folder := cli.New(t, aws.Env(t), cli.Passphrases), t.TempDir()
	for _, place := range []string{aws.FakeBackups(t).URL, folder} {
		c.Run("backup", "./...", "--backup-dir", place, "--backup-key", "passphrase:old")
		r := elsewhere.Report(0, "verify-decrypt", place)
		assert.Equal(t, times(2, "unchanged"), r.Outcomes())
		assert.Contains(t, r.Messages, "All 2 backups open.")
		wrong := elsewhere.With(map[string]string{"TF_VAR_old": "another-long-passphrase"})
		assert.Equal(t, times(2, "failed wrong-key"), wrong.Report(1, "verify-decrypt", place).Outcomes())
	}
	files, err := filepath.Glob(filepath.Join(folder, "*", "*.tfstate"))
	require.NoError(t, err)
	elsewhere.Report(0, "verify-decrypt", files[0])
	require.NoError(t, os.WriteFile(files[0], []byte("{}"), 0o600))
	require.NoError(t, os.Remove(files[1]))
	assert.Equal(t, []string{"failed damaged", "failed not-found"}, elsewhere.Report(1, "verify-decrypt", folder).Outcomes())
}
