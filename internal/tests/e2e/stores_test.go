package e2e

import (
	"crypto/md5"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/fakes/azure"
	"github.com/tofuseal/tofuseal/fixtures/fakes/gcp"
	"github.com/tofuseal/tofuseal/fixtures/fakes/gitlab"
	"github.com/tofuseal/tofuseal/fixtures/fakes/hcp"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
)

func TestCheckBackendOnEachFake(t *testing.T) {
	t.Parallel()
	for history, stores := range map[string][]site.Store{
		"versioning: on":                    {aws.FakeStore(t), gcp.FakeStore(t), azure.FakeStore(t), gitlab.Store(t)},
		"versioning: this backend has none": {site.Local(t)},
	} {
		for _, store := range stores {
			report := cli.NewStack(t, store).Report(0, "check-backend")
			require.Len(t, report.Results, 3, store.Type)
			assert.Contains(t, report.Results[0].Message, "exclude each other", store.Type)
			assert.Contains(t, report.Last().Message, history, store.Type)
			assert.Empty(t, report.Messages, store.Type)
		}
	}
}

func TestCheckBackendFindsAStoreThatIgnoresConditions(t *testing.T) {
	t.Parallel()
	bucket := lockedBucket(t)
	bucket.IgnoresConditions.Store(true)
	report := cli.New(t, bucket.Store.Env).Report(1, "check-backend", bucket.Store.URL)
	assert.Equal(t, []string{"failed unsafe-store", "failed unsafe-store", "unchanged"}, report.Outcomes())
	assert.Empty(t, bucket.Contents())
}

func TestStatusShowsALockAndUnlockFreesOnlyThatOne(t *testing.T) {
	t.Parallel()
	stack, bucket, _ := onS3(t, "prod")
	// The default workspace's first apply is under way.
	for _, workspace := range []string{"default", "prod"} {
		bucket.Put(stateKeyOf(workspace)+".tflock", rivalLock("on-"+workspace))
	}
	report := stack.Report(0, "status")
	assert.Equal(t, []string{"absent", "unchanged"}, report.Outcomes())
	for _, result := range report.Results {
		assert.Equal(t, "on-"+result.Workspace, result.Lock.ID)
		assert.Contains(t, result.Message, "ana@laptop since 2026-03-04T05:06:07Z")
	}
	assert.Equal(t, times(2, "failed locked"), stack.Report(1, "unlock", "on-").Outcomes())
	assert.Equal(t, []string{"unchanged", "would-change"}, stack.Report(0, "unlock", "on-prod", "--dry-run").Outcomes())
	assert.Equal(t, []string{"unchanged", "changed"}, stack.Report(0, "unlock", "on-prod").Outcomes())
	assert.Nil(t, bucket.Get(stateKeyOf("prod")+".tflock"))
	assert.NotNil(t, bucket.Get(aws.StateKey+".tflock"))
}

func TestTheLockIsHeldFromTheReadToTheReadBack(t *testing.T) {
	t.Parallel()
	stack, bucket, key := onS3(t, "default")
	bucket.Take()
	stack.Report(0, "encrypt-with-fallback", "--key", key)
	var order []string
	for _, call := range bucket.Take() {
		order = append(order, call.Operation+" "+strings.Replace(call.Name, aws.StateKey, "state", 1))
	}
	assert.Regexp(t, "PutObject state.tflock, GetObject state, PutObject state, GetObject state, .*DeleteObject state.tflock", strings.Join(order, ", "))
}

func TestAStateThatBeliesItsDigestIsOnlyRestoredOver(t *testing.T) {
	t.Parallel()
	bucket, key := aws.NewBucket(t, aws.Locks{Table: true}), aws.FakeKey(t)
	stack := cli.NewStack(t, bucket.Store).Seed("default")
	backup := stack.Report(0, "backup", "--key", key.Flag).Last().Backup
	digest, copied := bucket.Digest(aws.StateKey), fixtures.State("lineage-default", 2, 1)
	bucket.Put(aws.StateKey, copied)
	refusal := stack.Report(1, "encrypt-with-fallback", "--key", key.Flag)
	assert.Equal(t, []string{"failed damaged"}, refusal.Outcomes())
	assert.Contains(t, refusal.Last().Hint, aws.StateKey+"-md5")
	assert.Equal(t, []any{copied, digest}, []any{bucket.Get(aws.StateKey), bucket.Digest(aws.StateKey)})

	stack.Report(0, "restore", "--from", backup, "--plaintext")
	assert.Equal(t, cli.Payload("default", 3), stack.Run("pull"))
	assert.Equal(t, fmt.Sprintf("%x", md5.Sum(bucket.Get(aws.StateKey))), bucket.Digest(aws.StateKey))
}

