package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/internal/fault"
)

// handWritten is an encryption block as its owner wrote it, around a provider named main.
func handWritten(provider, providerType string) string {
	return "terraform {\n  encryption {\n" + provider + "    # Ours.\n    method \"aes_gcm\" \"main\" {\n      keys = key_provider." + providerType +
		".main\n    }\n    state { method = method.aes_gcm.main }\n  }\n}\n"
}

func TestAnExistingProviderKeepsItsName(t *testing.T) {
	t.Parallel()
	stack, _ := onLocal(t, "default")
	key := aws.FakeKey(t)
	stack.Write("versions.tf", handWritten(key.Block("main"), "aws_kms"))
	assert.Equal(t, []string{"key_provider.aws_kms.main"}, stack.Report(0, "run", "encrypt", "--key", key.Flag).Last().Keys)
	assert.False(t, stack.Report(0, "run", "rotate", "--key", key.Flag).Changed())
	assert.Contains(t, stack.Read("versions.tf"), "# Ours.")

	assert.Equal(t, []string{"key_provider.aws_kms.default"}, stack.Report(0, "run", "rotate", "--key", key.Flag, "--key-name", "default").Last().Keys)
	files := stack.Files()
	assert.Equal(t, fault.Usage, stack.Report(2, "run", "rotate", "--key", aws.FakeKey(t).Flag, "--key-name", "default").Last().Reason)
	assert.Equal(t, files, stack.Files())

	stack.Write("versions.tf", strings.ReplaceAll(stack.Read("versions.tf"), "default", "renamed"))
	result := stack.Report(1, "verify-decrypt").Last()
	assert.Equal(t, fault.RenamedProvider, result.Reason)
	assert.Contains(t, result.Hint, `encrypted_metadata_alias = "key_provider.aws_kms.default"`)
	assert.Equal(t, []string{"key_provider.aws_kms.renamed"}, stack.Report(0, "re-encrypt", "--from-key", key.Flag).Last().Keys)
}

func TestAPassphraseChangesUnderTheSameName(t *testing.T) {
	t.Parallel()
	stack, _ := onLocal(t, "default")
	stack.Report(0, "run", "encrypt", "--key", "passphrase:new")
	changed := stack.With(site.Env{"TF_VAR_old": stack.Env["TF_VAR_new"], "TF_VAR_new": "the-next-passphrase"})
	assert.Equal(t, []string{"changed"}, changed.Report(0, "run", "rotate", "--from-key", "passphrase:old").Outcomes("re-encrypt"))
	assert.Equal(t, cli.Payload("default", 3), changed.Run("pull"))
}

func TestKeysThatDependOnTheWorkspace(t *testing.T) {
	t.Parallel()
	stack, single := onLocal(t, "default", "prod")
	one, other := aws.FakeKey(t), aws.FakeKey(t)
	provider := strings.Replace(one.Block("main"), `"`+one.Flag+`"`, `terraform.workspace == "prod" ? "`+other.Flag+`" : "`+one.Flag+`"`, 1)
	stack.Write("versions.tf", handWritten(provider, "aws_kms"))
	stack.Report(0, "run", "encrypt")
	bare := cli.New(t, stack.Env)
	assert.Equal(t, cli.Payload("default", 2), bare.Run("pull", stack.Dir+"/terraform.tfstate", "--key", one.Flag))
	assert.Equal(t, cli.Payload("prod", 2), bare.Run("pull", stack.Dir+"/terraform.tfstate.d/prod/terraform.tfstate", "--key", other.Flag))
	for _, key := range []string{single, one.Flag} {
		assert.Contains(t, stack.Report(2, "run", "rotate", "--key", key).Last().Message, "depends on the workspace")
	}
}

func TestTheOldKeyStaysWhileAnyStateIsUnderIt(t *testing.T) {
	t.Parallel()
	stack, old := onLocal(t, "default", "prod")
	stack.Report(0, "run", "encrypt", "--key", old)
	stack.Report(0, "re-encrypt", "--key", aws.FakeKey(t).Flag, "--workspace", "prod")
	files := stack.Files()
	refusal := stack.Report(1, "drop-fallback", "--workspace", "prod").Results[0]
	assert.Equal(t, "default", refusal.Workspace)
	assert.Contains(t, refusal.Hint, "re-encrypt")
	assert.Equal(t, files, stack.Files())

	stack.Report(0, "re-encrypt")
	stack.Report(0, "drop-fallback")
	assert.NotContains(t, stack.Read("encryption.tf"), old)
}

func TestStatusFlagsTwoKeysUnderOneName(t *testing.T) {
	t.Parallel()
	stack, first := onLocal(t, "default")
	stack.Report(0, "encrypt-with-fallback", "--key", first, "--key-name", "first")
	stack.Report(0, "re-encrypt", "--key", aws.FakeKey(t).Flag, "--key-name", "second")
	const flagged = "two keys of the chain store their metadata as key_provider.aws_kms.second"
	assert.NotContains(t, stack.Report(0, "status").Last().Message, flagged)
	const block = `key_provider "aws_kms" "first" {`
	stack.Write("encryption.tf", strings.Replace(stack.Read("encryption.tf"), block, block+"\nencrypted_metadata_alias = \"key_provider.aws_kms.second\"", 1))
	assert.Contains(t, stack.Report(0, "status").Last().Message, flagged)
}

func TestOlderThanRewritesByAge(t *testing.T) {
	t.Parallel()
	stack, key := onLocal(t, "default", "prod")
	stack.Report(0, "run", "encrypt", "--key", key)
	long := time.Now().AddDate(0, 0, -91)
	require.NoError(t, os.Chtimes(filepath.Join(stack.Dir, "terraform.tfstate"), long, long))
	assert.Equal(t, []string{"changed", "unchanged"}, stack.Report(0, "run", "rotate", "--older-than", "90d").Outcomes("re-encrypt"))
	assert.False(t, stack.Report(0, "run", "rotate", "--older-than", "90d").Changed())
}

func TestReadingNeedsOnlyDecryptButDroppingNeedsWhatTofuDoes(t *testing.T) {
	t.Parallel()
	stack, _ := onLocal(t, "default")
	key := aws.NewKey(t)
	stack.Report(0, "encrypt-with-fallback", "--key", key.Site.Flag)
	key.Deny("GenerateDataKey")
	stack.Report(0, "verify-decrypt")
	stack.Report(0, "status")
	assert.Equal(t, []string{"failed permission-denied"}, stack.Report(1, "drop-fallback").Outcomes())
	assert.Contains(t, stack.Read("encryption.tf"), "fallback")
}
