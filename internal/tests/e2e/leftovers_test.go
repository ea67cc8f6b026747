package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/fakes/azure"
	"github.com/tofuseal/tofuseal/fixtures/fakes/gcp"
	"github.com/tofuseal/tofuseal/fixtures/fakes/gitlab"
	"github.com/tofuseal/tofuseal/fixtures/fakes/hcp"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/gateway"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/internal/audit"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backends/backendtest"
	"github.com/tofuseal/tofuseal/internal/backends/builtin"
	"github.com/tofuseal/tofuseal/internal/report"
)

// benchOn reaches a store past the binary. It sets variables, so its test is not parallel.
func benchOn(t *testing.T, store site.Store) backendtest.Bench {
	gateway.Get(t) // It has to come before the first HTTP request of the process.
	kind, err := backends.Table(builtin.Kinds()).ByType(store.Type)
	require.NoError(t, err)
	return backendtest.Subject{Kind: kind, NewStore: func(testing.TB) site.Store { return store }}.Open(t)
}

// readableIn returns the live object and the old versions that show a planted secret.
func readableIn(b backendtest.Bench) (contents []string) {
	stateClient := b.StateClient("default")
	contents = append(contents, string(b.Read(stateClient).Data))
	if versioned, ok := stateClient.(backends.Versioned); ok {
		versions, err := versioned.Versions(b.T.Context())
		require.NoError(b.T, err)
		for _, version := range versions {
			data, err := versioned.ReadVersion(b.T.Context(), version)
			require.NoError(b.T, err)
			contents = append(contents, string(data))
		}
	}
	return slices.DeleteFunc(contents, func(content string) bool { return !strings.Contains(content, fixtures.Canary) })
}

// withHistory returns a stack that has had serials 1 to 3, each with other content.
func withHistory(t *testing.T, store site.Store) (cli.Tofuseal, backendtest.Bench, string) {
	b, key := benchOn(t, store), aws.FakeKey(t)
	for serial := range 3 {
		b.Put(b.StateClient("default"), fixtures.State("lineage", uint64(serial+1), serial))
	}
	return cli.NewStack(t, store, key.Env), b, key.Flag
}

// findings returns "rule location" for each, with a store's location as "store".
func findings(r cli.Report) (found []string) {
	for _, f := range r.Audit.Findings {
		if backends.IsURL(f.Location) {
			f.Location = "store"
		}
		found = append(found, string(f.Rule)+" "+f.Location)
	}
	return found
}

func versionsFound(r cli.Report) (count int) {
	for _, f := range r.Audit.Findings {
		count += len(f.Versions)
	}
	return count
}

// purged returns what the backups of a purge hold.
func purged(stack cli.Tofuseal, r cli.Report) (contents []string) {
	pulled := map[string]string{}
	for _, result := range r.Results {
		if result.Outcome == report.Changed && result.Backup != "" {
			if pulled[result.Backup] == "" {
				pulled[result.Backup] = stack.Run("pull", result.Backup)
			}
			contents = append(contents, pulled[result.Backup])
		}
	}
	return contents
}

func TestAuditFindsTheVersionsOfADeletedBlob(t *testing.T) {
	container := azure.NewContainer(t)
	container.Versioning = true
	stack, b, _ := withHistory(t, container.Store)
	b.Put(b.StateClient("gone"), fixtures.State("its-own", 1, 1))
	container.Delete(container.Args["key"].AsString() + "env:gone")
	found := stack.Report(1, "audit").Audit.Findings
	i := slices.IndexFunc(found, func(f audit.Finding) bool { return f.Workspace == "gone" })
	require.GreaterOrEqual(t, i, 0)
	assert.Equal(t, []string{"its-own"}, found[i].Names)
}

