package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
)

func TestALeftoverVariableChangesNothing(t *testing.T) {
	t.Parallel()
	stack, _ := onLocal(t, "default")
	first := stack.Report(0, "run", "encrypt", "--key", "passphrase:old").Of("backup")[0].Backup
	stack.Write("older.json", string(fixtures.State("lineage-default", 1, 3)))
	stack.Write("foreign.json", cli.Payload("other", 1))
	primary := stack.Report(0, "run", "rotate", "--key", "passphrase:new").Last().Keys
	stack.Report(0, "backup")
	stack.Write("errored.tfstate", cli.Payload("default", 1))
	files := stack.Files()
	for _, c := range []struct {
		variable, value, command string
		code                     int
	}{
		{"FROM", first, "restore", 0},
		{"FROM", "older.json", "restore", 0},
		{"WORKSPACE", "default", "restore --from older.json", 2},
		{"FORCE", "true", "restore --from foreign.json", 1},
		{"KEY", "passphrase:old", "run rotate", 2},
		{"KEY", "passphrase:old", "re-encrypt", 2},
		{"KEY", "passphrase:old", "run encrypt", 2},
		{"KEEP", "1", "backup", 0},
		{"YES", "true", "purge", 0},
		{"TO", "file://moved.tfstate", "migrate", 2},
		{"KEEP_SOURCE", "true", "migrate --to file://moved.tfstate", 2},
		{"OUT", "plain.json", "pull", 2},
		{"PIN", "true", "verify-lineage", 0},
	} {
		variable := "TOFUSEAL_" + c.variable
		result := stack.With(site.Env{variable: c.value}).Expect(c.code, strings.Fields(c.command)...)
		assert.NotContains(t, result.Output(), fixtures.Canary)
		if c.command != "run encrypt" {
			assert.Contains(t, result.Stderr, variable, c.command)
		}
		require.Equal(t, files, stack.Files(), "%s with %s", c.command, variable)
	}

	withKey := func(name string) cli.Tofuseal { return stack.With(site.Env{"TOFUSEAL_KEY": "passphrase:" + name}) }
	assert.False(t, withKey("new").Report(0, "run", "rotate").Changed(), "the primary may stay in the variable")
	moved := withKey("old").Report(0, "run", "migrate", "--to", "file://moved.tfstate")
	assert.Equal(t, primary, moved.Last().Keys)
	assert.Contains(t, moved.Messages, "TOFUSEAL_KEY is set")
}
