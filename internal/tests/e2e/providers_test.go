package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/fakes/azure"
	"github.com/tofuseal/tofuseal/fixtures/fakes/externalkey"
	"github.com/tofuseal/tofuseal/fixtures/fakes/gcp"
	"github.com/tofuseal/tofuseal/fixtures/fakes/transit"
	"github.com/tofuseal/tofuseal/fixtures/harness/calls"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
)

func TestRotationRewritesExactlyTheStatesThatAreBehind(t *testing.T) {
	t.Parallel()
	for _, key := range []site.Key{aws.FakeKey(t), gcp.Key(t), azure.Key(t), transit.Fake(t)} {
		t.Run(key.Type, func(t *testing.T) {
			t.Parallel()
			bucket := lockedBucket(t)
			stack := cli.NewStack(t, bucket.Store, key.Env).Seed("default", "prod")
			stack.Report(0, "run", "encrypt", "--key", key.Flag)
			key.Rotate()
			stack.Report(0, "re-encrypt", "--workspace", "prod")
			status := stack.Report(0, "status").Results
			assert.Contains(t, status[0].Message, "behind")
			assert.NotContains(t, status[1].Message, "behind")
			if key.Type != "gcp_kms" { // Cloud KMS says only whether the version is the primary one.
				assert.NotEqual(t, status[0].KeyVersions, status[1].KeyVersions)
			}
			if key.DisableOld == nil {
				assert.Equal(t, []string{"changed", "unchanged"}, stack.Report(0, "run", "rotate").Outcomes("re-encrypt"))
				return
			}
			stack.Write("old.tfstate", string(bucket.Get(aws.StateKey)))
			assert.Equal(t, []string{"changed", "unchanged"}, stack.Report(0, "run", "rotate").Outcomes("re-encrypt"))
			key.DisableOld()
			bucket.Take()
			assert.False(t, stack.Report(0, "run", "rotate").Changed())
			assert.Zero(t, bucket.Count("PutObject"))
			assert.Equal(t, []string{"failed key-disabled"}, stack.Report(1, "verify-decrypt", "old.tfstate", "--key", key.Flag).Outcomes())
		})
	}
}

func TestEachKeyFormLeadsToTheNext(t *testing.T) {
	t.Parallel()
	alias := aws.NewKey(t)
	alias.Site.Flag = "aws:" + alias.Alias
	stack, first := onLocal(t, "default")
	stack.Report(0, "run", "encrypt", "--key", first)
	for i, key := range []site.Key{gcp.Key(t), azure.Key(t), transit.Fake(t), externalkey.Key(t), alias.Site} {
		stack = stack.With(key.Env)
		keys := stack.Report(0, "run", "rotate", "--key", key.Flag).Last().Keys
		require.Len(t, keys, 1)
		assert.Contains(t, keys[0], key.Type)
		assert.Equal(t, 1, strings.Count(stack.Read("encryption.tf"), `key_provider "`))
		assert.Equal(t, cli.Payload("default", uint64(i+3)), stack.Run("pull"))
	}
	stack.AssertNoSecret()
}

func TestAnotherSpellingOfThePrimaryChangesNothing(t *testing.T) {
	t.Parallel()
	stack, _ := onLocal(t, "default")
	key := aws.NewKey(t)
	stack.Write("versions.tf", handWritten(strings.Replace(key.Site.Block("main"), key.ARN, key.ID, 1), "aws_kms"))
	stack.Report(0, "run", "encrypt")
	assert.False(t, stack.Report(0, "run", "rotate", "--key", key.ARN).Changed())
}

func TestEachKeyServiceIsRetriedAndItsRefusalsAreNamed(t *testing.T) {
	t.Parallel()
	google, vault, bao := gcp.NewFakeKey(t), azure.NewKey(t, 0), transit.NewFakeKey(t)
	for log, keys := range map[*calls.Log][2]site.Key{
		&google.Log: {google.Key, gcp.Key(t)}, &vault.Log: {vault.Key, azure.Key(t)}, &bao.Log: {bao.Key, transit.Fake(t)},
	} {
		key, other := keys[0], keys[1]
		t.Run(key.Type, func(t *testing.T) {
			t.Parallel()
			stack := cli.NewStack(t, site.Store{}, key.Env).Seed("default")
			log.Plan(1, calls.Throttled)
			log.Plan(3, calls.Throttled)
			name := stack.Report(0, "run", "encrypt", "--key", key.Flag, "--key-name", "main").Last().Keys[0]
			wrong := stack.Report(1, "verify-decrypt", "terraform.tfstate", "--key", other.Flag, "--key-name", "main")
			assert.Equal(t, []string{"failed wrong-key"}, wrong.Outcomes())
			assert.Contains(t, wrong.Last().Message, name)
			log.Deny("decrypt")
			assert.Equal(t, []string{"failed permission-denied"}, stack.Report(1, "verify-decrypt").Outcomes())
		})
	}
}
