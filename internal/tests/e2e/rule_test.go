package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
)

// These are the parts of the rule that the simulation in ../team cannot reach.

func merge(stack cli.Tofuseal) {
	stack.Commit()
	stack.Git("push", "-q", "origin", "main")
}

// withPrivateKey returns a merged stack whose whole encryption block is where only this checkout has it.
func withPrivateKey(t *testing.T, where string) (stack cli.Tofuseal, bucket *aws.Bucket, takeOut func() cli.Tofuseal) {
	shared, bucket, _ := onS3(t, "default")
	shared.Write(".gitignore", "private.tf\n")
	withRemote(shared)
	block := aws.FakeKey(t).Block("mine") + "method \"aes_gcm\" \"mine\" {\n keys = key_provider.aws_kms.mine\n}\nmethod \"unencrypted\" \"old\" {}\n"
	for _, target := range []string{"state", "plan"} {
		block += target + " {\n method = method.aes_gcm.mine\n fallback {\n method = method.unencrypted.old\n }\n}\n"
	}
	if where == "TF_ENCRYPTION" {
		return shared.With(site.Env{where: block}), bucket, func() cli.Tofuseal { return shared }
	}
	shared.Write(where, "terraform {\nencryption {\n"+block+"}\n}\n")
	return shared, bucket, func() cli.Tofuseal {
		require.NoError(t, os.Remove(filepath.Join(shared.Dir, where)))
		return shared
	}
}

func TestAKeyThatOnlyThisCheckoutHasCountsOnlyInCI(t *testing.T) {
	t.Parallel()
	for _, where := range []string{"TF_ENCRYPTION", "private.tf"} {
		t.Run(where+" on a laptop", func(t *testing.T) {
			t.Parallel()
			stack, bucket, takeOut := withPrivateKey(t, where)
			waiting := stack.Report(3, "encrypt-with-fallback").Last()
			assert.Contains(t, waiting.Message, "the key is configured only in "+where)
			assert.Equal(t, cli.Payload("default", 1), string(bucket.Get(aws.StateKey)))

			// Doing as the hint says finishes the job.
			if where == "TF_ENCRYPTION" {
				require.Contains(t, waiting.Hint, "--write-key")
				stack.Report(3, "run", "encrypt", "--write-key")
				assert.Contains(t, stack.Report(3, "run", "encrypt").Last().Message, "origin/main has it, . gets the key only from TF_ENCRYPTION")
				stack = takeOut()
			} else {
				path := filepath.Join(t.TempDir(), "key.hcl")
				blocks := waiting.Hint[strings.Index(waiting.Hint, "key_provider") : strings.LastIndex(waiting.Hint, "}")+1]
				require.NoError(t, os.WriteFile(path, []byte(blocks), 0o600))
				stack = takeOut()
				stack.Report(3, "run", "encrypt", "--key", path)
			}
			assert.Equal(t, cli.Payload("default", 1), string(bucket.Get(aws.StateKey)))
			merge(stack)
			assert.Equal(t, []string{"key_provider.aws_kms.mine"}, stack.Report(0, "run", "encrypt").Last().Keys)
		})
		t.Run(where+" in CI", func(t *testing.T) {
			t.Parallel()
			stack, _, _ := withPrivateKey(t, where)
			assert.True(t, stack.With(site.Env{"CI": "true"}).Report(0, "encrypt-with-fallback", "--backup-dir", t.TempDir()).Last().Encrypted)
			assert.True(t, stack.Report(0, "re-encrypt", "--older-than", "1ns").Changed(), "a state that is under the key shows that it is shared")
		})
	}
}

func TestWritingAKeyLeavesItsPassphraseOut(t *testing.T) {
	t.Parallel()
	shared, _, _ := onS3(t, "default")
	withRemote(shared)
	const passphrase = "a passphrase that only this laptop has"
	laptop := shared.With(site.Env{"TF_ENCRYPTION": `key_provider "pbkdf2" "mine" { passphrase = "` + passphrase + `" }
method "aes_gcm" "mine" { keys = key_provider.pbkdf2.mine }
method "unencrypted" "old" {}
state {
  method = method.aes_gcm.mine
  fallback { method = method.unencrypted.old }
}
plan {
  method = method.aes_gcm.mine
  fallback { method = method.unencrypted.old }
}`})
	assert.Contains(t, laptop.Expect(3, "run", "encrypt", "--write-key").Output(), "needs TF_VAR_mine_passphrase")
	written := shared.Read("encryption.tf")
	assert.NotContains(t, written, passphrase)
	laptop.Report(3, "run", "encrypt", "--write-key")
	assert.Equal(t, written, shared.Read("encryption.tf"))

	merge(shared)
	assert.Equal(t, []string{"key_provider.pbkdf2.mine"}, shared.With(site.Env{"TF_VAR_mine_passphrase": passphrase}).Report(0, "run", "encrypt").Last().Keys)
}

