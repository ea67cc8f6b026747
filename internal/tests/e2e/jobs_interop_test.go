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

// A stack's name that a shell or git would act on, were it not kept as text. With "$(touch", it would be taken for a template.
const oddStack = "-envs/$( touch x ) 'prod'"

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
	require.Contains(t, tm.Branches(), branch)
	assert.Equal(t, before.Serial, tm.stack.Report(0, "status").Last().Serial, "no state is written before the merge")
	tm.Developer.Write("README", branch)
	tm.Push()
	tm.Close()
	first()
	assert.Contains(t, tm.PullRequest(), addsKey, "what was closed is proposed again")
	assert.Contains(t, tm.PullRequest(), "    "+oddStack+" (default) ", "the body has the report's rows")
	assert.Regexp(t, `[01] of 1 encrypted`, tm.PullRequest(), "and the inventory")
	subject, files := tm.Merge(branch)
	assert.Equal(t, addsKey, subject)
	assert.Equal(t, []string{oddStack + "/encryption.tf"}, files)

	later()
	after := tm.stack.Report(0, "verify-decrypt").Last()
	assert.Equal(t, before.Serial+1, after.Serial)
	assert.NotEqual(t, before.Keys, after.Keys)
	assert.Contains(t, tm.PullRequest(), dropsFallback)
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

func TestInteropGitHubProposals(t *testing.T) {
	t.Parallel()
	store := aws.FakeStore(t)
	tm := newTeam(t, store.Block(), store.Env)
	tm.stack.Seed("default")
	backups := aws.FakeBackups(t).URL
	run := func(code int, key site.Key) string {
		job := tm.Workflow("rollout.yml", "rollout", "", forge.Context{"vars.TOFUSEAL_KEY": key.Flag, "vars.TOFUSEAL_BACKUP_DIR": backups})[0]
		require.Equal(t, code, job.Code, job.Output())
		require.NotContains(t, job.Output(), fixtures.Canary)
		return job.Output()
	}
	key := aws.FakeKey(t)
	tm.Inputs = map[string]string{"token": forge.ReadToken, "flags": "--allow-unmerged"}
	assert.Regexp(t, "cannot push .* cannot list pull requests", run(2, key))
	assert.False(t, tm.stack.Report(0, "status").Last().Encrypted)

	tm.Inputs = map[string]string{"token": forge.AppToken}
	assert.Regexp(t, "encrypt-with-fallback +waiting", run(0, key), "the log has the table")
	assert.Equal(t, forge.AppToken, tm.Pusher())
	proposed := tm.Branches()
	tm.Developer.Write("README", "")
	tm.Push()
	run(0, key)
	assert.Equal(t, proposed, tm.Branches(), "the same edits are not pushed again")
	run(0, aws.FakeKey(t))
	assert.Contains(t, tm.PullRequest(), "pr\nedit")

	tm.RefuseForcedPushes()
	for _, closed := range []bool{false, true} {
		if proposed = tm.Branches(); closed {
			tm.Close()
		}
		run(0, aws.FakeKey(t))
		assert.NotEqual(t, proposed, tm.Branches())
		assert.Contains(t, tm.PullRequest(), "pr\ncreate")
	}
}

func TestInteropJobsProposeAnyEditAndStartOnItsMerge(t *testing.T) {
	t.Parallel()
	edited := []string{"prod.tfbackend", "terragrunt.hcl", "tofuseal.lock.json"}
	standIn := filepath.Join(t.TempDir(), "tofuseal")
	require.NoError(t, os.WriteFile(standIn, []byte(`#!/bin/sh
[ "$1" = run ] || exit 0
echo "$$" | tee `+strings.Join(edited, " ")+` >/dev/null
echo '{"command": "run encrypt", "results": [{"outcome": "waiting", "reason": "'"$REASON"'"}]}'
exit 3
`), 0o755))
	tm := newTeam(t, "", site.Env{})
	for reason, code := range map[string]int{"unmerged": 0, "manual-edit": 3, "locked": 3} {
		tm.Env = pathWith(standIn).With(site.Env{"REASON": reason, "TOFUSEAL_PUSH_TOKEN": forge.WriteToken})
		job := tm.Workflow("rollout.yml", "rollout", "", forge.Context{"vars.TOFUSEAL_BACKUP_DIR": t.TempDir()})[0]
		require.Equal(t, code, job.Code, job.Output())
		_, files := tm.Merge("tofuseal/encrypt")
		assert.Equal(t, edited, files)

		shell, script := tm.Component(site.Env{"task": "encrypt"})
		shell.Expect(code, "-c", script)
		_, files = tm.Merge("tofuseal/encrypt")
		assert.Equal(t, edited, files)
	}
	for _, file := range edited {
		assert.True(t, tm.StartsOnPush("rollout.yml", "app/"+file), file)
		assert.True(t, tm.StartsOnPush("rotate.yml", "app/"+file), file)
	}
}