func TestBackupsInABucketArePrunedAndRestored(t *testing.T) {
	t.Parallel()
	folderOf := func(store site.Store) site.Store {
		store.URL = strings.Replace(store.URL, "?", ".backups/?", 1)
		return store
	}
	for _, store := range []site.Store{aws.FakeStore(t), gcp.FakeStore(t), azure.FakeStore(t)} {
		t.Run(store.Type, func(t *testing.T) {
			t.Parallel()
			folder, key := folderOf(store), aws.FakeKey(t)
			// Only the URL's query leads to the bucket.
			stack := cli.New(t, key.Env, store.Env, site.Env{"TOFUSEAL_BACKUP_DIR": folder.URL, "TOFUSEAL_BACKUP_KEY": key.Flag})
			stack.Write("main.tf", "")
			for serial := range uint64(3) {
				stack.Write("terraform.tfstate", cli.Payload("default", serial+1))
				assert.Empty(t, stack.Report(0, "backup", "--keep", "2").Messages)
			}
			assert.False(t, stack.Report(0, "backup", "--keep", "2").Changed())
			listed := stack.Report(0, "restore").Results
			require.Len(t, listed, 2)
			assert.Equal(t, []uint64{3, 2}, []uint64{listed[0].Serial, listed[1].Serial})

			stack.Write("terraform.tfstate", "{")
			stack.Report(0, "restore", "--from", listed[1].Backup)
			assert.Equal(t, cli.Payload("default", 4), stack.Read("terraform.tfstate"))

			beside := cli.NewStack(t, store, stack.Env).Seed("default")
			assert.Contains(t, beside.Report(0, "backup").Messages, "the store that they protect")
		})
	}
}

func TestRestoreFromTheStoresOwnHistory(t *testing.T) {
	t.Parallel()
	for _, store := range []site.Store{aws.FakeStore(t), gcp.FakeStore(t), azure.FakeStore(t), gitlab.Store(t), hcp.RemoteStore(t)} {
		t.Run(store.Type, func(t *testing.T) {
			t.Parallel()
			stack := cli.NewStack(t, store).Seed("default")
			stack.Write("other.json", cli.Payload("other", 1))
			stack.Run("restore", "--from", "other.json", "--force", "--plaintext", "--backup-dir", t.TempDir())
			version := stack.Report(0, "restore").Results[0]
			assert.NotContains(t, version.Message, "0001-01-01")
			assert.Equal(t, []string{"failed lineage-mismatch"}, stack.Report(1, "restore", "--from", version.Backup).Outcomes())
			stack.Report(0, "restore", "--from", version.Backup, "--force", "--plaintext")
			assert.Equal(t, cli.Payload("default", 3), stack.Run("pull"))
		})
	}
}

func TestRestoreBringsBackADeletedWorkspaceFromHistory(t *testing.T) {
	t.Parallel()
	bucket := lockedBucket(t)
	stack := cli.NewStack(t, bucket.Store)
	bucket.Put(stateKeyOf("gone"), []byte(cli.Payload("gone", 6)))
	bucket.Put(stateKeyOf("gone"), []byte(cli.Payload("gone", 7)))
	bucket.Delete(stateKeyOf("gone"))
	older := stack.Report(0, "restore", "--workspace", "gone").Last().Backup
	stack.Report(0, "restore", "--workspace", "gone", "--from", older)
	assert.Equal(t, cli.Payload("gone", 8), string(bucket.Get(stateKeyOf("gone"))), "its serial is above that of the deleted state")
}