func TestAReaderDoesNotPassWithAKeyThatGitIgnores(t *testing.T) {
	t.Parallel()
	stack, bucket, key := onS3(t, "default")
	stack.Write(".gitignore", "reader/encryption.tf\n")
	_, config, _ := strings.Cut(stack.Read("backend.tf"), `"s3"`)
	stack.Write("reader/main.tf", "data \"terraform_remote_state\" \"up\" {\n backend = \"s3\"\n config = "+config)
	withRemote(stack)
	stack.Report(3, "run", "encrypt", "--key", key)
	merge(stack)

	assert.Contains(t, stack.Report(3, "run", "encrypt").Last().Message, "gets the key only from reader/encryption.tf, which git ignores")
	assert.Equal(t, cli.Payload("default", 1), string(bucket.Get(aws.StateKey)))
}

func TestAShallowCloneDoesNotTakeItselfForUpToDate(t *testing.T) {
	t.Parallel()
	stack, _, key := onS3(t, "default")
	withRemote(stack)
	for _, code := range []int{3, 0} {
		stack.Report(code, "run", "encrypt", "--key", key)
		merge(stack)
	}
	job := cli.Tofuseal{Program: stack.Program.In(t.TempDir())}
	stack.Git("clone", "-q", "--depth=1", "file://"+strings.TrimSpace(stack.Git("remote", "get-url", "origin")), job.Dir)
	job.Git("checkout", "-q", "--detach")
	job.Report(0, "run", "rotate", "--key", key)

	stack.Report(3, "run", "rotate", "--key", aws.FakeKey(t).Flag)
	merge(stack)
	assert.Contains(t, job.Report(3, "run", "rotate", "--key", key).Last().Message, "does not tell which is newer")
}

func TestTheRuleIsAskedAgainAfterWaitingForALock(t *testing.T) {
	t.Parallel()
	stack, bucket, key := onS3(t, "default")
	withRemote(stack)
	stack.Report(3, "encrypt-with-fallback", "--key", key)
	merge(stack)

	const lockKey = aws.StateKey + ".tflock"
	bucket.Put(lockKey, rivalLock("theirs"))
	tries := 0
	bucket.Intercept(func(call aws.Call) *aws.Fault {
		if call.Name == lockKey && call.Operation == "PutObject" {
			if tries++; tries == 2 {
				stack.Git("push", "-q", "--force", "origin", "HEAD~1:main")
				bucket.Delete(lockKey)
			}
		}
		return nil
	})
	assert.Equal(t, []string{"waiting unmerged"}, stack.Report(3, "encrypt-with-fallback", "--lock-timeout", "1m").Outcomes())
	assert.Equal(t, cli.Payload("default", 1), string(bucket.Get(aws.StateKey)))
	assert.Nil(t, bucket.Get(lockKey))
}

func TestAChangeThatAffectsNobodyDoesNotWait(t *testing.T) {
	t.Parallel()
	stack, _, _ := onS3(t, "default")
	withRemote(stack)
	key := aws.FakeKey(t)
	stack.Report(3, "run", "encrypt", "--key", key.Flag)
	merge(stack)

	stack.Write("encryption.tf", "# A comment that is not merged.\n"+stack.Read("encryption.tf"))
	assert.True(t, stack.Report(0, "run", "encrypt").Last().Encrypted)

	// The dropped fallback is not merged either, and there is a reader that may read anything.
	stack.Write("reader/main.tf", "variable \"where\" {}\ndata \"terraform_remote_state\" \"any\" {\n backend = \"s3\"\n config = var.where\n}\n")
	assert.Equal(t, []string{"changed"}, stack.Report(0, "run", "rotate", "--older-than", "1ns").Outcomes("re-encrypt"))
	assert.Equal(t, []string{"waiting readers"}, stack.Report(3, "run", "rotate", "--key", aws.FakeKey(t).Flag).Outcomes("re-encrypt"))
}
