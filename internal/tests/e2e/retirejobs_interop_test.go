//go:build interop

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/fakes/forge"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
)

func TestInteropRotationJobsRetireOnceAllIsMerged(t *testing.T) {
	t.Parallel()
	store, backups, first := aws.FakeStore(t), aws.FakeBackups(t).URL, aws.FakeKey(t)
	tm := newTeam(t, store.Block(), store.Env.With(site.Env{"TOFUSEAL_PUSH_TOKEN": forge.WriteToken}))
	stack := tm.stack.With(site.Env{"TOFUSEAL_BACKUP_DIR": backups}).Seed("default")
	stack.Run("run", "encrypt", "--key", first.Flag, "--allow-unmerged")
	tm.Push()

	jobs := []func(key string){
		func(key string) {
			settings := forge.Context{"inputs.key": key, "vars.TOFUSEAL_BACKUP_DIR": backups, "vars.TOFUSEAL_RETIRE": "true"}
			job := tm.Workflow("rotate.yml", "rotate", "", settings)[0]
			require.Zero(t, job.Code, job.Output())
		},
		func(key string) {
			shell, script := tm.Component(site.Env{"task": "rotate", "key": key, "backup_dir": backups, "retire": "true", "flags": "--older-than=90d"})
			shell.Expect(0, "-c", script)
		},
	}
	for _, job := range jobs {
		next := aws.FakeKey(t).Flag
		for range 2 {
			job(next)
			tm.Merge("tofuseal/rotate")
		}
		assert.Contains(t, stack.Expect(1, "retire").Stdout, "old version under")
		job(next)
		stack.Run("retire")
	}
	shell, script := tm.Component(site.Env{"task": "rotate", "retire": "true"})
	assert.Contains(t, shell.Expect(2, "-c", script).Output(), "needs the task rotate, and backup_dir")
}
