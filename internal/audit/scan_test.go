package audit_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
	"github.com/tofuseal/tofuseal/internal/audit"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/git"
	"github.com/tofuseal/tofuseal/internal/gzipped"
)

func workTree(t *testing.T) programs.Program {
	return programs.Program{T: t, Path: "git", Dir: disk.Real(t.TempDir()), Env: programs.Offline(t.TempDir())}
}

func skipVendor(path string) bool { return strings.Contains(path, "vendor") }

func TestScanTreeGoesByContent(t *testing.T) {
	t.Parallel()
	tree, large := workTree(t), fixtures.State("l", 1, 100_000)
	for name, content := range map[string][]byte{
		"a/notes.txt":                         fixtures.AsUTF16(unicode.LittleEndian, large),
		"a/sorted":                            sorted(t, large),
		"a/main.tf":                           nil,
		"b/old.gz":                            gzipped.Compress(large),
		"b/out":                               written(t, "plan.bin"),
		"b/plan.json":                         sorted(t, written(t, "show-plan.json")),
		"b/cut":                               large[:5000],
		"decoy.tfstate":                       []byte(`{"version":3,"resources":["a"],"sources":[]}`),
		"decoy.zip":                           []byte("PK\x03\x04 some other archive with a long name"),
		"README.md":                           append([]byte("An example:\n"), large...),
		"vendor/state":                        large,
		".git/lost-found":                     large,
		"a/.terraform/modules/m/test.tfstate": large,
		"a/.terraform/terraform.tfstate":      []byte(`{"version":3,"terraform_version":"1.9.1","serial":1,"lineage":"x","backend":{},"modules":[{"resources":{}}]}`),
	} {
		tree.Write(name, string(content))
	}
	require.NoError(t, os.Symlink(filepath.Join(tree.Dir, "a"), filepath.Join(tree.Dir, "link")))

	scanned, err := audit.ScanTree(t.Context(), tree.Dir, skipVendor, audit.ForPlaintext(audit.Examine))
	require.NoError(t, err)
	forms := map[string]audit.Form{}
	for _, file := range scanned.Files {
		forms[disk.Relative(tree.Dir, file.Path)] = file.Form
	}
	assert.Equal(t, map[string]audit.Form{
		"a/notes.txt": audit.State, "a/sorted": audit.State, "b/old.gz": audit.State,
		"b/out": audit.Plan, "b/plan.json": audit.Rendering, "b/cut": audit.Fragment,
	}, forms)
	assert.Equal(t, []string{filepath.Join(tree.Dir, "a")}, scanned.Modules)
	assert.Empty(t, scanned.Unread)
}

func TestScanGitFindsWhatWasDeleted(t *testing.T) {
	t.Parallel()
	tree := workTree(t)
	serials := func(tree programs.Program) map[string][]uint64 {
		found := map[string][]uint64{}
		unread, err := audit.ScanGit(t.Context(), tree.Dir, skipVendor, func(file audit.File, _ string) {
			name := disk.Relative(tree.Dir, file.Path)
			found[name] = append(found[name], file.Serial)
			slices.Sort(found[name])
		})
		require.NoError(t, err)
		require.Empty(t, unread)
		return found
	}
	commit := func(name string, serial uint64) {
		tree.Write(name, string(fixtures.State("l", serial, 100_000)))
		tree.Run("add", "--all")
		tree.Run("commit", "--message", "Change")
	}
	tree.Run("init")
	assert.Empty(t, serials(tree))
	tree.Write("large", strings.Repeat("x", 200_000))
	commit("envs/my state", 1)
	commit("envs/my state", 2)
	tree.Run("rm", "envs/my state")
	commit("vendor/state", 3)
	tree.Run("tag", "--annotate", "--message", "Release", "v1")
	tree.Write("staged", string(fixtures.State("l", 4, 0)))
	tree.Run("add", "staged")
	assert.Equal(t, map[string][]uint64{"envs/my state": {1, 2}, "staged": {4}}, serials(tree))

	tree.Run("config", "uploadpack.allowFilter", "true")
	for option, want := range map[string]string{"--depth=1": "the clone is shallow", "--filter=blob:none": "the clone is partial", "--quiet": ""} {
		clone := workTree(t)
		clone.Run("clone", option, "file://"+tree.Dir, ".")
		lacks, err := git.Lacks(t.Context(), clone.Dir)
		require.NoError(t, err)
		assert.Equal(t, want, lacks)
		assert.Equal(t, want == "", len(serials(clone)) > 0, option)
	}
}
