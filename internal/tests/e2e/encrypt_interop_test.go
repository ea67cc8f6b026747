//go:build interop

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
)

func TestInteropTofuWorksAfterEncryptAndRotate(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		store      func(testing.TB) site.Store
		binary     string
		workspaces []string
	}{
		"local":    {func(testing.TB) site.Store { return site.Store{} }, "tofu", []string{"default", "prod", "staging"}},
		"MinIO":    {aws.MinIOStore, "tofu", []string{"default", "prod", "staging"}},
		"DynamoDB": {aws.MotoBothStore, "tofu", []string{"default"}},
		"tofu 1.9": {func(testing.TB) site.Store { return site.Store{} }, "tofu-1.9", []string{"default"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			first, second := aws.FakeKey(t), aws.FakeKey(t)
			if c.binary == "tofu" {
				first = aws.MotoKey(t)
			}
			stack := cli.NewStack(t, c.store(t), first.Env)
			tofu := stack.Tool(c.binary)
			tofu.Run("init")
			for _, workspace := range c.workspaces {
				tofu.Run("workspace", "select", "-or-create", workspace)
				tofu.Run("apply", "-auto-approve")
			}
			generation := "1"
			for i, command := range [][]string{{"run", "encrypt", "--key", first.Flag}, {"run", "rotate", "--key", second.Flag}} {
				require.Equal(t, times(len(c.workspaces), "changed"), stack.Report(0, command...).Outcomes("drop-fallback"))
				tofu.Run("fmt", "-check")
				next := strconv.Itoa(i + 2)
				for _, workspace := range c.workspaces {
					in := tofu.With(site.Env{"TF_WORKSPACE": workspace})
					in.Run("plan", "-detailed-exitcode", "-var", "generation="+generation)
					in.Run("apply", "-auto-approve", "-var", "generation="+next)
					assert.Contains(t, stack.Run("pull", "--workspace", workspace), fixtures.Canary+workspace+"-"+next)
				}
				generation = next
				assert.False(t, stack.Report(0, command...).Changed(), "what tofu wrote needs nothing")
				stack.AssertNoSecret()
			}
		})
	}
}

func TestInteropAPassphraseAndTheWayBack(t *testing.T) {
	t.Parallel()
	stack := cli.NewStack(t, site.Store{}, cli.Passphrases)
	tofu := stack.Apply("default")
	stack.Report(0, "run", "encrypt", "--key", "passphrase:old")
	tofu.Run("plan", "-detailed-exitcode", "-out", "saved.plan")
	stack.AssertNoSecret()
	assert.Contains(t, stack.Read("saved.plan"), `"encrypted_data"`)
	assert.True(t, strings.HasPrefix(stack.Run("pull", "saved.plan"), "PK"), "a saved plan is a ZIP archive")
	tofu.Run("apply", "saved.plan")

	stack.Report(0, "decrypt")
	tofu.Run("plan", "-detailed-exitcode")
	require.NoError(t, os.Remove(filepath.Join(stack.Dir, "encryption.tf")))
	stack.Tool("terraform").Run("plan", "-detailed-exitcode")
}

func TestInteropVerifyDecryptWithTofu(t *testing.T) {
	t.Parallel()
	store, key := aws.FakeStore(t), aws.FakeKey(t)
	stack := cli.NewStack(t, store)
	stack.Apply("default")
	stack.Report(0, "run", "encrypt", "--key", key.Flag)
	require.NoError(t, os.RemoveAll(filepath.Join(stack.Dir, ".terraform")))
	stack.Write("backend.tf", strings.Replace(stack.Read("backend.tf"), aws.StateKey, "elsewhere", 1))
	stack = stack.With(site.Env{"TOFUSEAL_TOFU": programs.Path(t, "tofu"), "TOFUSEAL_BACKEND_CONFIG": "key=" + aws.StateKey})

	assert.Contains(t, stack.Report(0, "verify-decrypt", "--plan").Last().Message, "no changes are planned")
	spy := cli.New(t)
	spy.Write("tofu", fmt.Sprintf("#!/bin/sh\necho \"$@\" >> \"$0.log\"\nexec %s \"$@\"\n", hclargs.ShellWord(programs.Path(t, "tofu"))))
	require.NoError(t, os.Chmod(filepath.Join(spy.Dir, "tofu"), 0o755))
	drifted := stack.Report(1, "verify-decrypt", "--plan", "--tofu", filepath.Join(spy.Dir, "tofu"), "--var", "generation="+fixtures.Canary+`it's "2" $HOME`)
	assert.Equal(t, fault.Drift, drifted.Last().Reason)
	assert.Contains(t, spy.Read("tofu.log"), "plan")
	assert.NotRegexp(t, fixtures.Canary+"|"+aws.StateKey, spy.Read("tofu.log"), "arguments show in the process list")
	assert.Equal(t, fault.Usage, stack.Report(2, "verify-decrypt", "--with-tofu", "--tofu", programs.Path(t, "terraform")).Last().Reason)

	files := stack.Files()
	assert.Contains(t, stack.Report(0, "verify-decrypt", "--with-tofu").Last().Message, "OpenTofu 1.11.5 reads it")
	assert.Equal(t, files, stack.Files())
	assert.NoDirExists(t, filepath.Join(stack.Dir, ".terraform"))
	left, _ := filepath.Glob(filepath.Join(stack.Env["TMPDIR"], "tofuseal-*"))
	assert.Empty(t, left)
}

func TestInteropAStateOfAHundredMegabytes(t *testing.T) {
	t.Parallel()
	const size = 100_000_000
	stack, key := onLocal(t)
	stack.Write("terraform.tfstate", string(fixtures.State("large", 1, size)))
	stack.Report(0, "encrypt-with-fallback", "--key", key)
	to := aws.MinIOStore(t)
	stack = stack.With(to.Env)
	assert.True(t, stack.Report(0, "migrate", "--to", to.URL).Last().Encrypted)
	require.Contains(t, stack.Read("backend.tf"), `backend "s3"`)
	assert.True(t, string(fixtures.State("large", 2, size)) == stack.Run("pull"), "the payload differs")
}
