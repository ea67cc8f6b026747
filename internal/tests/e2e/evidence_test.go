package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/fakes/transit"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/internal/audit"
)

func TestAuditSearchesWhereThereIsNoStack(t *testing.T) {
	t.Parallel()
	repository := cli.New(t)
	repository.Write("README", "")
	repository.Commit()
	assert.Regexp(t, `(?s)there is no stack below it.*Covered: 0 states`, repository.Run("audit", "./..."))

	repository.Write("old/state.json", cli.Payload("old", 1))
	repository.Commit()
	require.NoError(t, os.Rename(filepath.Join(repository.Dir, "old/state.json"), filepath.Join(repository.Dir, "kept")))
	assert.Equal(t, []string{"plaintext-file kept", "plaintext-in-git old/state.json"}, findings(repository.Report(1, "audit", "./...")))
	repository.Expect(1, "purge", "./...")
}

func TestACleanAuditSaysWhatItCovered(t *testing.T) {
	t.Parallel()
	stack, _, key := onS3(t, "default", "prod")
	stack.Run("run", "encrypt", "--key", key)
	stack.Run("purge", "--yes")
	stack.Commit()
	commit := strings.TrimSpace(stack.Git("rev-parse", "HEAD"))
	covered := stack.Report(0, "audit").Audit.Covered
	assert.WithinDuration(t, time.Now(), covered.Time, time.Minute)
	assert.Equal(t, commit, covered.Commit)
	assert.Contains(t, covered.Version, "tofuseal ")
	assert.Len(t, covered.States, 2)
	assert.Equal(t, []string{"."}, covered.Repositories)

	stack.Write("main.tf", stack.Read("main.tf")+"\n")
	page := stack.Run("audit", "--format", "markdown", "--skip-files", "x`\n# @team", "--ignore", "plaintext-in-git")
	assert.Contains(t, page, "at commit `"+commit+"-dirty`")
	assert.Contains(t, page, "Not covered: the findings of `plaintext-in-git`; the files at `` x`\\n# @team ``;")
	assert.NotContains(t, page, "git history")
	assert.Contains(t, page, "- `"+covered.States[0]+"`")
}

func TestAuditSinglesOutStatesThatNoStackOwns(t *testing.T) {
	t.Parallel()
	stack, bucket, key := onS3(t, "default", "prod")
	stack.Run("run", "encrypt", "--key", key)
	bucket.Put("lost/plain.tfstate", []byte(strings.Replace(cli.Payload("lost", 1), `"resources":[]`,
		`"resources":[{"mode":"managed","type":"terraform_data","name":"a","instances":[{"attributes":{}}]}]`, 1)))
	bucket.Put("lost/sealed.tfstate", bucket.Get(bucket.Store.Args.Text("key")))
	bucket.Put("README", []byte("not a state"))
	whole := aws.At(bucket.Store, "").URL

	of := func(rule audit.Rule, arguments ...string) (said []string) {
		for _, f := range stack.Report(1, append([]string{"audit"}, arguments...)...).Audit.Findings {
			if f.Rule == rule {
				said = append(said, strings.TrimPrefix(f.Location, "s3://"+bucket.Name()+"/")+": "+f.Message)
			}
		}
		return said
	}
	unowned := of(audit.UnownedState, "./...", whole, "--from-key", key)
	require.Len(t, unowned, 2)
	assert.Regexp(t, `^lost/plain.tfstate: plaintext, with 1 resource$`, unowned[0])
	assert.Regexp(t, `^lost/sealed.tfstate: encrypted, with 0 resources`, unowned[1])
	assert.Len(t, of(audit.PlaintextHistory, "./...", whole), 2, "an owned state is reported once")
	assert.Empty(t, of(audit.UnownedState, whole), "with no stack, nothing tells")
}

func TestAuditNamesAPinnedLocationThatItDidNotRead(t *testing.T) {
	t.Parallel()
	stack, bucket, key := onS3(t, "default")
	stack.Run("run", "encrypt", "--key", key)
	stack.Run("purge", "--yes")
	stack.Run("verify-lineage", "--pin")
	bucket.Put("other.tfstate", bucket.Get(bucket.Store.Args.Text("key")))
	stack.Run("verify-lineage", "--pin", "--backend-config", "key=other.tfstate")
	found := stack.Try("audit", "--backend-config", "key=other.tfstate")
	assert.Regexp(t, `out of reach +s3://\S+/app/terraform.tfstate +it is pinned`, found.Stdout)
	assert.Contains(t, stack.Try("audit").Stdout, "other.tfstate")
}

func TestAuditSeesAnOldVersionOfThePrimary(t *testing.T) {
	t.Parallel()
	key := transit.Fake(t)
	stack := cli.NewStack(t, aws.FakeStore(t), key.Env).Seed("default")
	stack.Run("run", "encrypt", "--key", key.Flag)
	stack.Run("purge", "--yes")
	stack.Run("audit")
	key.Rotate()
	stack.Run("run", "rotate")
	key.DisableOld()
	found := stack.Report(1, "audit").Audit.Findings
	require.Len(t, found, 2)
	for _, f := range found {
		assert.Equal(t, []string{"openbao:transit/" + key.Args.Text("key_name") + "@v1"}, f.Names)
	}
	assert.Contains(t, stack.Expect(1, "retire", "--yes").Stderr, "min_decryption_version")
}
