//go:build interop

package e2e

import (
	"crypto/rand"
	"encoding/base64"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/fakes/gcp"
	"github.com/tofuseal/tofuseal/fixtures/fakes/gitlab"
	"github.com/tofuseal/tofuseal/fixtures/fakes/hcp"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/fixtures/servers/kube"
)

func TestInteropABusyDestinationIsLeftAlone(t *testing.T) {
	t.Parallel()
	for _, store := range append(realStores(t), gitlab.Store(t), hcp.RemoteStore(t)) {
		t.Run(store.Type, func(t *testing.T) {
			t.Parallel()
			there := cli.NewStack(t, store)
			tofu := there.Apply("default")
			theirs := there.Run("pull")
			source := cli.NewStack(t, site.Store{}, store.Env)
			refused := func(code int, want, state string) {
				source.Write("terraform.tfstate", state)
				assert.Equal(t, []string{want}, source.Report(code, "migrate", "--to", store.URL).Outcomes())
				assert.Equal(t, map[string]string{"main.tf": programs.Resources, "terraform.tfstate": state}, source.Files())
			}
			refused(1, "failed occupied", cli.Payload("foreign", 9))
			tofu.Run("apply", "-auto-approve", "-var", "generation=2")
			newer := there.Run("pull")
			refused(1, "failed occupied", theirs)
			assert.Equal(t, newer, there.Run("pull"))

			release := tofu.With(site.Env{"TF_VAR_generation": "2"}).HoldLock()
			refused(3, "waiting locked", there.Run("pull"))
			assert.NotNil(t, there.Report(0, "status").Last().Lock)
			release()
			if store.Type != "remote" { // It has no place for a scratch key.
				assert.Empty(t, there.Report(0, "check-backend").Messages)
			}
		})
	}
}

func TestInteropTerraformUsersNeedNoKey(t *testing.T) {
	t.Parallel()
	stack := cli.NewStack(t, aws.MinIOStore(t))
	terraform := stack.Tool("terraform")
	terraform.Run("init")
	terraform.Run("apply", "-auto-approve")
	backup := stack.Report(0, "backup", "--plaintext").Last().Backup
	terraform.Run("state", "rm", "terraform_data.service")
	stack.Report(0, "verify-lineage")
	stack.Report(0, "restore", "--from", backup)
	terraform.Run("plan", "-detailed-exitcode")
}

func TestInteropAStateThatOutgrowsASecretIsRefusedFirst(t *testing.T) {
	t.Parallel()
	store, key := kube.Store(t), aws.FakeKey(t)
	stack := cli.NewStack(t, site.Store{}, key.Env).Seed("default")
	// It compresses to almost nothing, until it is encrypted.
	stack.Write("terraform.tfstate.d/large/terraform.tfstate", string(fixtures.State("large", 1, 2<<20)))
	files := stack.Files()
	assert.Equal(t, []string{"waiting too-large", "failed too-large"}, stack.Report(1, "migrate", "--to", store.URL, "--key", key.Flag).Outcomes())
	assert.Equal(t, files, stack.Files())

	stack.Report(0, "migrate", "--to", store.URL)
	stack.Commit()
	files = stack.Files()
	assert.Equal(t, []string{"waiting too-large", "failed too-large"}, stack.Report(1, "encrypt-with-fallback", "--key", key.Flag).Outcomes())
	assert.Equal(t, files, stack.Files(), "with the key configured, tofu could not save that state")

	// A URL with no cluster in it stays in the block's.
	beside, _, _ := strings.Cut(store.URL, "/app?")
	stack.Report(0, "run", "migrate", "--to", beside+"/renamed")
}

func TestInteropAStateInSeveralSecretsCanLeave(t *testing.T) {
	t.Parallel()
	store, to := kube.Store(t), aws.FakeStore(t)
	stack, stale := cli.NewStack(t, store, to.Env), cli.NewStack(t, store)
	noise := make([]byte, 3<<19)
	_, _ = rand.Read(noise)
	stack.Write("noise", base64.StdEncoding.EncodeToString(noise))
	stack.Write("noise.tf", "output \"noise\" {\nvalue = file(\"noise\")\nsensitive = true\n}\n")
	terraform := stack.Tool("terraform")
	terraform.Run("init")
	terraform.Run("apply", "-auto-approve")
	payload := stack.Run("pull")

	assert.Equal(t, []string{"failed no-key"}, stack.Report(2, "migrate", "--to", to.URL).Outcomes())
	backup := stack.Report(0, "run", "migrate", "--to", to.URL, "--plaintext").Results[0].Backup
	assert.True(t, payload == stack.Run("pull") && payload == stack.Run("pull", backup))
	assert.Equal(t, []string{"unchanged"}, stack.Report(0, "migrate", "--from", store.URL).Outcomes())
	assert.Regexp(t, `MOVED\s+to`, stale.Tool("terraform").Expect(1, "init").Stderr)
	terraform.Run("init", "-reconfigure")
	terraform.Run("plan", "-detailed-exitcode")
}

func TestInteropMigrateAfterTheBlockWasEditedAndInitialised(t *testing.T) {
	t.Parallel()
	source, to, key := aws.FakeStore(t), gcp.RealStore(t), aws.FakeKey(t)
	stack := cli.NewStack(t, source, to.Env)
	stack.Write("encryption.tf", handWritten(key.Block("main"), "aws_kms"))
	tofu := stack.Apply("default", "prod")
	tofu.Run("workspace", "select", "default")
	stack.Write("backend.tf", "terraform {\n"+to.Block()+"}\n")
	// These leave encrypted placeholders, each with a lineage of its own.
	tofu.Run("init", "-reconfigure")
	tofu.Run("workspace", "new", "prod")
	assert.Equal(t, times(2, "changed"), stack.Report(0, "run", "migrate", "--from", source.URL).Outcomes("migrate"))
	tofu.Run("plan", "-detailed-exitcode")
}