// The component is one file, so it cannot read the action's.
func TestInteropBothJobsDescribeAProposalAlike(t *testing.T) {
	t.Parallel()
	words := func(path ...string) string {
		content, err := os.ReadFile(fixtures.Path(path...))
		require.NoError(t, err)
		return strings.Join(strings.Fields(string(content)), " ")
	}
	assert.Contains(t, words("pipelines", "gitlab", "templates", "tofuseal.yml"), words("pipelines", "github", "proposal.jq"))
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
		"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": "", "AWS_REGION": "",
		"CI_API_V4_URL": server.URL + "/api/v4", "TOFUSEAL_PUSH_TOKEN": forge.WriteToken,
	})
	settings := site.Env{"targets": oddStack, "state_name": "app", "aws_role": role.ARN, "aws_region": aws.Region, "flags": "--last-location\r\n"}
	run := func(code int, task string, inputs site.Env) programs.Program {
		shell, script := tm.Component(settings.With(inputs, site.Env{"task": task}))
		require.NotContains(t, shell.Expect(code, "-c", script).Output(), fixtures.Canary)
		assert.Contains(t, shell.Read(".tofuseal/junit.xml"), "<testsuite")
		return shell
	}
	rollout := func() { run(0, "encrypt", site.Env{"key": "aws:" + key.Alias}) }
	run(3, "encrypt", site.Env{"key": key.ARN, "dry_run": "true"})
	assert.Empty(t, tm.Branches())
	tm.throughTwoPullRequests(t, "tofuseal/encrypt", rollout, rollout)
	assert.Contains(t, string(role.Take()[0].Body), "WebIdentityToken="+forge.IDToken+"sts.amazonaws.com")

	assert.Contains(t, run(1, "audit", site.Env{"flags": ""}).Read(".tofuseal/junit.xml"), "plaintext-history")

	next := site.Env{"key": aws.FakeKey(t).Flag}
	tm.throughTwoPullRequests(t, "tofuseal/rotate", func() { run(0, "rotate", next) }, func() { run(0, "rotate", next) })

	move := site.Env{"task": "migrate", "to": server.Address("moved"), "flags": ""}
	for _, token := range []string{"", forge.ReadToken} {
		shell, script := tm.Component(settings.With(move))
		assert.Contains(t, shell.With(site.Env{"TOFUSEAL_PUSH_TOKEN": token}).Expect(2, "-c", script).Output(), "Set TOFUSEAL_PUSH_TOKEN")
		tm.stack.Report(0, "verify-decrypt")
	}
	tm.RefuseMergeRequests()
	shell, script := tm.Component(settings.With(move))
	output := shell.Expect(1, "-c", script).Output()
	assert.Contains(t, output, "opened no merge request")
	assert.Contains(t, output, "no file sets address", "the log says which edit is owed")
	assert.Contains(t, tm.Branches(), "tofuseal/migrate")
	assert.Equal(t, []string{"failed moved"}, tm.stack.Report(1, "verify-decrypt").Outcomes())
}

func TestInteropCancelledJobs(t *testing.T) {
	t.Parallel()
	bucket, key := newStalledBucket(t), aws.FakeKey(t)
	tm := newTeam(t, bucket.Store.Block(), key.Env.With(site.Env{"TOFUSEAL_PUSH_TOKEN": forge.WriteToken}))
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
