//go:build interop

package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/fakes/transit"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
)

// everyCopy opens each backup and old version that restore lists, and returns their payloads.
func everyCopy(stack cli.Tofuseal) (payloads []string) {
	for _, row := range stack.Report(0, "restore").Results {
		if strings.HasPrefix(row.Backup, "version:") {
			payloads = append(payloads, stack.Run("pull", "--from", row.Backup))
		} else {
			payloads = append(payloads, stack.Run("pull", row.Backup))
		}
	}
	return payloads
}

func TestInteropARetiredKeyAndItsVersionsCanBeDestroyed(t *testing.T) {
	t.Parallel()
	first, second := transit.Real(t), transit.Real(t)
	vault := func(key site.Key, path string, body map[string]any) {
		_, err := transit.Root(t).Logical().Write("transit/keys/"+key.Args.Text("key_name")+path, body)
		require.NoError(t, err)
	}
	stack := cli.NewStack(t, aws.MinIOStore(t), first.Env)
	tofu := stack.Apply("default")
	stack.Run("run", "encrypt", "--key", first.Flag)
	stack.Run("purge", "--yes")
	tofu.Run("apply", "-auto-approve", "-var", "generation=2")
	stack.Run("run", "rotate", "--key", second.Flag)
	tofu.Run("apply", "-auto-approve", "-var", "generation=3")
	tofu.Run("plan", "-out", "saved.plan", "-var", "generation=4")
	second.Rotate()
	assert.Contains(t, stack.Expect(1, "retire").Stderr, "the live state needs openbao:transit/"+second.Args.Text("key_name")+"@v1")
	stack.Run("run", "rotate")

	before := everyCopy(stack.With(site.Env{"TOFUSEAL_FROM_KEY": first.Flag}))
	assert.Contains(t, strings.Join(before, ""), fixtures.Canary+"default-2")
	stack.Expect(1, "audit")
	assert.Contains(t, stack.Expect(1, "retire", "--yes").Stderr, "saved.plan")
	tofu.Run("plan", "-out", "saved.plan", "-var", "generation=4")
	stack.Run("retire")
	stack.Run("audit")

	vault(first, "/config", map[string]any{"deletion_allowed": true})
	_, err := transit.Root(t).Logical().Delete("transit/keys/" + first.Args.Text("key_name"))
	require.NoError(t, err)
	vault(second, "/config", map[string]any{"min_decryption_version": 2, "min_encryption_version": 2})
	vault(second, "/trim", map[string]any{"min_available_version": 2})

	assert.Subset(t, everyCopy(stack), before)
	stack.Run("retire")
	tofu.Run("plan", "-detailed-exitcode", "-var", "generation=3")
	stack.AssertNoSecret()
}

func TestInteropARetiredFenceStillStopsTofu(t *testing.T) {
	t.Parallel()
	first, second := transit.Real(t), transit.Real(t)
	stack := cli.NewStack(t, aws.MinIOStore(t), first.Env)
	tofu := stack.Apply("default")
	stack.Run("run", "encrypt", "--key", first.Flag)
	stack.Run("purge", "--yes")
	oldBlock := stack.Read("backend.tf")
	stack.Run("run", "migrate", "--to", aws.MinIOStore(t).URL)
	stack.Run("run", "rotate", "--key", second.Flag)
	assert.Contains(t, stack.Expect(1, "retire").Stdout, "1 old location under")
	stack.Run("retire", "--yes")

	stack.Write("backend.tf", oldBlock)
	refused := tofu.Try("plan")
	assert.Equal(t, 1, refused.Code, refused.Output())
	assert.Contains(t, stack.Expect(1, "verify-decrypt").Stderr, "MOVED to")
}