func TestPurgeEmptiesEveryKindOfHistory(t *testing.T) {
	for name, newStore := range map[string]func(testing.TB) site.Store{
		"s3": aws.FakeStore, "gcs": gcp.FakeStore, "gitlab": gitlab.Store, "azure snapshots": azure.FakeStore,
		"azure versions": func(t testing.TB) site.Store {
			container := azure.NewContainer(t)
			container.Versioning = true
			return container.Store
		},
	} {
		t.Run(name, func(t *testing.T) {
			stack, b, key := withHistory(t, newStore(t))
			remaining := stack.Report(0, "run", "encrypt", "--key", key).Remaining
			planted := readableIn(b)
			require.GreaterOrEqual(t, len(planted), 3)
			assert.Equal(t, &report.Remaining{Copies: len(planted), Complete: true, Command: "tofuseal purge --yes"}, remaining)

			audited := stack.Report(1, "audit")
			assert.Equal(t, []string{"plaintext-history store"}, slices.Compact(findings(audited)))
			assert.Equal(t, len(planted), versionsFound(audited))
			require.Len(t, audited.Audit.Secrets, 1)
			assert.Equal(t, "output.token", audited.Audit.Secrets[0].Address)

			assert.Equal(t, append([]string{"unchanged"}, times(len(planted), "would-change")...), stack.Report(0, "purge").Outcomes())
			require.Equal(t, planted, readableIn(b), "without --yes it only lists")

			done := stack.Report(0, "purge", "--yes")
			assert.Empty(t, readableIn(b))
			assert.ElementsMatch(t, planted, purged(stack, done))
			assert.Equal(t, audited.Audit.Secrets, done.Secrets)
			assert.Equal(t, string(fixtures.State("lineage", 4, 2)), stack.Run("pull"))
			stack.AssertNoSecret()

			assert.Empty(t, stack.Report(0, "audit").Audit.Findings)
			assert.Equal(t, []string{"unchanged"}, stack.Report(0, "purge", "--yes").Outcomes())
			assert.Zero(t, stack.Report(0, "encrypt-with-fallback").Remaining.Copies)
		})
	}
}

func TestSoftDeleteIsNeverCalledClean(t *testing.T) {
	bucket, container := gcp.NewFakeBucket(t), azure.NewContainer(t)
	bucket.SoftDelete, container.SoftDelete, container.Versioning = true, true, true
	for _, store := range []site.Store{bucket.Store, container.Store} {
		stack, _, key := withHistory(t, store)
		stack.Run("run", "encrypt", "--key", key)
		assert.Equal(t, "waiting retained", stack.Report(3, "purge", "--yes").Outcomes()[1])

		audited := stack.Report(1, "audit").Audit
		require.NotEmpty(t, audited.Findings)
		assert.Regexp(t, `kept until 20.* \(soft delete\)`, audited.Findings[0].Names[0])
		stack.Run("audit", "--ignore", "unread-copy")
		stack.Report(3, "purge", "--yes")
		assert.Equal(t, []string{"unchanged", "unchanged retained"}, slices.Compact(stack.Report(0, "purge", "--yes", "--ignore", "unread-copy").Outcomes()))
		assert.False(t, stack.Report(0, "run", "encrypt").Remaining.Complete)
	}
}

func TestPurgeEmptiesTheFenceOfAMovedState(t *testing.T) {
	for name, newStore := range map[string]func(testing.TB) site.Store{"gcs": gcp.FakeStore, "gitlab": gitlab.Store, "local": site.Local} {
		t.Run(name, func(t *testing.T) {
			source := newStore(t)
			stack, b, key := withHistory(t, source)
			destination, oldBlock := aws.NewBucket(t, aws.Locks{File: true}), stack.Read("backend.tf")
			moved := stack.Report(0, "run", "migrate", "--to", destination.Store.URL, "--key", key)
			assert.Equal(t, 1, moved.Remaining.Copies)
			assert.Contains(t, strings.Join(findings(stack.Report(1, "audit", "--ignore", "fallback-left")), ","), "plaintext-source")

			assert.Contains(t, purged(stack, stack.Report(0, "purge", "--yes")), string(fixtures.State("lineage", 3, 2)))
			assert.Empty(t, readableIn(b))
			assert.Contains(t, string(b.Read(b.StateClient("default")).Data), "MOVED to s3://")
			assert.NotContains(t, stack.Read("tofuseal.lock.json"), "sources")
			stack.Run("audit", "--ignore", "fallback-left")

			// A checkout that missed the edit gets it, and no empty state.
			live := destination.Get(aws.StateKey)
			stack.Write("backend.tf", oldBlock)
			assert.Equal(t, []string{"failed moved"}, stack.Report(1, "status").Outcomes())
			assert.Equal(t, []string{"failed moved"}, stack.Report(1, "purge", "--yes").Outcomes())
			stack.Run("migrate", "--to", destination.Store.URL, "--force")
			assert.Equal(t, live, destination.Get(aws.StateKey))

			stack.Write("old.hcl", oldBlock)
			stack.Run("run", "migrate", "--to", "old.hcl")
			assert.Contains(t, stack.Run("pull"), fixtures.Canary+"lineage-éxx")
			assert.NotContains(t, string(b.Read(b.StateClient("default")).Data), "MOVED")
		})
	}
}

