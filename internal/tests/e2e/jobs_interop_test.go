//go:build interop

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/fakes/forge"
	"github.com/tofuseal/tofuseal/fixtures/fakes/gitlab"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
)

// A stack's name that a shell or git would act on, were it not kept as text.
const oddStack = "-envs/$(touch x) 'prod'"

const (
	addsKey       = "Add the state encryption key, with a fallback"
	dropsFallback = "Drop the state encryption fallback"
)

// pathWith puts a program in front of the PATH.
func pathWith(programs ...string) site.Env {
	path := os.Getenv("PATH")
	for _, program := range programs {
		path = filepath.Dir(program) + ":" + path
	}
	return site.Env{"PATH": path}
}

// team is a repository with one stack, and a developer's tofuseal in that stack.
type team struct {
	*forge.Forge
	stack cli.Tofuseal
}

func newTeam(t *testing.T, backend string, env site.Env) team {
	f := forge.New(t, env.With(pathWith(cli.Binary(t))))
	stack := cli.New(t, env)
	stack.Dir = filepath.Join(f.Developer.Dir, oddStack)
	stack.Write("main.tf", programs.Resources)
	stack.Write("backend.tf", "terraform {\n"+backend+"}\n")
	f.Developer.Write(".gitignore", ".terraform*\n")
	f.Push()
	return team{f, stack}
}

// throughTwoPullRequests takes a change of key from the first run of a job to the last.
func (tm team) throughTwoPullRequests(t *testing.T, branch string, first, later func()) {
	before := tm.stack.Report(0, "status").Last()
	first()
	proposed := tm.Branches()
	require.Contains(t, proposed, branch)
	assert.Equal(t, before.Serial, tm.stack.Report(0, "status").Last().Serial, "no state is written before the merge")
	tm.Developer.Write("README", branch)
	tm.Push()
	first()
	assert.Equal(t, proposed, tm.Branches(), "the same edits are not pushed again")
	subject, files := tm.Merge(branch)
	assert.Equal(t, addsKey, subject)
	assert.Equal(t, []string{oddStack + "/encryption.tf"}, files)

	later()
	after := tm.stack.Report(0, "verify-decrypt").Last()
	assert.Equal(t, before.Serial+1, after.Serial)
	assert.NotEqual(t, before.Keys, after.Keys)
	subject, _ = tm.Merge(branch)
	assert.Equal(t, dropsFallback, subject)
	assert.NotContains(t, tm.stack.Read("encryption.tf"), "fallback")

	later()
	assert.Empty(t, tm.Branches())
	assert.Equal(t, after.Serial, tm.stack.Report(0, "status").Last().Serial)
}

func TestInteropActionlint(t *testing.T) {
	t.Parallel()
	// As a local action, its inputs are checked too.
	actionlint := programs.New(t, "actionlint", t.TempDir())
	require.NoError(t, os.CopyFS(filepath.Join(actionlint.Dir, ".github"), os.DirFS(fixtures.Path("pipelines", "github"))))
	require.NoError(t, os.Mkdir(filepath.Join(actionlint.Dir, ".git"), 0o755))
	for _, name := range []string{"rollout", "rotate", "migrate", "audit"} {
		path := ".github/workflows/" + name + ".yml"
		actionlint.Write(path, strings.ReplaceAll(actionlint.Read(path), "OWNER/tofuseal/pipelines/github@REF", "./.github"))
	}
	assert.Contains(t, actionlint.Expect(0, "-verbose").Stderr, "Found 0 errors in 4 files")
}

