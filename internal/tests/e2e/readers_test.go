package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/internal/report"
)

func remoteState(producer string) string {
	return fmt.Sprintf("data \"terraform_remote_state\" %q {\n  backend = \"local\"\n  config  = { path = \"../%[1]s/terraform.tfstate\" }\n}\n", producer)
}

func TestAReaderFollowsEveryStep(t *testing.T) {
	c, first, second := localStacks(t, "net", "app"), aws.FakeKey(t).Flag, aws.FakeKey(t).Flag
	c.Write("app/main.tf", remoteState("net")+"data \"tfe_outputs\" \"hcp\" {}\n")
	before := c.Files()
	assert.Contains(t, c.Report(0, "run", "encrypt", "net", "--key", first, "--dry-run").Messages, "+++ app/encryption.tf")
	require.Equal(t, before, c.Files())

	r := c.Report(0, "encrypt-with-fallback", "net", "--key", first)
	assert.Contains(t, r.Messages, "app keeps its own state in plaintext")
	assert.NotContains(t, r.Messages, "tfe_outputs", "it cannot read a local state")
	assert.Regexp(t, `(?s)`+first+`.*remote_state_data_source "net".*method.unencrypted`, c.Read("app/encryption.tf"))
	c.Report(0, "drop-fallback", "net")
	assert.NotContains(t, c.Read("app/encryption.tf"), "unencrypted")
	assert.NotContains(t, c.Report(0, "run", "encrypt", "net").Messages, "app", "a second run repeats no warning")

	c.Report(0, "re-encrypt", "net", "--key", second)
	assert.Regexp(t, `(?s)`+first+`.*`+second, c.Read("app/encryption.tf"))
	c.Report(0, "drop-fallback", "net")
	assert.NotContains(t, c.Read("app/encryption.tf"), first)

	c.Report(0, "run", "migrate", "net", "--to", "file://states/net.tfstate")
	assert.Contains(t, c.Read("app/main.tf"), `{ path = "../states/net.tfstate" }`)
	c.Report(0, "decrypt", "net")
	assert.NotContains(t, c.Read("app/encryption.tf"), "key_provider")
}

func TestStacksThatReadEachOtherAreEncryptedInOneRun(t *testing.T) {
	c := localStacks(t, "a", "b")
	c.Write("a/main.tf", remoteState("b"))
	c.Write("b/main.tf", remoteState("a"))
	assert.NotContains(t, c.Report(0, "run", "encrypt", "./...", "--key", aws.FakeKey(t).Flag).Messages, "in plaintext")
	assert.NotContains(t, c.Read("a/encryption.tf")+c.Read("b/encryption.tf"), "unencrypted")
	assert.Equal(t, "flowchart LR\n  s0[\"a\"]\n  s1[\"b\"]\n  s0 -->|\"b\"| s1\n  s1 -->|\"a\"| s0\n", c.Run("status", "./...", "--graph"))
}

func TestAReaderThatCannotBeEditedHoldsTheStepBack(t *testing.T) {
	c, key := localStacks(t, "net"), aws.FakeKey(t).Flag
	c.Write("app/main.tf", remoteState("net"))
	c.Write("app/e.tf.json", `{"terraform":{"encryption":{}}}`)
	before := c.Files()
	r := c.Report(report.ExitWaiting, "encrypt-with-fallback", "net", "--key", key)
	assert.Equal(t, []string{"waiting readers"}, r.Outcomes())
	assert.Regexp(t, `(?s)app/main.tf:1.*remote_state_data_source "net".*--ignore-readers`, r.Messages)
	require.Equal(t, before, c.Files())
	assert.Equal(t, []string{"changed"}, c.Report(0, "encrypt-with-fallback", "net", "--key", key, "--ignore-readers").Outcomes())
}

func TestAMoveWaitsForAReaderWithAComputedConfig(t *testing.T) {
	c := localStacks(t, "net")
	c.Write("app/main.tf", "data \"terraform_remote_state\" \"net\" {\n backend = \"local\"\n config = merge({ path = \"../net/terraform.tfstate\" })\n}\n")
	r := c.Report(report.ExitWaiting, "migrate", "net", "--to", "file://moved.tfstate")
	assert.Regexp(t, `(?s)app/main.tf:1.*path = "../moved.tfstate"`, r.Messages)
	assert.Equal(t, cli.Payload("net", 1), c.Run("pull", "net"))
}

func TestTheMergeGateCoversReaders(t *testing.T) {
	c, key, store := localStacks(t), aws.FakeKey(t).Flag, aws.FakeStore(t)
	c.Write("net/main.tf", "terraform {\n"+store.Block()+"}\n")
	c.In("net").Seed("default")
	c.Write("app/main.tf", fmt.Sprintf("data \"terraform_remote_state\" \"net\" {\n backend = \"s3\"\n config = { bucket = %q, key = %q }\n}\n", store.Args["bucket"].AsString(), aws.StateKey))
	c.Commit()
	r := c.In("net").Report(report.ExitWaiting, "encrypt-with-fallback", "--key", key)
	assert.Regexp(t, `(?s)other repositories.*`+key+`.*remote_state_data_source "NAME"`, r.Messages)
	c.Git("add", "net")
	c.Git("commit", "-qm", "Only the producer")
	r = c.Report(report.ExitWaiting, "encrypt-with-fallback", "net")
	assert.Contains(t, r.Last().Message, "as HEAD has it, app/main.tf:1 could not open")
	assert.False(t, r.Last().Encrypted)
	c.Report(report.ExitWaiting, "encrypt-with-fallback", "net", "--ignore-readers")
	c.Commit()
	assert.True(t, c.Report(0, "encrypt-with-fallback", "net").Last().Encrypted)
}

func TestAReaderThatSpellsTheKeyAnotherWayIsLeftAlone(t *testing.T) {
	c, key := localStacks(t, "net"), aws.NewKey(t)
	c.Report(0, "run", "encrypt", "net", "--key", key.ARN, "--key-name", "main")
	for id, outcome := range map[string]int{key.Alias: 0, aws.NewKey(t).Alias: report.ExitWaiting} {
		c.Write("app/main.tf", remoteState("net")+fmt.Sprintf("terraform {\nencryption {\nkey_provider \"aws_kms\" \"main\" {\n"+
			"kms_key_id = %q\nregion = \"us-east-1\"\nkey_spec = \"AES_256\"\n}\nmethod \"aes_gcm\" \"m\" { keys = key_provider.aws_kms.main }\n"+
			"remote_state_data_sources {\nremote_state_data_source \"net\" { method = method.aes_gcm.m }\n}\n}\n}\n", id))
		assert.False(t, c.Report(outcome, "run", "rotate", "net").Changed())
	}
}
