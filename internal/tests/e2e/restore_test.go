package e2e

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/fakes/transit"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/internal/fault"
)

func TestABackupIsPlaintextOnlyOnRequest(t *testing.T) {
	t.Parallel()
	stack, key := onLocal(t, "default")
	refusal := stack.Report(2, "backup").Last()
	assert.Contains(t, refusal.Hint, "--key")
	assert.Contains(t, refusal.Hint, "--plaintext")
	assert.NoDirExists(t, filepath.Join(stack.Dir, ".tofuseal"))

	sealed := stack.Report(0, "backup", "--key", key).Last().Backup
	assert.NotContains(t, stack.Read(sealed), fixtures.Canary)
	info, err := os.Stat(filepath.Join(stack.Dir, sealed))
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode().Perm())
	assert.Equal(t, cli.Payload("default", 1), stack.Read(stack.Report(0, "backup", "--plaintext").Last().Backup))
}

func TestRestoreBringsBackADamagedStateUnderTodaysKey(t *testing.T) {
	t.Parallel()
	stack, key := onLocal(t, "default", "prod")
	backup := stack.Report(0, "run", "encrypt", "--key", key).Of("backup")[1].Backup
	today := stack.Report(0, "run", "rotate", "--key", aws.FakeKey(t).Flag).Last().Keys
	assert.Contains(t, stack.Run("restore"), backup)
	assert.Equal(t, []string{"unchanged"}, stack.Report(0, "restore", "--from", backup).Outcomes())

	const live = "terraform.tfstate.d/prod/terraform.tfstate"
	torn := cli.Payload("prod", 7)[:140]
	stack.Write(live, torn)
	restored := stack.Report(0, "restore", "--from", backup).Last()
	assert.Equal(t, today, restored.Keys)
	assert.Equal(t, cli.Payload("prod", 8), stack.Run("pull", "--workspace", "prod"))
	assert.Equal(t, torn, stack.Run("pull", restored.Backup), "what it replaced is kept, although unreadable")
	stack.AssertNoSecret()
	stack.Report(0, "verify-lineage")

	require.NoError(t, os.RemoveAll(filepath.Join(stack.Dir, "terraform.tfstate.d")))
	assert.Equal(t, "prod", stack.Report(0, "restore", "--from", backup).Last().Workspace)
}

func TestRestoreOfAnotherLineageNeedsForce(t *testing.T) {
	t.Parallel()
	stack, key := onLocal(t, "default")
	stack.Report(0, "run", "encrypt", "--key", key)
	stack.Write("errored.tfstate", cli.Payload("other", 1))
	assert.Equal(t, fault.LineageMismatch, stack.With(site.Env{"TOFUSEAL_FORCE": "true"}).Report(1, "restore", "--from", "errored.tfstate").Last().Reason)
	assert.Contains(t, stack.With(site.Env{"CI": "true"}).Report(2, "restore", "--from", "errored.tfstate", "--force").Last().Message, "--backup-dir")
	replaced := stack.Report(0, "restore", "--from", "errored.tfstate", "--force").Last().Backup
	assert.Equal(t, cli.Payload("other", 3), stack.Run("pull"))
	assert.Equal(t, cli.Payload("default", 2), stack.Run("pull", replaced))
	stack.Report(0, "run", "rotate")
}

func TestRestoreNeverTurnsAnEncryptedStatePlainByAccident(t *testing.T) {
	t.Parallel()
	stack, key := onLocal(t, "default")
	backup := stack.Report(0, "run", "encrypt", "--key", key).Of("backup")[0].Backup
	require.NoError(t, os.Remove(filepath.Join(stack.Dir, "encryption.tf")))
	assert.Equal(t, fault.NoKey, stack.Report(2, "restore", "--from", backup).Last().Reason)
	stack.AssertNoSecret()
}

func TestARecoveryKeyOpensBackupsWithNothingElse(t *testing.T) {
	t.Parallel()
	stack, _ := onLocal(t, "default")
	main := aws.NewKey(t)
	stack.Report(0, "run", "encrypt", "--key", main.Site.Flag)
	backup := stack.Report(0, "backup", "--backup-key", "passphrase:old").Last().Backup
	assert.False(t, stack.Report(0, "backup", "--backup-key", "passphrase:old").Changed())
	main.Deny("Decrypt", "GenerateDataKey")

	bare := cli.New(t, cli.Passphrases)
	bare.Run("pull", filepath.Join(stack.Dir, backup), "--out", "state.json")
	assert.Equal(t, cli.Payload("default", 2), bare.Read("state.json"))

	// With the main key lost for good, the owner configures another and restores.
	stack.Write("encryption.tf", "terraform {\nencryption {\n"+aws.FakeKey(t).Block("next")+
		"method \"aes_gcm\" \"next\" {\nkeys = key_provider.aws_kms.next\n}\nstate {\nmethod = method.aes_gcm.next\n}\n}\n}\n")
	stack.Report(0, "restore", "--from", backup)
	assert.Equal(t, cli.Payload("default", 3), stack.Run("pull"))
}

func TestAnAlteredBackupIsRefused(t *testing.T) {
	t.Parallel()
	stack, key := onLocal(t, "default")
	backup := stack.Report(0, "run", "encrypt", "--key", key).Of("backup")[0].Backup
	stack.Write(backup, stack.Read(backup)+" ")
	for _, command := range [][]string{{"restore", "--from", backup}, {"verify-decrypt"}, {"pull", backup, "--out", "x"}} {
		assert.Equal(t, fault.Damaged, stack.Report(1, command...).Last().Reason, command)
	}
	assert.Equal(t, fault.Usage, stack.Report(2, "re-encrypt", backup, "--from-key", key, "--key", "passphrase:new").Last().Reason)
}

func TestAManifestInABucketCannotRedirectCredentials(t *testing.T) {
	t.Parallel()
	key, bucket := transit.Fake(t), aws.NewBucket(t, aws.Locks{File: true})
	var requests atomic.Int32
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer other.Close()
	stack := cli.NewStack(t, site.Store{}, key.Env, bucket.Store.Env).Seed("default")
	stack.Report(0, "backup", "--key", key.Flag, "--backup-dir", aws.At(bucket.Store, "backups/").URL)
	var backup string
	for name := range bucket.Contents() {
		if strings.HasSuffix(name, ".json") {
			altered := strings.Replace(string(bucket.Get(name)), "key_name", `address = \"`+other.URL+`\"\n key_name`, 1)
			require.Contains(t, altered, other.URL)
			bucket.Put(name, []byte(altered))
		} else {
			backup = name
		}
	}
	assert.Equal(t, cli.Payload("default", 1), cli.New(t, stack.Env).Run("pull", aws.At(bucket.Store, backup).URL))
	assert.Zero(t, requests.Load())
}
