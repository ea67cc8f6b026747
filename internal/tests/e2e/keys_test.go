package e2e

import (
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
	"github.com/tofuseal/tofuseal/fixtures/fakes/transit"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/internal/fault"
)

func TestAnOldKeyVersionCanBeRetired(t *testing.T) {
	t.Parallel()
	for _, newKey := range []func(testing.TB) site.Key{gcp.Key, azure.Key, transit.Fake} {
		key := newKey(t)
		stack := cli.NewStack(t, site.Store{}, key.Env).Seed("default")
		before := stack.Report(0, "run", "encrypt", "--key", key.Flag).Last().KeyVersions
		key.Rotate()
		rotated := stack.Report(0, "re-encrypt").Last()
		assert.EqualValues(t, 3, rotated.Serial, key.Type)
		if key.Type != "gcp_kms" { // It tells only whether the version is the primary one.
			assert.NotEqual(t, before, rotated.KeyVersions, key.Type)
		}
		key.DisableOld()
		stack.Report(0, "verify-decrypt")
		assert.False(t, stack.Report(0, "re-encrypt").Changed(), key.Type)
	}
}

func TestAnEncryptionContextCanBeAddedToAKeyInUse(t *testing.T) {
	t.Parallel()
	stack, _ := onLocal(t, "default")
	provider := aws.FakeKey(t).Block("main")
	stack.Write("versions.tf", handWritten(provider, "aws_kms"))
	stack.Report(0, "run", "encrypt")
	stack.Write("versions.tf", strings.Replace(stack.Read("versions.tf"), "kms_key_id", "encryption_context = { team = \"a\" }\nkms_key_id", 1))
	stack.Report(0, "verify-decrypt")
	assert.Contains(t, stack.Report(0, "re-encrypt", "--dry-run").Messages, "needs OpenTofu 1.13", "with no required_version")
	stack.Write("required.tofu", "terraform { required_version = \">= 1.13\" }\n")
	assert.NotContains(t, stack.Report(0, "re-encrypt", "--dry-run").Messages, "needs OpenTofu")
	stack.Write("required.tofu", "terraform { required_version = \">= 1.9\" }\n")
	report := stack.Report(0, "re-encrypt")
	assert.Equal(t, []string{"changed"}, report.Outcomes())
	assert.Contains(t, report.Messages, "1.13")
	assert.False(t, stack.Report(0, "re-encrypt").Changed())
}

func TestEnforcedWithAPlaintextFallbackTouchesNothing(t *testing.T) {
	t.Parallel()
	stack, key := onLocal(t, "default")
	stack.Report(0, "encrypt-with-fallback", "--key", key, "--config-only")
	stack.Write("encryption.tf", strings.Replace(stack.Read("encryption.tf"), "state {", "state {\nenforced = true", 1))
	files := stack.Files()
	assert.Equal(t, fault.Config, stack.Report(2, "run", "encrypt").Last().Reason)
	assert.Equal(t, files, stack.Files())
}

func TestEnforcedGivesWayToAPlaintextFallback(t *testing.T) {
	t.Parallel()
	stack, key := onLocal(t, "default")
	stack.Report(0, "run", "encrypt", "--key", key)
	stack.Write("terraform.tfstate.d/late/terraform.tfstate", cli.Payload("late", 1))
	stack.Report(0, "encrypt-with-fallback")
	assert.Contains(t, stack.Read("encryption.tf"), "method.unencrypted")
	assert.NotContains(t, stack.Read("encryption.tf"), "enforced = true", "tofu refuses the two together")
}

func TestAKeyThatCannotDecryptTouchesNothing(t *testing.T) {
	t.Parallel()
	stack, bucket, _ := onS3(t, "default")
	key, files := aws.NewKey(t), stack.Files()
	key.Deny("Decrypt")
	bucket.Take()
	assert.Equal(t, []string{"failed permission-denied"}, stack.Report(1, "encrypt-with-fallback", "--key", key.ARN).Outcomes())
	assert.Zero(t, bucket.Count("PutObject"))
	assert.Equal(t, files, stack.Files())
}

