package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/internal/disk"
)

// byFile returns the outcome for each file below the stack.
func byFile(stack cli.Tofuseal, r cli.Report) map[string]string {
	outcomes := map[string]string{}
	for i, outcome := range r.Outcomes() {
		if location := r.Results[i].Location; filepath.IsAbs(location) && !r.Results[i].Encrypted {
			outcomes[disk.Relative(stack.Dir, location)] = outcome
		}
	}
	return outcomes
}

func TestPurgeLeavesWhatMayBeNeeded(t *testing.T) {
	t.Parallel()
	state := func(serial uint64, change int) string { return string(fixtures.State("lineage", serial, change)) }
	stack, key := onLocal(t)
	stack.Write("terraform.tfstate", state(5, 5))
	stack.Run("backup", "--plaintext")
	stack.Run("run", "encrypt", "--key", key)
	stack.Run("run", "rotate", "--key", aws.FakeKey(t).Flag)
	files := map[string]struct{ content, outcome string }{
		"old/copy.json": {state(4, 4), "changed"},
		"pulled":        {"\ufeff" + strings.ReplaceAll(state(5, 5), ",", ",\r\n  "), "changed"},
		"cut":           {state(3, 900)[:500], "changed"},
		// The live serial is 7 by now, but only because of tofuseal.
		"errored.tfstate":            {state(6, 6), "unchanged newer"},
		"old/errored.tfstate":        {state(4, 3), "changed"},
		"diverged":                   {state(5, 6), "unchanged newer"},
		"ahead":                      {state(8, 5), "unchanged newer"},
		"foreign":                    {cli.Payload("other", 1), "unchanged lineage-mismatch"},
		"clone/terraform.tfstate":    {state(1, 1), "unchanged may-be-live"},
		"clone/errored.tfstate":      {state(2, 2), "unchanged may-be-live"},
		"states/clone.json":          {state(1, 1), "unchanged may-be-live"},
		"unknown/terraform.tfstate":  {state(1, 1), "unchanged may-be-live"},
		"fixtures/deep/example.json": {state(1, 1), ""},
	}
	stack.Write("clone/main.tf", "terraform {\n  backend \"local\" { path = \"../states/clone.json\" }\n}\n")
	for name, file := range files {
		stack.Write(name, file.content)
	}
	elsewhere := byFile(stack, stack.Report(0, "purge", "--backup-dir", t.TempDir()))
	assert.Equal(t, "unchanged newer", elsewhere["errored.tfstate"], "with no backups to tell the story")
	outcomes := byFile(stack, stack.Report(0, "purge", "--yes", "--skip-files", "fixtures"))
	after := stack.Files()
	for name, file := range files {
		assert.Equal(t, file.outcome, outcomes[name], name)
		assert.Equal(t, file.outcome != "changed", after[name] == file.content, name)
	}
	for name, content := range after {
		assert.False(t, strings.HasPrefix(name, ".tofuseal/") && strings.Contains(content, fixtures.Canary), "the plaintext backup %s is left", name)
	}
	assert.Equal(t, "changed", byFile(stack, stack.Report(0, "purge", "--yes", "--adopt", "lineage-other"))["foreign"])
	stack.Run("verify-lineage")
}

func TestPurgeDeletesNothingWithoutAGoodStateAndABackup(t *testing.T) {
	t.Parallel()
	stack, bucket, key := onS3(t, "default")
	stack.Write("pulled", cli.Payload("default", 1))
	assert.Equal(t, []string{"failed not-encrypted"}, stack.Report(1, "purge", "--yes").Outcomes())
	stack.Run("run", "encrypt", "--key", key)
	assert.Equal(t, []string{"failed usage"}, stack.With(site.Env{"CI": "true"}).Report(2, "purge", "--yes").Outcomes())
	assert.False(t, stack.Report(0, "purge", "--yes", "--dry-run").Changed())

	full := aws.NewBucket(t, aws.Locks{})
	full.Deny("PutObject")
	unsaved := stack.Report(1, "purge", "--yes", "--backup-dir", "s3://"+full.Name()+"/")
	assert.False(t, unsaved.Changed())
	assert.Contains(t, unsaved.Messages, "The copy is still there.")

	live := bucket.Get(aws.StateKey)
	bucket.Put(aws.StateKey, live[:len(live)/2])
	assert.Equal(t, []string{"failed damaged"}, stack.Report(1, "purge", "--yes").Outcomes())
	assert.Contains(t, findings(stack.Report(1, "audit")), "plaintext-history store")
	bucket.Put(aws.StateKey, live)
	assert.Len(t, bucket.Contents()[aws.StateKey], 4)
	assert.Equal(t, cli.Payload("default", 1), stack.Read("pulled"))

	bucket.Deny("DeleteObject")
	assert.Contains(t, stack.Report(1, "purge", "--yes").Outcomes(), "failed permission-denied")
	files := stack.Files()
	stack.Report(1, "purge", "--yes")
	assert.Equal(t, files, stack.Files(), "a rerun reuses its backups")
}

