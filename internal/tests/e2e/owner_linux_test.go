package e2e

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
)

// Root gives the files to another user. Anybody else gives them to the last of their groups.
func TestEveryReplacedFileKeepsItsOwnerAndMode(t *testing.T) {
	t.Parallel()
	type ownership struct {
		user, group int
		mode        fs.FileMode
	}
	want := ownership{4321, 4321, 0o640}
	if os.Geteuid() != 0 {
		groups, _ := os.Getgroups()
		want.user, want.group = os.Geteuid(), slices.Max(append(groups, os.Getegid()))
	}
	stack, _ := onLocal(t, "default")
	stack.Write("terraform.tfstate.backup", cli.Payload("default", 0))
	stack.Run("verify-lineage", "--pin")
	stack.Run("encrypt-with-fallback", "--key", "passphrase:old", "--config-only")
	names := []string{"terraform.tfstate", "terraform.tfstate.backup", "encryption.tf", "tofuseal.lock.json"}
	for _, name := range names {
		require.NoError(t, os.Chown(filepath.Join(stack.Dir, name), want.user, want.group))
		require.NoError(t, os.Chmod(filepath.Join(stack.Dir, name), want.mode))
	}
	before := stack.Files()
	stack.Run("run", "encrypt")
	stack.Run("run", "rotate", "--key", "passphrase:new")
	stack.Run("verify-lineage", "--pin")
	for _, name := range names {
		info, err := os.Stat(filepath.Join(stack.Dir, name))
		require.NoError(t, err)
		owner := info.Sys().(*syscall.Stat_t)
		assert.Equal(t, want, ownership{int(owner.Uid), int(owner.Gid), info.Mode()}, name)
		assert.NotEqual(t, before[name], stack.Read(name), name)
		assert.NotContains(t, stack.Read(name), fixtures.Canary, name)
	}
}

// A user who may write another's file cannot give a new one to that owner, so the file is overwritten where it is.
func TestAFileOfAnotherUserStaysTheirs(t *testing.T) {
	t.Parallel()
	stack, key := onLocal(t, "default")
	stack.Write("terraform.tfstate.backup", cli.Payload("default", 0))
	path, owner := filepath.Join(stack.Dir, "terraform.tfstate.backup"), cmp.Or(os.Geteuid(), 4321)
	require.NoError(t, errors.Join(os.Chown(path, owner, -1), os.Chmod(path, 0o666)))
	command := stack.Command("run", "encrypt", "--key", key)
	if command.SysProcAttr = programs.Unprivileged(); command.SysProcAttr != nil {
		// In the namespace, another user's file seems to belong to nobody, so the run must be somebody else.
		command.SysProcAttr.UidMappings[0].ContainerID = 1000
	}
	output, err := command.CombinedOutput()
	require.NoError(t, err, string(output))
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.EqualValues(t, owner, info.Sys().(*syscall.Stat_t).Uid)
	assert.EqualValues(t, 0o666, info.Mode())
	assert.Equal(t, cli.Payload("default", 0), stack.Run("pull", path, "--key", key))
	stack.AssertNoSecret()
}
