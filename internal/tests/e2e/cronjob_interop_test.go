//go:build interop

package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batch "k8s.io/api/batch/v1"
	core "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/fakes/forge"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
)

func TestInteropCronJob(t *testing.T) {
	t.Parallel()
	manifest, err := os.ReadFile(fixtures.Path("pipelines", "kubernetes", "cronjob.yaml"))
	require.NoError(t, err)
	var settings core.ConfigMap
	var cronJob batch.CronJob
	objects, documents := []any{&core.ServiceAccount{}, &settings, &cronJob}, strings.Split(string(manifest), "\n---\n")
	require.Len(t, documents, len(objects))
	for i, object := range objects {
		require.NoError(t, yaml.UnmarshalStrict([]byte(documents[i]), object))
	}

	assert.Equal(t, "true", cronJob.Spec.JobTemplate.Spec.Template.Labels["azure.workload.identity/use"])
	assert.Equal(t, "true", settings.Data["ARM_USE_AKS_WORKLOAD_IDENTITY"])

	store, key := aws.MinIOStore(t), aws.FakeKey(t)
	tm := newTeam(t, store.Block(), store.Env)
	before := tm.stack.Seed("default").Report(0, "run", "encrypt", "--key", key.Flag, "--allow-unmerged").Last()
	tm.Push()

	container := cronJob.Spec.JobTemplate.Spec.Template.Spec.Containers[0]
	env := programs.Offline(t.TempDir()).With(tm.Env, settings.Data, site.Env{"REPOSITORY": tm.URL + ".git", "TOFUSEAL_BACKUP_DIR": aws.MinIOBackups(t).URL})
	for _, variable := range container.Env {
		env[variable.Name] = map[string]string{"username": "job", "password": forge.ReadToken}[variable.ValueFrom.SecretKeyRef.Key]
	}
	key.Rotate()
	for _, env["RETIRE"] = range []string{"false", "true"} {
		programs.Program{T: t, Path: container.Command[0], Dir: t.TempDir(), Env: env}.Run(append(container.Command[1:], container.Args...)...)
		after := tm.stack.Report(0, "status").Last()
		assert.Equal(t, before.Serial+1, after.Serial)
		assert.NotEqual(t, before.KeyVersions, after.KeyVersions)
		retired := tm.stack.Try("retire", "--backup-dir", env["TOFUSEAL_BACKUP_DIR"], "--skip-files", ".tofuseal")
		assert.Equal(t, env["RETIRE"] == "true", retired.Code == 0, retired.Output())
	}
}
