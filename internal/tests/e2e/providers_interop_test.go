//go:build interop

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/fakes/azure"
	"github.com/tofuseal/tofuseal/fixtures/fakes/externalkey"
	"github.com/tofuseal/tofuseal/fixtures/fakes/gcp"
	"github.com/tofuseal/tofuseal/fixtures/fakes/transit"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

// everyProvider returns a key of each kind, with a Flag that names it.
func everyProvider(t *testing.T) []site.Key {
	symmetric := azure.NewKey(t, 256).Key
	symmetric.Flag = filepath.Join(t.TempDir(), "symmetric.hcl")
	require.NoError(t, os.WriteFile(symmetric.Flag, []byte(symmetric.Block("symmetric")), 0o600))
	passphrase := site.Key{Type: "pbkdf2", Flag: "passphrase:new", Env: cli.Passphrases}
	return []site.Key{passphrase, aws.MotoKey(t), gcp.Key(t), azure.Key(t), symmetric, transit.Real(t), externalkey.Key(t)}
}

func TestInteropEachProviderBothWays(t *testing.T) {
	t.Parallel()
	for _, key := range everyProvider(t) {
		t.Run(key.Type, func(t *testing.T) {
			t.Parallel()
			stack := cli.NewStack(t, aws.FakeStore(t), key.Env)
			tofu := stack.Apply("default")
			stack.Report(0, "run", "encrypt", "--key", key.Flag)
			tofu.Run("plan", "-detailed-exitcode")
			tofu.Run("apply", "-auto-approve", "-var", "generation=2")
			assert.Contains(t, stack.Run("pull"), fixtures.Canary+"default-2")
			assert.False(t, stack.Report(0, "run", "rotate").Changed(), "what tofu wrote is current")
			if key.DisableOld == nil {
				return
			}
			key.Rotate()
			assert.Equal(t, []string{"changed"}, stack.Report(0, "run", "rotate").Outcomes("re-encrypt"))
			key.DisableOld()
			tofu.Run("plan", "-detailed-exitcode", "-var", "generation=2")
			stack.Report(0, "verify-decrypt")
		})
	}
}

func TestInteropARotationThroughEveryProvider(t *testing.T) {
	t.Parallel()
	keys := everyProvider(t)
	stack := cli.NewStack(t, site.Store{})
	for _, key := range keys {
		stack = stack.With(key.Env)
	}
	tofu := stack.Apply("default")
	original, err := statefile.Parse([]byte(stack.Read("terraform.tfstate")))
	require.NoError(t, err)
	chain := "encrypt"
	for i, key := range keys {
		stack.Report(0, "run", chain, "--key", key.Flag)
		chain = "rotate"
		require.Equal(t, string(original.WithSerial(original.Serial+uint64(i+1)).Bytes), stack.Run("pull"), key.Type)
		tofu.Run("plan", "-detailed-exitcode")
	}
	stack.AssertNoSecret()
	stack.Report(0, "decrypt")
	assert.Equal(t, string(original.WithSerial(original.Serial+uint64(len(keys)+1)).Bytes), stack.Read("terraform.tfstate"))
	tofu.Run("plan", "-detailed-exitcode")
}

func TestInteropEveryVectorThroughTheBinary(t *testing.T) {
	t.Parallel()
	vectors, err := filepath.Glob(fixtures.Path("fixtures", "data", "vectors", "*", "env"))
	require.NoError(t, err)
	require.NotEmpty(t, vectors)
	for _, env := range vectors {
		t.Run(filepath.Base(filepath.Dir(env)), func(t *testing.T) {
			t.Parallel()
			c := cli.New(t)
			require.NoError(t, os.CopyFS(c.Dir, os.DirFS(filepath.Dir(env))))
			shell := c.Program
			shell.Path = "sh"
			assert.Equal(t, c.Read("expected.json"), shell.Run("-c", `set -a; . ./env; exec "$0" pull`, c.Path)+"\n")
		})
	}
}

func TestInteropTheExternalMethodBothWays(t *testing.T) {
	t.Parallel()
	stack := cli.New(t)
	vector := fixtures.Path("fixtures", "data", "vectors", "external-method-tofu1.11.5")
	require.NoError(t, os.CopyFS(stack.Dir, os.DirFS(vector)))
	shell := stack.Program
	shell.Path = "sh"
	run := func(program string, arguments ...string) string {
		return shell.Run("-c", fmt.Sprintf(`set -a; . ./env; exec "$0" %s`, strings.Join(arguments, " ")), program)
	}
	stack.Write("next.json", cli.Payload("next", 1))
	run(stack.Path, "restore", "--from", "next.json", "--force")
	assert.NotContains(t, stack.Read("terraform.tfstate"), fixtures.Canary)
	assert.Contains(t, run(programs.Path(t, "tofu"), "state", "pull"), fixtures.Canary+"lineage-next")
}
