//go:build unix

package e2e

import (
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
