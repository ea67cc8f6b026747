//go:build interop

package e2e

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"golang.org/x/text/encoding/unicode"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/fakes/azure"
	"github.com/tofuseal/tofuseal/fixtures/fakes/gcp"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/fixtures/servers/consul"
)

func TestInteropPurgeLeavesNoPlaintext(t *testing.T) {
	for name, newStore := range map[string]func(testing.TB) site.Store{
		"minio": aws.MinIOStore, "azurite": azure.AzuriteStore, "fake-gcs-server": gcp.RealStore, "local": site.Local,
	} {
		t.Run(name, func(t *testing.T) {
			store, key := newStore(t), aws.FakeKey(t)
			b, stack := benchOn(t, store), cli.NewStack(t, store, key.Env)
			tofu := stack.Apply("default")
			stack.Write("old/errored.tfstate", tofu.Run("state", "pull"))
			tofu.Run("plan", "-var=generation=2", "-out=saved")
			stack.Write("plan.json", tofu.Run("show", "-json", "saved"))
			tofu.Run("apply", "saved")
			pulled := tofu.Run("state", "pull")
			wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(pulled)
			require.NoError(t, err)
			stack.Write("notes.txt", wide)
			planted := []string{stack.Read("old/errored.tfstate"), stack.Read("saved"), stack.Read("plan.json"), pulled}

			remaining := stack.Report(0, "run", "encrypt", "--key", key.Flag).Remaining
			versions := readableIn(b)
			assert.Equal(t, name == "local", len(versions) < 2)
			assert.Equal(t, len(planted)+len(versions), remaining.Copies)

			audited := stack.Report(1, "audit", "--ignore", "cached-credentials")
			assert.Subset(t, findings(audited), []string{
				"plaintext-file notes.txt", "plaintext-file old/errored.tfstate", "plaintext-file plan.json", "plaintext-file saved",
			})
			assert.Equal(t, len(versions), versionsFound(audited))

			assert.ElementsMatch(t, slices.Concat(planted, versions), purged(stack, stack.Report(0, "purge", "--yes")))
			assert.Empty(t, readableIn(b))
			stack.AssertNoSecret()
			for _, file := range []string{"notes.txt", "saved"} { // A search does not see into these.
				assert.NoFileExists(t, filepath.Join(stack.Dir, file))
			}
			if name == "local" {
				backup, err := os.ReadFile(store.Args["path"].AsString() + ".backup")
				require.NoError(t, err)
				assert.NotContains(t, string(backup), fixtures.Canary)
			}
			stack.Run("audit", "--ignore", "cached-credentials")
			tofu.Run("plan", "-var=generation=2", "-detailed-exitcode")
		})
	}
}

func TestInteropPurgeOfAWorkspaceThatTofuDeleted(t *testing.T) {
	for name, newStore := range map[string]func(testing.TB) site.Store{"minio": aws.MinIOStore, "fake-gcs-server": gcp.RealStore} {
		t.Run(name, func(t *testing.T) {
			key := aws.FakeKey(t)
			stack := cli.NewStack(t, newStore(t), key.Env)
			tofu := stack.Apply("default", "gone")
			tofu.Run("workspace", "select", "default")
			tofu.Run("workspace", "delete", "-force", "gone")
			stack.Run("run", "encrypt", "--key", key.Flag)
			stack.Run("purge", "--yes")
			found := stack.Report(1, "audit", "--ignore", "cached-credentials").Audit.Findings
			require.Len(t, found, 1)
			assert.Equal(t, "gone", found[0].Workspace)

			copies := purged(stack, stack.Report(0, "purge", "--yes", "--adopt", found[0].Names[0]))
			assert.Contains(t, strings.Join(copies, ""), fixtures.Canary)
			stack.Run("audit", "--ignore", "cached-credentials")
			assert.NotContains(t, tofu.Run("workspace", "list"), "gone")
		})
	}
}