func TestInteropGitHubWorkflows(t *testing.T) {
	t.Parallel()
	store := aws.MinIOStore(t)
	tm := newTeam(t, store.Block(), store.Env)
	tofu := tm.stack.Apply("default")
	settings := forge.Context{"vars.TOFUSEAL_KEY": aws.FakeKey(t).Flag, "vars.TOFUSEAL_GCP_PROVIDER": "projects/1"}
	run := func(code int, name string, inputs forge.Context) forge.Job {
		job := tm.Workflow(name+".yml", name, "", settings.With(inputs))[0]
		require.Equal(t, code, job.Code, job.Output())
		require.NotContains(t, job.Output()+job.Summary, fixtures.Canary)
		return job
	}
	assert.Contains(t, run(2, "rollout", nil).Output(), "Set backup-dir")
	settings["vars.TOFUSEAL_BACKUP_DIR"] = aws.MinIOBackups(t).URL

	tm.throughTwoPullRequests(t, "tofuseal/encrypt", func() {
		job := run(0, "rollout", nil)
		assert.Equal(t, "waiting", job.Outputs["outcome"])
		assert.Equal(t, "https://github.example/pull/1", job.Outputs["pull-request"])
		assert.Contains(t, job.Summary, "<td>encrypt-with-fallback</td><td>waiting</td>")
		assert.Contains(t, tm.PullRequest(), "--title\n"+addsKey)
	}, func() { run(0, "rollout", nil) })

	// The plaintext from before the rollout is still in the bucket's history.
	artifacts := t.TempDir()
	assert.Len(t, tm.Workflow("audit.yml", "audit", artifacts, settings), 4)
	merged := tm.Workflow("audit.yml", "report", artifacts, nil)[0]
	assert.Equal(t, 1, merged.Code)
	assert.Contains(t, merged.Summary, "plaintext-history")
	tm.stack.Run("purge", "--yes")
	for _, lost := range []bool{false, true} {
		artifacts = t.TempDir()
		for _, shard := range tm.Workflow("audit.yml", "audit", artifacts, settings) {
			require.Zero(t, shard.Code, shard.Output())
		}
		if lost {
			require.NoError(t, os.Remove(filepath.Join(artifacts, "shard-2.json")))
		}
		merged = tm.Workflow("audit.yml", "report", artifacts, nil)[0]
		assert.Equal(t, lost, merged.Code != 0, merged.Output())
		assert.Equal(t, lost, strings.Contains(merged.Summary, "no report of shard 2/4"))
	}

	next := aws.FakeKey(t)
	tm.throughTwoPullRequests(t, "tofuseal/rotate", func() { run(0, "rotate", forge.Context{"inputs.key": next.Flag}) }, func() { run(0, "rotate", nil) })
	next.Rotate()
	assert.Equal(t, "changed", run(0, "rotate", nil).Outputs["outcome"])
	assert.Empty(t, tm.Branches(), "a new version of the key needs no pull request")

	move := forge.Context{"inputs.stack": oddStack, "inputs.to": aws.MinIOStore(t).URL, "inputs.dry-run": "true"}
	assert.Equal(t, "would-change", run(0, "migrate", move).Outputs["outcome"])
	assert.Empty(t, tm.Branches())
	run(0, "migrate", move.With(forge.Context{"inputs.dry-run": "false"}))
	assert.Equal(t, []string{"failed moved"}, tm.stack.Report(1, "verify-decrypt").Outcomes())
	_, files := tm.Merge("tofuseal/migrate-7")
	assert.Contains(t, files, oddStack+"/backend.tf")
	tofu.Run("init", "-reconfigure")
	tofu.Run("plan", "-detailed-exitcode")
}