func TestAKeyTakesItsOwnRole(t *testing.T) {
	t.Parallel()
	stack, bucket, _ := onS3(t, "default")
	key, role := aws.NewKey(t), aws.NewRole(t)
	stack.Write("key.hcl", strings.Replace(key.Site.Block("central"), "kms_key_id", fmt.Sprintf("assume_role = { role_arn = %q }\nkms_key_id", role.ARN), 1))
	stack.Report(0, "run", "encrypt", "--key", "key.hcl")
	for signer, calls := range map[string][]aws.Call{role.AccessKey: key.Take(), aws.AccessKey: bucket.Take()} {
		require.NotEmpty(t, calls)
		for _, call := range calls {
			assert.Equal(t, signer, call.AccessKey, call.Operation)
		}
	}
}

// GitLab's OpenTofu component sets the whole configuration in TF_ENCRYPTION, under one fixed name.
func TestGitLabsAutoEncryptionCanBeRotated(t *testing.T) {
	t.Parallel()
	const name = "gitlab_tofu_auto_encryption"
	provider := func(passphrase string) string {
		return fmt.Sprintf("key_provider \"pbkdf2\" %q {\npassphrase = \"%s%s-passphrase\"\niterations = 200000\nhash_function = \"sha256\"\n}\n", name, fixtures.Canary, passphrase)
	}
	auto := func(passphrase string) site.Env {
		return site.Env{"TF_ENCRYPTION": provider(passphrase) +
			fmt.Sprintf("method \"aes_gcm\" %[1]q { keys = key_provider.pbkdf2.%[1]s }\nstate { method = method.aes_gcm.%[1]s }", name)}
	}
	server, kms := gitlab.New(t), aws.FakeKey(t)
	address := server.Address("prod")
	stack := cli.NewStack(t, site.Store{Type: "http"}, server.Store("prod").Env, kms.Env, site.Env{
		"TF_HTTP_ADDRESS": address, "TF_HTTP_LOCK_ADDRESS": address + "/lock", "TF_HTTP_UNLOCK_ADDRESS": address + "/lock",
		"TF_HTTP_LOCK_METHOD": "POST", "TF_HTTP_UNLOCK_METHOD": "DELETE",
	})
	stack.With(auto("first")).Seed("default")

	stack.Write("former.hcl", provider("first"))
	assert.Equal(t, []string{"key_provider.pbkdf2." + name}, stack.With(auto("second")).Report(0, "run", "rotate", "--from-key", "former.hcl").Last().Keys)
	assert.Equal(t, cli.Payload("default", 2), stack.With(auto("second")).Run("pull"))

	stack.Write("former.hcl", provider("second"))
	stack.Report(0, "re-encrypt", "--key", kms.Flag, "--from-key", "former.hcl")
	assert.Equal(t, cli.Payload("default", 3), stack.Run("pull"))
}

func TestAnEncryptedErroredStateIsRestored(t *testing.T) {
	t.Parallel()
	stack, key := onLocal(t, "default")
	stack.Report(0, "run", "encrypt", "--key", key)
	stack.Write("errored.tfstate", string(fixtures.State("lineage-default", 2, 9)))
	stack.Report(0, "encrypt-with-fallback", "errored.tfstate", "--key", key)
	stack.Report(0, "restore", "--from", "errored.tfstate")
	assert.Equal(t, string(fixtures.State("lineage-default", 4, 9)), stack.Run("pull"))
	assert.Contains(t, stack.Read("terraform.tfstate"), `"serial":4,`, "GitLab goes by the serial outside the envelope")

	stack.Write("errored.tfstate", cli.Payload("other", 9))
	stack.Report(0, "encrypt-with-fallback", "errored.tfstate", "--key", key)
	live := stack.Read("terraform.tfstate")
	assert.Equal(t, []string{"failed lineage-mismatch"}, stack.Report(1, "restore", "--from", "errored.tfstate").Outcomes())
	assert.Equal(t, live, stack.Read("terraform.tfstate"))
}
