package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
)

// onLocal returns a local stack with plaintext workspaces, and a KMS key's flag.
func onLocal(t *testing.T, workspaces ...string) (cli.Tofuseal, string) {
	key := aws.FakeKey(t)
	return cli.NewStack(t, site.Store{}, key.Env, cli.Passphrases).Seed(workspaces...), key.Flag
}

// onS3 is like onLocal, on the fake bucket.
func onS3(t *testing.T, workspaces ...string) (cli.Tofuseal, *aws.Bucket, string) {
	bucket := aws.NewBucket(t, aws.Locks{File: true})
	return cli.NewStack(t, bucket.Store, cli.Passphrases).Seed(workspaces...), bucket, aws.FakeKey(t).Flag
}

func times(count int, outcome string) []string { return slices.Repeat([]string{outcome}, count) }

func TestRunEncryptCarriesEveryWorkspace(t *testing.T) {
	t.Parallel()
	stack, bucket, key := onS3(t, "default", "prod", "staging")
	report := stack.With(site.Env{"TF_WORKSPACE": "prod"}).Report(0, "run", "encrypt", "--key", key)
	assert.Equal(t, times(9, "changed"), report.Outcomes("backup", "encrypt-with-fallback", "drop-fallback"))
	assert.Equal(t, times(3, "unchanged unpinned"), report.Outcomes("verify-lineage"))
	assert.Equal(t, times(6, "unchanged"), report.Outcomes("re-encrypt", "verify-decrypt"))
	for _, result := range report.Of("verify-decrypt") {
		assert.True(t, result.Encrypted)
		assert.Contains(t, result.Message, "equals its backup")
		assert.Equal(t, cli.Payload(result.Workspace, 2), stack.Run("pull", "--workspace", result.Workspace))
		assert.Equal(t, cli.Payload(result.Workspace, 1), stack.Run("pull", result.Backup))
	}
	assert.Equal(t, 2, strings.Count(stack.Read("encryption.tf"), "enforced = true"))
	assert.NotContains(t, stack.Read("encryption.tf"), "unencrypted")
	stack.AssertNoSecret()

	files := stack.Files()
	bucket.Take()
	for _, command := range [][]string{{"run", "encrypt", "--key", key}, {"run", "rotate", "--key", key}, {"run", "rotate"}, {"encrypt-with-fallback"}} {
		require.False(t, stack.Report(0, command...).Changed(), command)
	}
	assert.Zero(t, bucket.Count("PutObject", "DeleteObject"), "a second run takes no lock and makes no write")
	assert.Equal(t, files, stack.Files())
}

func TestEachStepAloneIsSafeToRunTwice(t *testing.T) {
	t.Parallel()
	stack, key := onLocal(t, "default", "prod")
	next := aws.FakeKey(t).Flag
	for _, step := range []struct {
		command []string
		first   string
	}{
		{[]string{"backup", "--key", key}, "changed"},
		{[]string{"verify-lineage"}, "unchanged"},
		{[]string{"encrypt-with-fallback", "--key", key}, "changed"},
		{[]string{"backup"}, "changed"},
		{[]string{"re-encrypt"}, "unchanged"},
		{[]string{"drop-fallback"}, "changed"},
		{[]string{"encrypt-with-fallback", "--key", key}, "unchanged"},
		{[]string{"re-encrypt", "--key", next}, "changed"},
		{[]string{"verify-decrypt"}, "unchanged"},
		{[]string{"drop-fallback"}, "changed"},
		{[]string{"decrypt"}, "changed"},
	} {
		if step.first == "changed" {
			files := stack.Files()
			require.Equal(t, times(2, "would-change"), stack.Report(0, append(step.command, ".", "--dry-run")...).Outcomes(), step.command)
			require.Equal(t, files, stack.Files(), "a dry run of %s", step.command)
		}
		require.Equal(t, times(2, step.first), stack.Report(0, step.command...).Outcomes(), step.command)
		files := stack.Files()
		require.Equal(t, times(2, "unchanged"), stack.Report(0, step.command...).Outcomes(), step.command)
		require.Equal(t, files, stack.Files(), "a second %s", step.command)
	}
	assert.Equal(t, cli.Payload("default", 4), stack.Read("terraform.tfstate"))
	assert.NotContains(t, stack.Read("encryption.tf"), "key_provider")
}