func TestPurgeLeavesTheVersionsOfAnotherLineage(t *testing.T) {
	t.Parallel()
	stack, bucket, key := onS3(t)
	bucket.Put(aws.StateKey, []byte(cli.Payload("before", 9)))
	bucket.Put(aws.StateKey, []byte(cli.Payload("default", 1)))
	stack.Run("run", "encrypt", "--key", key)
	assert.Equal(t, []string{"unchanged", "changed", "unchanged lineage-mismatch"}, stack.Report(0, "purge", "--yes").Outcomes())
	left := stack.Report(1, "audit").Audit.Findings
	require.Len(t, left, 1)
	assert.Equal(t, []string{"lineage-before"}, left[0].Names)
	assert.Equal(t, []string{cli.Payload("before", 9)}, purged(stack, stack.Report(0, "purge", "--yes", "--adopt", "lineage-before")))
	assert.Len(t, bucket.Contents()[aws.StateKey], 1)
}

func TestADeletedWorkspaceIsAuditedAndPurgedOnlyIfAdopted(t *testing.T) {
	t.Parallel()
	const goneKey = "env:/gone/" + aws.StateKey
	stack, bucket, key := onS3(t, "default", "gone")
	bucket.Delete(goneKey)
	bucket.Put("env:/another/stack.tfstate", []byte(cli.Payload("another", 1)))
	bucket.Delete("env:/another/stack.tfstate")
	stack.Run("run", "encrypt", "--key", key)
	left := stack.Report(0, "purge", "--yes")
	assert.Equal(t, []string{"unchanged", "changed", "unchanged lineage-mismatch"}, left.Outcomes())
	assert.Contains(t, left.Last().Message, `--adopt "lineage-gone"`)

	found := stack.Report(1, "audit").Audit
	require.Len(t, found.Findings, 1)
	assert.Equal(t, "gone", found.Findings[0].Workspace)
	assert.Contains(t, found.Secrets[0].State, goneKey)
	stack.Run("audit", "--workspace", "default")
	assert.Contains(t, stack.Run("audit", "s3://"+bucket.Name()+"/"), "a prefix lists only live states")
	assert.Equal(t, []string{"plaintext-history store"}, findings(stack.Report(1, "audit", "s3://"+bucket.Name()+"/"+goneKey)))

	adopted := stack.Report(0, "purge", "--yes", "--adopt", "lineage-gone")
	assert.Equal(t, []string{cli.Payload("gone", 1)}, purged(stack, adopted))
	assert.Equal(t, found.Secrets, adopted.Secrets)
	stack.Run("audit")
	stack.Run("verify-lineage")
}

func TestTheCountReadsFewVersions(t *testing.T) {
	t.Parallel()
	stack, bucket, key := onS3(t)
	for serial := range uint64(100) {
		bucket.Put(aws.StateKey, []byte(cli.Payload("default", serial)))
	}
	result := stack.Expect(0, "encrypt-with-fallback", "--key", key)
	assert.Regexp(t, "100 plaintext copies remain.*\n  tofuseal purge --yes\n$", result.Stderr)
	for range 50 {
		bucket.Put(aws.StateKey, bucket.Get(aws.StateKey))
	}
	bucket.Take()
	assert.Equal(t, 100, stack.Report(0, "run", "rotate").Remaining.Copies)
	assert.LessOrEqual(t, bucket.Count("GetObject"), 10)
}
