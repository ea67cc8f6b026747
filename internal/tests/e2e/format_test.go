package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/internal/fault"
)

// fixtures/data/format1 is a stack with everything that format version 1 stores. It is
// never written anew: every later tofuseal has to read these very files.
func formatOne(t *testing.T) (stack cli.Tofuseal, backups []string) {
	stack = cli.New(t, site.Env{"TF_VAR_passphrase": "format-one-throwaway-passphrase", "TOFUSEAL_BACKUP_DIR": "backups"})
	require.NoError(t, os.CopyFS(stack.Dir, os.DirFS(fixtures.Path("fixtures", "data", "format1"))))
	for _, result := range stack.Report(0, "restore").Results {
		backups = append(backups, result.Backup)
	}
	require.Len(t, backups, 4)
	return stack, backups
}

func TestFormatOneIsRead(t *testing.T) {
	t.Parallel()
	stack, backups := formatOne(t)
	payload := func(serial string) string {
		return `{"version":4,"terraform_version":"1.9.1","serial":` + serial + `,"lineage":"0b7e3c1a-5d2f-4e8b-9a6c-1f4d7e2b8c30",` +
			`"outputs":{"name":{"value":"réseau","type":"string"}},"resources":[]}` + "\n"
	}
	// Newest first: an envelope as stored, a torn state, a sealed plaintext, and a plain one.
	for i, want := range []string{payload("3"), payload("2")[:60], payload("1"), payload("1")} {
		assert.Equal(t, want, cli.New(t, stack.Env).Run("pull", filepath.Join(stack.Dir, backups[i])))
	}
	assert.Equal(t, "agrees with the pin and the backups", stack.Report(0, "verify-lineage").Last().Message)

	stack.Write("../network-old/app.tfstate", payload("1"))
	assert.Contains(t, stack.Run("purge"), "network-old/app.tfstate", "the old location is still known")
}

func TestTheReportKeepsEveryFieldOfFormatOne(t *testing.T) {
	t.Parallel()
	stack, _ := formatOne(t)
	type document struct {
		FormatVersion int `json:"format_version"`
		Command       string
		Results       []map[string]any
	}
	var frozen, today document
	require.NoError(t, json.Unmarshal([]byte(strings.ReplaceAll(stack.Read("report.json"), "/tmp/network", stack.Dir)), &frozen))
	require.NoError(t, json.Unmarshal([]byte(stack.Run("verify-decrypt", "--json")), &today))
	require.Len(t, today.Results, 1)
	assert.Equal(t, []any{frozen.FormatVersion, frozen.Command}, []any{today.FormatVersion, today.Command})
	frozen.Results[0]["message"] = today.Results[0]["message"].(string)
	assert.Subset(t, today.Results[0], frozen.Results[0])
}

func TestANewerFormatIsRefused(t *testing.T) {
	t.Parallel()
	stack, backups := formatOne(t)
	manifest := strings.TrimSuffix(backups[0], ".tfstate") + ".json"
	for file, commands := range map[string][]string{
		"tofuseal.lock.json": {"verify-lineage --pin", "re-encrypt --older-than 1ns"},
		manifest:             {"restore --from " + backups[0], "pull --out x " + backups[0], "verify-lineage", "backup --keep 1"},
	} {
		original := stack.Read(file)
		stack.Write(file, strings.Replace(original, `"format_version": 1`, `"format_version": 2`, 1))
		for _, command := range commands {
			result := stack.Try(append(strings.Fields(command), "--json")...)
			assert.NotZero(t, result.Code, command)
			assert.Contains(t, result.Stdout, string(fault.Unsupported), command)
			assert.Contains(t, result.Stderr, "Upgrade tofuseal", command)
		}
		for _, backup := range backups {
			assert.FileExists(t, filepath.Join(stack.Dir, backup))
		}
		stack.Write(file, original)
	}
	stack.Write(manifest, "{")
	assert.Contains(t, stack.Report(0, "verify-lineage").Messages, "a backup is left out")
}