func TestADryRunOfAChainShowsEveryStep(t *testing.T) {
	t.Parallel()
	stack, bucket, key := onS3(t, "default")
	files, contents := stack.Files(), bucket.Contents()
	report := stack.Report(0, "run", "encrypt", ".", "--dry-run", "--key", key)
	assert.Equal(t, []string{"would-change", "unchanged unpinned", "would-change", "unchanged", "would-change", "unchanged"}, report.Outcomes())
	assert.Contains(t, report.Messages, "+      enforced = true")
	assert.Equal(t, contents, bucket.Contents())
	assert.Equal(t, files, stack.Files())
}

func TestAPassphraseLeavesNoTraceAndTofusBackupIsEncryptedToo(t *testing.T) {
	t.Parallel()
	stack, _ := onLocal(t, "default")
	stack.Write("terraform.tfstate.backup", cli.Payload("default", 0))
	stack.Report(0, "run", "encrypt", "--key", "passphrase:old")
	stack.AssertNoSecret()
	report := stack.Report(0, "run", "rotate", "--key", "passphrase:new")
	stack.AssertNoSecret()
	assert.NotContains(t, stack.Read("encryption.tf"), `"old"`)
	assert.Contains(t, report.Messages, report.Of("backup")[0].Backup, "it names the backups that need the old key")

	onlyNew := stack.With(site.Env{"TF_VAR_old": ""})
	assert.Equal(t, cli.Payload("default", 0), onlyNew.Run("pull", "terraform.tfstate.backup"))
	assert.Contains(t, onlyNew.Report(0, "verify-decrypt").Last().Message, "not compared")
}

func TestSampleStatesComeBackWhole(t *testing.T) {
	t.Parallel()
	paths, _ := filepath.Glob(fixtures.Path("fixtures", "data", "vectors", "*", "expected.json"))
	paths = paths[:3]
	if dir := os.Getenv("TOFUSEAL_SAMPLE_STATES"); dir != "" {
		more, _ := filepath.Glob(filepath.Join(dir, "*.tfstate"))
		require.NotEmpty(t, more)
		paths = append(paths, more...)
	}
	serial := regexp.MustCompile(`"serial": ?\d+`)
	for _, path := range paths {
		original, err := os.ReadFile(path)
		require.NoError(t, err)
		stack, key := onLocal(t)
		stack.Write("terraform.tfstate", string(original))
		report := stack.Report(0, "run", "encrypt", "--key", key)
		assert.Equal(t, report.Results[0].Serial+1, report.Last().Serial, path)
		assert.Equal(t, serial.ReplaceAllString(string(original), ""), serial.ReplaceAllString(stack.Run("pull"), ""), path)
	}
}

func TestAWorkspaceThatWasNeverWrittenIsNoFailure(t *testing.T) {
	t.Parallel()
	stack, key := onLocal(t, "prod")
	assert.Equal(t, []string{"absent", "changed"}, stack.Report(0, "run", "encrypt", "--key", key).Outcomes("encrypt-with-fallback"))
	assert.NoFileExists(t, filepath.Join(stack.Dir, "terraform.tfstate"))
}

func TestTheFallbackStaysWhileAnyWorkspaceNeedsIt(t *testing.T) {
	t.Parallel()
	stack, key := onLocal(t, "default", "prod")
	report := stack.Report(1, "run", "encrypt", "--key", key, "--workspace", "prod")
	assert.Equal(t, []string{"failed not-encrypted", "waiting not-encrypted"}, report.Outcomes("drop-fallback"))
	assert.Contains(t, stack.Read("encryption.tf"), "fallback")
	assert.Equal(t, cli.Payload("default", 1), stack.Read("terraform.tfstate"))
}