func TestInteropGitLabComponent(t *testing.T) {
	t.Parallel()
	server, role, key := gitlab.New(t), aws.NewRole(t), aws.NewKey(t)
	store := server.Store("app")
	address := server.URL + "/api/v4/projects/" + gitlab.ProjectID + "/terraform/state/app"
	tm := newTeam(t, "backend \"http\" {}\n", key.Site.Env)
	tm.stack = tm.stack.With(store.Env, site.Env{"TF_HTTP_ADDRESS": address}).Seed("default")
	// The jobs have no keys of their own, only their tokens.
	tm.Env = tm.Env.With(site.Env{
		"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": "", "CI_API_V4_URL": server.URL + "/api/v4", "TOFUSEAL_PUSH_TOKEN": forge.WriteToken,
	})
	settings := site.Env{"targets": oddStack, "state_name": "app", "aws_role": role.ARN, "flags": "--last-location\r\n"}
	run := func(code int, task string, inputs site.Env) programs.Program {
		shell, script := tm.Component(settings.With(inputs, site.Env{"task": task}))
		require.NotContains(t, shell.Expect(code, "-c", script).Output(), fixtures.Canary)
		assert.Contains(t, shell.Read(".tofuseal/junit.xml"), "<testsuite")
		return shell
	}
	rollout := func() { run(0, "encrypt", site.Env{"key": key.ARN}) }
	run(3, "encrypt", site.Env{"key": key.ARN, "dry_run": "true"})
	assert.Empty(t, tm.Branches())
	tm.throughTwoPullRequests(t, "tofuseal/encrypt", rollout, rollout)
	assert.Contains(t, strings.Split(tm.PushOptions(), "\n"), "merge_request.create")
	assert.Contains(t, tm.PushOptions(), "merge_request.title="+dropsFallback)
	assert.Contains(t, string(role.Take()[0].Body), "WebIdentityToken="+forge.IDToken+"sts.amazonaws.com")

	assert.Contains(t, run(1, "audit", site.Env{"flags": ""}).Read(".tofuseal/junit.xml"), "plaintext-history")

	next := site.Env{"key": aws.FakeKey(t).Flag}
	tm.throughTwoPullRequests(t, "tofuseal/rotate", func() { run(0, "rotate", next) }, func() { run(0, "rotate", next) })

	run(0, "migrate", site.Env{"to": server.Address("moved"), "flags": ""})
	assert.Equal(t, []string{"failed moved"}, tm.stack.Report(1, "verify-decrypt").Outcomes())
}

func TestInteropCancelledJobs(t *testing.T) {
	t.Parallel()
	bucket, key := newStalledBucket(t), aws.FakeKey(t)
	tm := newTeam(t, bucket.Store.Block(), key.Env)
	shell, script := tm.Component(site.Env{"task": "encrypt", "key": key.Flag, "flags": "--allow-unmerged"})
	assert.Contains(t, bucket.cancel(t, shell.Command("-c", script), syscall.SIGTERM), tm.URL+"/-/jobs/7")

	bucket = newStalledBucket(t)
	tm = newTeam(t, bucket.Store.Block(), key.Env)
	tm.Start = func(shell programs.Program, arguments ...string) programs.Result {
		if shell.Env["INPUT_COMMAND"] == "" {
			return shell.Try(arguments...)
		}
		lock := bucket.cancel(t, shell.With(site.Env{"INPUT_FLAGS": "--allow-unmerged"}).Command(arguments...), os.Interrupt)
		assert.Contains(t, lock, "https://github.example/acme/infra/actions/runs/7")
		return programs.Result{Code: 1}
	}
	job := tm.Workflow("rollout.yml", "rollout", "", forge.Context{"vars.TOFUSEAL_KEY": key.Flag, "vars.TOFUSEAL_BACKUP_DIR": t.TempDir()})[0]
	assert.Equal(t, "failed", job.Outputs["outcome"])
}

func TestInteropJobsRefuseVariablesThatAreFlagsOnly(t *testing.T) {
	t.Parallel()
	tm := newTeam(t, "", site.Env{})
	tm.Env = tm.Env.With(site.Env{"TOFUSEAL_LAST_LOCATION": "true"})
	job := tm.Workflow("rollout.yml", "rollout", "", nil)[0]
	assert.Equal(t, 2, job.Code)
	assert.Contains(t, job.Output(), "put --last-location in")
	shell, script := tm.Component(site.Env{"task": "encrypt"})
	assert.Contains(t, shell.Expect(2, "-c", script).Output(), "put --last-location in")
}