func TestInteropTofuStopsAtAnEmptiedFence(t *testing.T) {
	t.Parallel()
	stack, key := onLocal(t)
	tofu := stack.Apply("default")
	stack.Run("run", "migrate", "--to", "file://new.tfstate", "--key", key)
	stack.Run("purge", "--yes")
	stale := stack.In("stale")
	stale.Write("main.tf", programs.Resources)
	stale.Write("terraform.tfstate", stack.Read("terraform.tfstate.moved"))
	assert.Contains(t, strings.Join(strings.Fields(tofu.In(stale.Dir).Expect(1, "plan", "-no-color").Output()), " "), "MOVED to new.tfstate")
}

func TestInteropPurgeUnderObjectLock(t *testing.T) {
	server := aws.MinIO(t)
	store := server.NewStore(t, aws.Locks{File: true}, func(input *sdk.CreateBucketInput) { input.ObjectLockEnabledForBucket = new(true) })
	stack, b, key := withHistory(t, store)
	until := time.Now().Add(time.Hour).UTC().Truncate(time.Second)
	_, err := server.S3.PutObjectRetention(t.Context(), &sdk.PutObjectRetentionInput{
		Bucket: new(store.Args["bucket"].AsString()), Key: new(aws.StateKey),
		Retention: &types.ObjectLockRetention{Mode: types.ObjectLockRetentionModeGovernance, RetainUntilDate: &until},
	})
	require.NoError(t, err)
	stack.Run("run", "encrypt", "--key", key)
	done := stack.Report(3, "purge", "--yes")
	assert.Equal(t, []string{"unchanged", "waiting retained", "changed", "changed"}, done.Outcomes())
	assert.Contains(t, done.Results[1].Message, "cannot be removed until "+until.Format(time.RFC3339)+" (Object Lock)")
	assert.Len(t, readableIn(b), 1)
	assert.Equal(t, until, stack.Report(1, "audit").Audit.Findings[0].RetainedUntil.UTC())
}

func TestInteropPurgeOfConsulChunks(t *testing.T) {
	store, key := consul.Store(t), aws.FakeKey(t)
	b, stack := benchOn(t, store), cli.NewStack(t, store, key.Env)
	own, foreign := fixtures.State("lineage", 1, 600<<10), fixtures.State("deleted", 1, 600<<10)
	for workspace, orphan := range map[string][]byte{"default": own, "deleted": foreign} {
		b.Put(b.StateClient(workspace), orphan)
		_, err := consul.Client(t).KV().Delete(strings.TrimSuffix(store.Args["path"].AsString()+"-env:"+workspace, "-env:default"), nil)
		require.NoError(t, err)
	}
	b.Put(b.StateClient("default"), fixtures.State("lineage", 2, 0))
	stack.Run("run", "encrypt", "--key", key.Flag)
	assert.Equal(t, 2, versionsFound(stack.Report(1, "audit")))
	assert.True(t, slices.Equal([]string{string(own)}, purged(stack, stack.Report(0, "purge", "--yes"))))
	assert.True(t, slices.Equal([]string{string(foreign)}, readableIn(b)))
}

func TestInteropAuditOfAThousandVersionsInBoundedMemory(t *testing.T) {
	t.Parallel()
	const versions, size, limit = 1000, 400 << 10, 150 << 20
	store := aws.MinIOStore(t)
	var group errgroup.Group
	group.SetLimit(4)
	for serial := range uint64(versions + 1) {
		group.Go(func() error {
			_, err := aws.MinIO(t).S3.PutObject(t.Context(), &sdk.PutObjectInput{
				Bucket: new(store.Args["bucket"].AsString()), Key: new(aws.StateKey), Body: bytes.NewReader(fixtures.State("lineage", serial, size)),
			})
			return err
		})
	}
	require.NoError(t, group.Wait())

	stack, figures := cli.NewStack(t, store), filepath.Join(t.TempDir(), "figures")
	measured := stack.Program
	measured.Path = cli.Measurer(t)
	assert.Contains(t, measured.Expect(1, figures, stack.Path, "audit").Stdout, "1000 old copies")
	written, err := os.ReadFile(figures)
	require.NoError(t, err)
	var wall, peak int64
	_, err = fmt.Sscan(string(written), &wall, &peak)
	require.NoError(t, err)
	t.Logf("%d MiB of versions: %v, %d MiB of memory", versions*size>>20, time.Duration(wall), peak>>20)
	assert.Less(t, peak, int64(limit))
}
