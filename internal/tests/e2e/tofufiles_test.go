package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
)

// `tofu init -migrate-state` empties a local state, and leaves its content beside it.
func TestWhatInitLeavesBehindIsFoundAndDeletedOnlyOnRequest(t *testing.T) {
	t.Parallel()
	stack, _, key := onS3(t, "default")
	stack.Write("terraform.tfstate", "")
	state := []byte(cli.Payload("default", 1))
	left := map[string][]byte{
		"terraform.tfstate.backup":                          state,
		"terraform.tfstate.d/prod/terraform.tfstate.backup": fixtures.Savings["BOM"](state),
		"errored.tfstate":                                   fixtures.Savings["UTF-16 BE"](state),
	}
	for name, content := range left {
		stack.Write(name, string(content))
	}
	stack.Report(0, "run", "encrypt", "--key", key)
	found := findings(stack.Report(1, "audit"))
	stack.Report(0, "purge")
	for name, content := range left {
		assert.Contains(t, found, "plaintext-file "+name)
		assert.Equal(t, string(content), stack.Read(name))
	}
	stack.Report(0, "purge", "--yes")
	for name := range left {
		assert.NotContains(t, stack.Files(), name)
	}
}

func TestTheBackupOfAnEmptiedStateIsKept(t *testing.T) {
	t.Parallel()
	stack, key := onLocal(t)
	stack.Write("terraform.tfstate", "")
	stack.Write("terraform.tfstate.backup", cli.Payload("default", 1))
	files := stack.Files()
	assert.Equal(t, []string{"failed damaged"}, stack.Report(1, "purge", "--yes", "--backup-key", key).Outcomes())
	assert.Equal(t, files, stack.Files())
	stack.Report(0, "restore", "--from", "terraform.tfstate.backup")
	assert.Equal(t, cli.Payload("default", 2), stack.Run("pull"))
}

func TestTheRecordOfBackendSettingsIsNoState(t *testing.T) {
	t.Parallel()
	const path = ".terraform/terraform.tfstate"
	const record = `{"version":3,"terraform_version":"1.9.1","serial":1,"lineage":"x","modules":[{"path":["root"],"outputs":{},"resources":{}}],` +
		`"backend":{"type":"s3","config":{"secret_key":"` + fixtures.Canary + `"}}}`
	stack, _, key := onS3(t, "default")
	stack.Write(path, record)
	for _, command := range [][]string{
		{"encrypt-with-fallback", path, "--key", key}, {"migrate", path, "--to", "file://moved.tfstate"}, {"restore", "--from", path, "--force"},
	} {
		assert.Contains(t, stack.Report(1, command...).Last().Message, "record of backend settings, not a state", command)
	}
	stack.Report(0, "run", "encrypt", "--key", key)
	stack.Report(0, "purge", "--yes")
	audited := stack.Report(1, "audit")
	if assert.Equal(t, []string{"cached-credentials " + path}, findings(audited)) {
		assert.Equal(t, []string{"secret_key"}, audited.Audit.Findings[0].Names)
	}
	stack.Report(0, "run", "migrate", "--to", lockedBucket(t).Store.URL)
	assert.Equal(t, record, stack.Read(path))
}