func TestAnEmptiedFenceIsNeverTakenForAState(t *testing.T) {
	t.Parallel()
	stack, key := onLocal(t, "default")
	stack.Run("run", "migrate", "--to", "file://new.tfstate", "--key", key)
	assert.Contains(t, findings(stack.Report(1, "audit")), "plaintext-source terraform.tfstate.moved")
	stack.Run("purge", "--yes", "--from", "file://terraform.tfstate")
	stack.AssertNoSecret()
	assert.NotContains(t, stack.Files(), "terraform.tfstate", "it would stop tofu init")
	assert.Contains(t, stack.Read("terraform.tfstate.moved"), "MOVED to new.tfstate")
	assert.Equal(t, []string{"failed damaged"}, stack.Report(1, "restore", "--from", "terraform.tfstate.moved").Outcomes())

	stack.Write("new.tfstate", "")
	assert.Equal(t, []string{"failed moved"}, stack.Report(1, "migrate", "--from", "file://terraform.tfstate", "--force").Outcomes())
	assert.Empty(t, stack.Read("new.tfstate"))
}

func TestPurgeOfASourceThatIsFencedByItsLock(t *testing.T) {
	for host, left := range map[string]int{hcp.Enterprise: 1, hcp.Cloud: 3} {
		stack, b, key := withHistory(t, hcp.New(t, host).Store("remote", "name", "app"))
		stack.Run("run", "migrate", "--to", aws.FakeStore(t).URL, "--key", key)
		assert.Subset(t, findings(stack.Report(1, "audit")), []string{"plaintext-history store", "plaintext-source store"})
		assert.Contains(t, stack.Report(3, "purge", "--yes").Outcomes(), "waiting retained")
		assert.Len(t, readableIn(b), left, host)
		assert.Contains(t, stack.Read("tofuseal.lock.json"), "sources")
	}
}

func TestASourceThatIsStillLiveIsLeftAlone(t *testing.T) {
	source := aws.FakeStore(t)
	stack, b, key := withHistory(t, source)
	stack.Run("migrate", "--to", aws.FakeStore(t).URL, "--key", key, "--keep-source")
	assert.Contains(t, findings(stack.Report(1, "audit", "--from", source.URL)), "plaintext-source store")
	assert.Equal(t, []string{"unchanged", "unchanged may-be-live"}, stack.Report(0, "purge", "--yes", "--from", source.URL).Outcomes())
	assert.Len(t, readableIn(b), 3)
}

func TestPurgeReachesTofusBackupBesideAnOldLocation(t *testing.T) {
	t.Parallel()
	key, source := aws.FakeKey(t), site.Local(t)
	stack, path := cli.NewStack(t, source, key.Env).Seed("default"), source.Args["path"].AsString()
	require.NoError(t, os.WriteFile(path+".backup", []byte(cli.Payload("default", 0)), 0o600))
	assert.Equal(t, 2, stack.Report(0, "run", "migrate", "--to", "file://new.tfstate", "--key", key.Flag).Remaining.Copies)
	assert.Len(t, purged(stack, stack.Report(0, "purge", "--yes")), 2)
	assert.NoFileExists(t, path+".backup")
}
