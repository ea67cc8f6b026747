package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/tree"
	"github.com/tofuseal/tofuseal/internal/report"
)

// localStacks returns a directory with a plaintext local state for each name.
func localStacks(t *testing.T, names ...string) cli.Tofuseal {
	t.Parallel()
	c := cli.New(t, aws.Env(t), cli.Passphrases)
	for _, name := range names {
		c.Write(name+"/main.tf", "")
		c.Write(name+"/terraform.tfstate", cli.Payload(name, 1))
	}
	return c
}

func stacksIn(r cli.Report) (names []string) {
	for _, result := range r.Results {
		names = append(names, result.Stack)
	}
	return slices.Compact(names)
}

func TestPatternsAndFilters(t *testing.T) {
	c := localStacks(t, "envs/dev/app", "envs/prod/app", "envs/prod/db", "other")
	c.Write("modules/m/main.tf", "")
	for expected, arguments := range map[string][]string{
		"envs/dev/app envs/prod/app envs/prod/db other": {"./..."},
		"other envs/prod/app envs/prod/db":              {"other", "envs/prod/...", "envs/prod/db"},
		"envs/dev/app envs/prod/app":                    {"...", "--include", "**/app"},
		"envs/dev/app":                                  {"envs/...", "--exclude", "prod"},
		"envs/prod/db":                                  {"./...", "--include", "./envs/prod/", "--exclude", "envs/*/app"},
	} {
		assert.Equal(t, strings.Fields(expected), stacksIn(c.Report(0, append([]string{"status"}, arguments...)...)), arguments)
	}
	assert.Contains(t, c.Report(report.ExitUsage, "status", "./...", "--exclude", "envs/prd").Messages, "matches no target")
	assert.Contains(t, c.Report(report.ExitUsage, "status", "./...", "--var-file", "typo.tfvars").Messages, "typo.tfvars")
	assert.Contains(t, c.Report(report.ExitUsage, "migrate", "./...", "--to", "file://one.tfstate").Messages, "{stack}")
	assert.Equal(t, []string{"failed not-found"}, c.Report(report.ExitFailed, "status", "modules/...").Outcomes())
}

func TestOneBrokenStackStopsNoOther(t *testing.T) {
	c, key := localStacks(t, "a", "b", "c"), aws.FakeKey(t).Flag
	c.Write("b/main.tf", "\nlocals {\n")
	r := c.Report(report.ExitFailed, "encrypt-with-fallback", "./...", "--key", key, "--fail-fast", "--parallel", "1")
	assert.Equal(t, []string{"changed", "failed config", "waiting interrupted"}, r.Outcomes())
	assert.Equal(t, cli.Payload("c", 1), c.Read("c/terraform.tfstate"))

	result := c.Expect(report.ExitFailed, "run", "encrypt", "./...", "--key", key)
	assert.Regexp(t, `(?s)\[./3\] b: failed.*b: b/main.tf:2: .*1 of 3 stacks need attention.\n  1 failed \(config\): b\n  2 changed\nNext: fix`, result.Stderr)
	assert.Len(t, strings.Split(strings.TrimSpace(result.Stdout), "\n"), 4, "a row for each state")
	assert.Contains(t, c.Expect(report.ExitUsage, "run", "encrypt", "./...", "--key", key).Stderr, "`tofuseal run encrypt b --key "+key+"`")
}

func TestBackendSettingsForManyStacksReachOnlyPartialBlocks(t *testing.T) {
	c := localStacks(t, "implicit", "complete")
	store := aws.FakeStore(t)
	c.Write("complete/main.tf", "terraform {\n"+store.Block()+"}\n")
	c.In("complete").Seed("default")
	store.Args = store.Args.Without("key")
	c.Write("partial/main.tf", "terraform {\n"+store.Block()+"}\n")
	c.Write("partial/prod.hcl", `key = "prod"`)
	for _, given := range []string{"prod.hcl", "key=prod"} {
		r := c.Report(0, "status", "./...", "--backend-config", given)
		assert.Equal(t, []string{"unchanged", "unchanged", "absent"}, r.Outcomes())
		assert.True(t, strings.HasSuffix(r.Last().Location, "/prod"))
	}
}

func TestTwoStacksOnOneStateWriteItOnceAndBothKeepAccess(t *testing.T) {
	c := localStacks(t, "a").With(map[string]string{"TF_VAR_a": "the-passphrase-of-stack-a"})
	c.Write("b/main.tf", "terraform {\n  backend \"local\" { path = \"../a/terraform.tfstate\" }\n}\n")
	r := c.Report(0, "run", "encrypt", "./...", "--key", "passphrase:{stack}")
	assert.Contains(t, r.Messages, "a and b point at the same state")
	assert.EqualValues(t, 2, r.Last().Serial)
	assert.Equal(t, cli.Payload("a", 2), c.Run("pull", "b"))
}