func TestAPartialBackendKeepsItsFallbackUntilTheLastLocation(t *testing.T) {
	t.Parallel()
	stack, key := onLocal(t)
	stack.Write("backend.tf", "terraform {\n  backend \"local\" {}\n}\n")
	stack.Write("dev.state", cli.Payload("dev", 1))
	stack.Write("prod.state", cli.Payload("prod", 1))
	for _, config := range []string{"path=dev.state", "path=prod.state"} {
		stack.Report(0, "verify-lineage", "--pin", "--backend-config", config)
	}
	report := stack.Report(3, "run", "encrypt", "--key", key, "--backend-config", "path=dev.state")
	assert.Equal(t, "waiting other-locations", report.Outcomes("drop-fallback")[0])
	assert.Contains(t, report.Last().Hint, "prod.state")
	stack.Report(0, "run", "encrypt", "--backend-config", "path=prod.state", "--last-location")
	assert.NotContains(t, stack.Read("encryption.tf"), "fallback")
	stack.Report(0, "verify-decrypt", "--backend-config", "path=dev.state")
}

func TestAFileOrURLHasItsBlockPrinted(t *testing.T) {
	t.Parallel()
	stack, bucket, key := onS3(t, "default")
	elsewhere := cli.New(t, stack.Env)
	report := elsewhere.Report(0, "run", "encrypt", bucket.Store.URL, "--key", key)
	assert.Contains(t, report.Messages, `key_provider "aws_kms"`)
	assert.NotContains(t, string(bucket.Get(aws.StateKey)), fixtures.Canary)
	assert.Equal(t, cli.Payload("default", 2), elsewhere.Run("pull", bucket.Store.URL, "--key", key))
	assert.Contains(t, elsewhere.Report(0, "status", bucket.Store.URL).Last().Message, "decryption was not tested")

	// The owner's own rollout finds the state done, under the same name.
	assert.Equal(t, uint64(2), stack.Report(0, "run", "encrypt", "--key", key).Last().Serial)
}

func TestAPrefixTakesStatesAndNothingElse(t *testing.T) {
	t.Parallel()
	stack, bucket, key := onS3(t, "default", "prod")
	bucket.Put("README.md", []byte("# States"))
	everything, backups := aws.At(bucket.Store, "").URL, aws.At(bucket.Store, "backups/").URL
	report := stack.Report(0, "run", "encrypt", everything, "--key", key, "--backup-dir", backups)
	assert.Equal(t, times(2, "changed"), report.Outcomes("encrypt-with-fallback"))
	assert.Contains(t, report.Messages, "the store that they protect")
	assert.Equal(t, "# States", string(bucket.Get("README.md")))
	assert.Len(t, stack.Report(0, "re-encrypt", everything, "--key", aws.FakeKey(t).Flag, "--from-key", key).Outcomes(), 3, "backups are no targets")
}

func TestConfigurationInTheEnvironmentIsPrintedNotEdited(t *testing.T) {
	t.Parallel()
	stack, _ := onLocal(t, "default")
	blocks := aws.FakeKey(t).Block("main") + "method \"aes_gcm\" \"main\" {\n keys = key_provider.aws_kms.main\n}\nmethod \"unencrypted\" \"old\" {}\n"
	with := func(inside string) cli.Tofuseal {
		return stack.With(site.Env{"TF_ENCRYPTION": blocks + "state {\n" + inside + "}\nplan {\n" + inside + "}\n"})
	}
	const primary, fallback = "method = method.aes_gcm.main\n", "fallback {\nmethod = method.unencrypted.old\n}\n"
	report := with(primary).Report(3, "run", "encrypt")
	assert.Equal(t, "waiting manual-edit", report.Outcomes("encrypt-with-fallback")[0])
	assert.Contains(t, report.Last().Hint, "method = method.unencrypted.old")
	assert.Equal(t, cli.Payload("default", 1), stack.Read("terraform.tfstate"))

	assert.Equal(t, []string{"changed", "waiting manual-edit"}, with(primary+fallback).Report(3, "run", "encrypt").Outcomes("encrypt-with-fallback", "drop-fallback"))
	assert.False(t, with(primary).Report(0, "run", "rotate").Changed())
	assert.NoFileExists(t, filepath.Join(stack.Dir, "encryption.tf"))
}

func TestAnUnlockedBackendSaysSo(t *testing.T) {
	t.Parallel()
	bucket := aws.NewBucket(t, aws.Locks{})
	stack := cli.NewStack(t, bucket.Store).Seed("default")
	assert.Contains(t, stack.Report(0, "run", "encrypt", "--key", aws.FakeKey(t).Flag).Messages, "is unlocked")
}
