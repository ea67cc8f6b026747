//go:build interop

package e2e

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
)

func TestInteropTofuRunsWithAKeyThatWasWrittenFromJSON(t *testing.T) {
	t.Parallel()
	store := aws.MinIOStore(t)
	stack := cli.NewStack(t, store)
	stack.Apply("default", "prod")
	stack.Write(".gitignore", ".terraform\n")
	stack.Write("reader/main.tf", s3Source("up", strconv.Quote(aws.StateKey), store))
	withRemote(stack)
	const passphrase, chain = "a passphrase that only this laptop has", `{"method": "${method.aes_gcm.mine}", "fallback": {"method": "${method.unencrypted.old}"}}`
	laptop := stack.With(site.Env{"TF_ENCRYPTION": `{"key_provider": {"pbkdf2": {"mine": {"passphrase": "` + passphrase + `", "iterations": 200000}}},
		"method": {"aes_gcm": {"mine": {"keys": "${key_provider.pbkdf2.mine}"}}, "unencrypted": {"old": {}}}, "state": ` + chain + `, "plan": ` + chain + `}`})
	assert.Contains(t, laptop.Report(3, "run", "encrypt").Messages, "--write-key")
	laptop.Report(3, "run", "encrypt", "--write-key")
	assert.NotContains(t, stack.Read("encryption.tf"), passphrase)
	merge(stack)

	team := stack.With(site.Env{"TF_VAR_mine_passphrase": passphrase})
	plansCleanly(team, "prod")
	team.In("reader").Apply("default")

	// The very same command finishes the job, and then has nothing to do.
	assert.True(t, laptop.Report(0, "run", "encrypt", "--write-key").Last().Encrypted)
	assert.False(t, laptop.Report(0, "run", "encrypt", "--write-key").Changed())
	plansCleanly(team, "prod")
	team.In("reader").Apply("default")
}