var sharedBlock = tree.Files{"b/shared.tf": "terraform {\n  encryption {\n  }\n}\n", "a/shared.tf": tree.Link("../b/shared.tf")}

func sharingStacks(t *testing.T) cli.Tofuseal {
	c := localStacks(t, "a", "b")
	sharedBlock.Write(t, c.Dir)
	return c
}

func TestASharedFileLosesItsFallbackOnlyWhenAllItsStacksPass(t *testing.T) {
	c := sharingStacks(t)
	c.Write("app/main.tf", remoteState("b"))
	r := c.Report(report.ExitWaiting, "run", "encrypt", "a", "--key", "passphrase:new")
	assert.Equal(t, []string{"waiting other-locations"}, r.Outcomes("drop-fallback"))
	assert.Contains(t, r.Last().Message, "the fallback: b")
	assert.Contains(t, c.Read("b/encryption_variables.tf"), `variable "new"`, "b has the edit too")
	assert.Contains(t, c.Read("app/encryption.tf"), "var.new", "so b's reader needs the key")
	assert.Equal(t, []string{"waiting other-locations", "failed not-encrypted"}, c.Report(report.ExitFailed, "drop-fallback", "a", "b").Outcomes())
	assert.Contains(t, c.Read("b/shared.tf"), "fallback {")

	c.Report(0, "run", "encrypt", "./...")
	assert.NotRegexp(t, "fallback|variable", c.Read("b/shared.tf"))
	c.Report(0, "run", "rotate", "./...", "--key", aws.FakeKey(t).Flag)
	for name, content := range c.Files() {
		assert.False(t, strings.HasSuffix(name, ".tf") && strings.Contains(content, "new"), "%s:\n%s", name, content)
	}
}

func TestARunThatStoppedAfterEditingASharedFileIsFinishedByTheNext(t *testing.T) {
	c := sharingStacks(t)
	c.Write("app/main.tf", remoteState("b"))
	command := []string{"encrypt-with-fallback", "a", "--key", "passphrase:new"}
	c.Report(0, command...)
	finished := c.Files()
	for _, unsaved := range []string{"b/encryption_variables.tf", "app/encryption.tf"} {
		require.NoError(t, os.Remove(filepath.Join(c.Dir, unsaved)))
	}
	c.Report(0, command...)
	assert.Equal(t, finished, c.Files())
}

func TestSharersAreKeptInStepInEachWorkTreeOfARun(t *testing.T) {
	c, repositories := localStacks(t, "one/a", "one/b", "two/a", "two/b"), []string{"one", "two"}
	for _, name := range repositories {
		sharedBlock.Write(t, c.In(name).Dir)
		c.In(name).Commit()
	}
	c.Report(0, "encrypt-with-fallback", "one/a", "two/a", "--key", "passphrase:new")
	for _, name := range repositories {
		assert.Contains(t, c.Files()[name+"/b/encryption_variables.tf"], `variable "new"`, name)
	}
}

func TestASharedFileTakesNoKeyForEachStack(t *testing.T) {
	r := sharingStacks(t).Report(report.ExitUsage, "encrypt-with-fallback", "./...", "--key", "aws:alias/{stack}")
	assert.Equal(t, []string{"failed usage", "failed usage"}, r.Outcomes())
}

func TestShardsCoverEveryStackOnceAndReportMissesNone(t *testing.T) {
	names := []string{"a", "b", "c", "d", "e"}
	c := localStacks(t, names...)
	c.Commit()
	for i := range 4 {
		c.Write(fmt.Sprintf("shards/%d/report.json", i), c.Run("status", "./...", "--json", "--shard", fmt.Sprintf("%d/4", i)))
	}
	assert.Equal(t, names, stacksIn(c.Report(0, "report", "shards")))
	assert.Len(t, c.In("a").Report(0, "status", "../...", "--shard", "4/4").Results, len(c.Report(0, "status", "./...", "--shard", "0/4").Results))

	c.Write("other.json", c.Run("status", "./...", "--exclude", "a", "--json", "--shard", "2/4"))
	c.Write("cut.json", c.Read("other.json")[:20])
	assert.Contains(t, c.Report(report.ExitFailed, "report", "shards", "shards/1").Messages, "shard 1 is there twice")
	require.NoError(t, os.RemoveAll(filepath.Join(c.Dir, "shards/2")))
	assert.Contains(t, c.Report(report.ExitFailed, "report", "shards").Messages, "no report of shard 2/4")
	assert.Contains(t, c.Report(report.ExitFailed, "report", "shards", "other.json").Messages, "not of one run")
	assert.Contains(t, c.Report(report.ExitFailed, "report", "shards", "cut.json").Messages, "cut.json is not a whole report")
	c.Report(report.ExitUsage, "status", "./...", "--shard", "5/4")
}
