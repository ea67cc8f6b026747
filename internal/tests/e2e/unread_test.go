package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/internal/audit"
)

// withPlaintextVersions returns an encrypted stack whose bucket has three plaintext versions.
func withPlaintextVersions(t *testing.T) (_ cli.Tofuseal, _ *aws.Bucket, object string) {
	stack, bucket, key := onS3(t)
	object = bucket.Store.Args["key"].AsString()
	for serial := range uint64(3) {
		bucket.Put(object, []byte(cli.Payload("default", serial+1)))
	}
	stack.Run("run", "encrypt", "--key", key)
	return stack, bucket, object
}

func TestAnArchivedVersionIsNotCleanAndHidesNoOther(t *testing.T) {
	t.Parallel()
	stack, bucket, object := withPlaintextVersions(t)
	bucket.Transition(object, aws.Storage{Class: "GLACIER"})
	purged := stack.Report(3, "purge", "--yes")
	assert.Equal(t, []string{"unchanged", "changed", "changed", "waiting retained"}, purged.Outcomes())
	assert.Contains(t, purged.Last().Message, "cannot be read: archived in GLACIER; restore it")
	assert.Contains(t, purged.Last().Hint, "--version-id")

	found := stack.Report(1, "audit").Audit.Findings
	require.Len(t, found, 1)
	assert.Equal(t, audit.UnreadCopy, found[0].Rule)
	stack.Run("audit", "--ignore", "unread-copy")
	stack.Run("purge", "--yes", "--ignore", "unread-copy")
	stack.Expect(3, "purge", "--yes", "--ignore", "replicated-state")
	stack.Expect(2, "purge", "--ignore", "everything")
}

func TestARefusedVersionHidesNoOther(t *testing.T) {
	t.Parallel()
	stack, bucket, object := withPlaintextVersions(t)
	reads := 0
	bucket.Intercept(func(call aws.Call) *aws.Fault {
		if call.Operation == "GetObject" && call.Name == object {
			if reads++; reads == 2 { // The first is of the live state.
				return aws.Denied()
			}
		}
		return nil
	})
	audited := stack.Report(1, "audit", "--parallel", "1").Audit
	require.Len(t, audited.Findings, 1)
	assert.Len(t, audited.Findings[0].Versions, 2)
	require.Len(t, audited.NotChecked, 1)
	assert.True(t, audited.NotChecked[0].Failed)
}

func TestAReplicatedStateIsNotClean(t *testing.T) {
	t.Parallel()
	stack, bucket, _ := withPlaintextVersions(t)
	bucket.Replication = "COMPLETED"
	assert.Contains(t, stack.Report(3, "purge", "--yes").Last().Message, "S3 replicates it to another bucket")
	assert.Regexp(t, `replicated-state .*S3 replicates it`, stack.Expect(1, "audit").Stdout)
	stack.Run("purge", "--yes", "--ignore", "replicated-state")
	stack.Run("audit", "--ignore", "replicated-state")
}
