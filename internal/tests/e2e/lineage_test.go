package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
)

func TestVerifyLineageUsesEveryReference(t *testing.T) {
	t.Parallel()
	stack, _ := onLocal(t)
	verify := func(code int, flags ...string) string {
		t.Helper()
		return stack.Report(code, append([]string{"verify-lineage"}, flags...)...).Outcomes()[0]
	}
	stack.Write("terraform.tfstate", cli.Payload("default", 5))
	assert.Equal(t, "failed unpinned", verify(1))
	assert.Equal(t, "unchanged", verify(0, "--expect", "lineage-default"))
	assert.Equal(t, "failed lineage-mismatch", verify(1, "--expect", "other"))
	stack.Write("newer.tfstate", cli.Payload("default", 6))
	assert.Equal(t, "failed serial-regressed", verify(1, "--against", "newer.tfstate"))

	stack.Run("backup", "--plaintext")
	stack.Write("terraform.tfstate", cli.Payload("default", 4))
	stack.Run("backup", "--plaintext")
	assert.Equal(t, "failed serial-regressed", verify(1), "a later backup does not hide it")
	assert.Equal(t, "changed", verify(0, "--pin"))
	assert.Equal(t, "unchanged", verify(0, "--pin"))
	assert.Equal(t, "unchanged", verify(0), "the pin overrules older backups")

	// As after a migration in which tofu started a new lineage.
	stack.Write("terraform.tfstate", cli.Payload("reset", 1))
	assert.Equal(t, "failed lineage-mismatch", verify(1))
	assert.Contains(t, stack.Report(1, "verify-lineage").Last().Hint, "--pin")
	assert.Equal(t, "changed", verify(0, "--pin"))
	assert.Equal(t, "unchanged", verify(0))
}

func TestPinsGuardEveryWritingStep(t *testing.T) {
	t.Parallel()
	stack, key := onLocal(t, "default", "prod")
	stack.Report(0, "verify-lineage", "--pin")
	refused := func(outcome string) {
		t.Helper()
		files := stack.Files()
		for _, command := range [][]string{{"encrypt-with-fallback", "--key", key}, {"re-encrypt", "--key", key}, {"decrypt"}, {"migrate", "--to", "file://moved.tfstate"}} {
			assert.Contains(t, stack.Report(1, command...).Outcomes(), outcome, command)
		}
		assert.Equal(t, files, stack.Files())
	}
	stack.Write("terraform.tfstate", cli.Payload("other", 9))
	refused("failed lineage-mismatch")
	stack.Write("terraform.tfstate", cli.Payload("default", 1))

	require.NoError(t, os.RemoveAll(filepath.Join(stack.Dir, "terraform.tfstate.d")))
	refused("failed not-found")
	stack.Report(0, "verify-lineage", "--pin")

	stack.Write("backend.tf", "terraform {\n  backend \"local\" {\n    path = \"copy.tfstate\"\n  }\n}\n")
	stack.Write("copy.tfstate", cli.Payload("default", 1))
	refused("failed unpinned")
}
