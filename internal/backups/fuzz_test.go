package backups_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/keyproviders"
	"github.com/tofuseal/tofuseal/keyproviders/pbkdf2"
)

// FuzzManifest reads a manifest as far as the key that it describes, and the file that it vouches for.
func FuzzManifest(f *testing.F) {
	paths, err := filepath.Glob(fixtures.Path("fixtures", "data", "format1", "backups", "*", "*.json"))
	require.NoError(f, err)
	require.NotEmpty(f, paths)
	for _, path := range paths {
		manifest, err := os.ReadFile(path)
		require.NoError(f, err)
		backup, err := os.ReadFile(strings.TrimSuffix(path, ".json") + ".tfstate")
		require.NoError(f, err)
		f.Add(manifest, backup)
	}
	keyring := encryption.NewKeyring([]keyproviders.Kind{pbkdf2.Kind()}, &memo.Cache{})
	f.Fuzz(func(t *testing.T, manifest, backup []byte) {
		m, err := backups.ParseManifest(manifest, "manifest")
		if err != nil {
			require.Contains(t, []fault.Reason{fault.Damaged, fault.Unsupported}, fault.ReasonOf(err))
			return
		}
		if _, err := m.Check(backup, "backup"); err == nil {
			require.Equal(t, m.SHA256, backups.Digest(backup))
		}
		if method, err := keyring.BindEncryptionHCL(m.Encryption, encryption.EvalScope{Scope: hclargs.Constants{}}); err == nil {
			require.False(t, method.Plain())
			require.NotPanics(t, func() { _ = method.Check() })
		}
	})
}
