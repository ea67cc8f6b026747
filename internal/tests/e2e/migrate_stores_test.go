package e2e

import (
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
	"github.com/tofuseal/tofuseal/fixtures/harness/calls"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
)

func TestMigrateAcrossCloudsAndHomeAgain(t *testing.T) {
	t.Parallel()
	stack, home, key := onS3(t, "default", "prod")
	for _, stop := range []site.Store{gcp.FakeStore(t), azure.FakeStore(t), home.Store} {
		stack = stack.With(stop.Env)
		report := stack.Report(0, "run", "migrate", "--to", stop.URL, "--key", key)
		for _, result := range report.Of("verify-decrypt") {
			assert.True(t, result.Encrypted)
			assert.Equal(t, cli.Payload(result.Workspace, 1), stack.Run("pull", "--workspace", result.Workspace))
		}
		assert.Len(t, report.Of("verify-decrypt"), 2)
	}
	stack.AssertNoSecret()
}

func TestMigrateRefusesAURLThatWouldHideTheDefaultWorkspace(t *testing.T) {
	t.Parallel()
	stack, _ := onLocal(t, "default")
	to := gcp.FakeStore(t)
	report := stack.With(to.Env).Report(2, "migrate", "--to", strings.Replace(to.URL, "?", "/terraform.tfstate?", 1))
	assert.Contains(t, report.Last().Message, `is the workspace "terraform"`)
}

func TestMigrateToGitLabAndBack(t *testing.T) {
	t.Parallel()
	server := gitlab.New(t)
	stack, bucket, key := onS3(t, "default", "prod")
	stack = stack.With(server.Store("app").Env)
	stack.Run("run", "encrypt", "--key", key)
	assert.Contains(t, stack.Report(2, "migrate", "--to", server.Address("app")).Last().Hint, "{workspace}")

	each := server.Address("app") + "-{workspace}"
	stack.Report(2, "migrate", "--from", each)
	// GitLab never takes a serial twice, so each return to it raises one.
	for serial := range uint64(2) {
		there := stack.Report(3, "run", "migrate", "--to", each).Of("migrate")
		require.Len(t, there, 2)
		assert.Equal(t, []string{"prod", server.Address("app-prod")}, []string{there[1].Workspace, there[1].Location})
		stack.Report(0, "run", "migrate", "--from", each, "--workspace", "default", "--workspace", "prod")
		assert.Equal(t, cli.Payload("prod", 2+2*serial), stack.Run("pull", "--workspace", "prod"))
	}
	assert.NotContains(t, string(bucket.Get(aws.StateKey)), "MOVED")
}

func TestMigrateOffHCPEncryptsOnTheWay(t *testing.T) {
	t.Parallel()
	organization := hcp.New(t, hcp.Enterprise)
	source, to, key := organization.Store("cloud", "name", "app"), lockedBucket(t), aws.FakeKey(t)
	stack := cli.NewStack(t, source, key.Env).Seed("app")
	refused := stack.Report(2, "encrypt-with-fallback", "--key", key.Flag).Last()
	assert.Contains(t, refused.Message, "outputs to HCP Terraform in the clear")

	stale := cli.NewStack(t, source)
	stack.Write("reader/main.tf", "data \"tfe_outputs\" \"app\" { workspace = var.name }\n")
	assert.Regexp(t, `may read the state.*\n  reader/main.tf:1: tfe_outputs`, stack.Report(3, "run", "migrate", "--to", to.Store.URL, "--key", key.Flag).Messages)
	stack.Write("reader/main.tf", "data \"tfe_outputs\" \"app\" { workspace = \"elsewhere\" }\n")
	report := stack.Report(0, "run", "migrate", "--to", to.Store.URL, "--key", key.Flag)
	assert.Contains(t, report.Messages, `terraform.workspace was "app", and is "default"`)
	assert.Equal(t, cli.Payload("app", 1), stack.Run("pull", "--workspace", "default"), "a fresh checkout selects no workspace")
	for _, versions := range to.Contents() {
		for _, version := range versions {
			assert.NotContains(t, string(version), fixtures.Canary)
		}
	}
	stack.AssertNoSecret()
	assert.Equal(t, []string{"failed moved"}, stale.Report(1, "status").Outcomes())

	assert.Equal(t, []string{"failed unsupported"}, stack.Report(2, "migrate", "--to", source.URL).Outcomes())
	stack.Run("decrypt")
	stack.Report(0, "run", "migrate", "--to", source.URL)
	declared := organization.Declared("app")
	assert.Equal(t, []any{"lineage-app", int64(2)}, []any{declared.Lineage, declared.Serial})
	assert.Nil(t, stale.Report(0, "status").Last().Lock)
}

func TestAMoveToHCPThatCannotUnlockWaitsForIt(t *testing.T) {
	t.Parallel()
	organization := hcp.New(t, hcp.Cloud)
	to := organization.Store("remote", "name", "app")
	stack := cli.NewStack(t, site.Local(t), to.Env).Seed("default")
	organization.Spoil(1, "POST", "/unlock", calls.Failed)
	stack.Report(1, "migrate", "--to", to.URL)
	assert.Equal(t, []string{"waiting locked"}, stack.Report(3, "migrate", "--to", to.URL).Outcomes())
	stack.Run("unlock", organization.Name+"/app", "--at", to.URL)
	stack.Run("migrate", "--to", to.URL)
	assert.Equal(t, cli.Payload("default", 1), stack.Run("pull"))
}

func TestAFailedReturnToHCPLeavesItFenced(t *testing.T) {
	t.Parallel()
	organization := hcp.New(t, hcp.Enterprise)
	source, to := organization.Store("cloud", "name", "app"), lockedBucket(t)
	stack, stale := cli.NewStack(t, source, to.Store.Env).Seed("app"), cli.NewStack(t, source)
	stack.Report(0, "migrate", "--to", to.Store.URL)
	to.Put(aws.StateKey, []byte(cli.Payload("app", 4)))

	organization.Spoil(1, "POST", "/state-versions", calls.Failed)
	stack.Report(1, "migrate", "--to", source.URL)
	assert.Equal(t, []string{"failed moved"}, stale.Report(1, "status").Outcomes())
	stack.Report(0, "migrate", "--to", source.URL)
	assert.Equal(t, cli.Payload("app", 4), stale.Run("pull"))
}

func TestOtherBackendsAreRefusedClearly(t *testing.T) {
	t.Parallel()
	stack, _ := onLocal(t, "default")
	for _, scheme := range []string{"oss", "cos"} {
		assert.Equal(t, []string{"failed unsupported"}, stack.Report(2, "migrate", "--to", scheme+"://bucket/key").Outcomes())
		assert.Equal(t, []string{"failed unsupported"}, cli.NewStack(t, site.Store{Type: scheme}).Report(2, "status").Outcomes())
	}
}

func TestMigrateNeverTakesAnEnvelopeForAPlaceholder(t *testing.T) {
	t.Parallel()
	there, to, key := onS3(t)
	to.Put(aws.StateKey, []byte(cli.Payload("theirs", 0)))
	there.Report(0, "run", "encrypt", "--key", key)
	theirs := to.Get(aws.StateKey)
	stack, _ := onLocal(t, "default")
	assert.Equal(t, []string{"failed occupied"}, stack.Report(1, "migrate", "--to", to.Store.URL).Outcomes())
	assert.Equal(t, theirs, to.Get(aws.StateKey))
}
