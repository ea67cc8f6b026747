package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
)

func TestAuditSearchesTheRepositoryForItsStacks(t *testing.T) {
	t.Parallel()
	key := aws.FakeKey(t)
	repository := cli.New(t, key.Env)
	for _, name := range []string{"a", "b"} {
		repository.Write("envs/"+name+"/main.tf", "terraform {\n  backend \"local\" {}\n}\n")
		repository.Write("envs/"+name+"/terraform.tfstate", cli.Payload(name, 2))
		repository.Write("tmp/"+name, cli.Payload(name, 1))
	}
	repository.Write("envs/gone.json", cli.Payload("gone", 1))
	repository.Commit()
	require.NoError(t, os.Remove(filepath.Join(repository.Dir, "envs/gone.json")))
	repository.Commit()
	assert.Equal(t, 1, repository.Report(0, "run", "encrypt", "envs/a", "--key", key.Flag).Remaining.Copies)

	own := repository.Report(1, "audit", "envs/a")
	assert.Equal(t, []string{"plaintext-file tmp/a", "plaintext-in-git tmp/a"}, findings(own))
	assert.Equal(t, []string{"unchanged", "failed findings"}, own.Outcomes())
	assert.Equal(t, findings(own), findings(repository.Report(1, "audit", "envs/...", "--exclude", "b", "--skip-files", "**/gone.json")))
	all := repository.Report(1, "audit", "./...").Audit
	assert.Equal(t, "6 findings, 3 secrets to rotate.", all.Summary())
	assert.Contains(t, all.Findings[3].Message, "in the history")
	assert.Contains(t, all.Findings[4].Message, "tracked now")

	for _, shard := range []string{"1", "2"} {
		repository.Write(".reports/"+shard+".json", repository.Try("audit", "./...", "--shard", shard+"/2", "--json").Stdout)
	}
	assert.Subset(t, repository.Report(1, "report", ".reports").Audit.Findings, all.Findings)

	for _, format := range []string{"table", "markdown", "sarif", "json"} {
		result := repository.Expect(1, "audit", "./...", "--format", format)
		assert.Contains(t, result.Stdout, "output.token", format)
		assert.NotContains(t, result.Output(), fixtures.Canary, format)
		assert.Equal(t, format == "sarif" || format == "json", json.Valid([]byte(result.Stdout)), format)
	}
	repository.Expect(2, "audit", "envs/a", "--format", "xml")
	repository.Expect(2, "audit", "envs/a", "--ignore", "everything")

	assert.Equal(t, []string{"unchanged", "changed", "unchanged unsupported"}, repository.Report(0, "purge", "envs/a", "--yes").Outcomes())
	assert.Equal(t, cli.Payload("b", 1), repository.Read("tmp/b"))
	repository.Run("audit", "envs/a", "--ignore", "plaintext-in-git")
}

func TestWhatAuditCannotSeeIsNotClean(t *testing.T) {
	t.Parallel()
	stack, bucket, key := onS3(t, "default")
	stack.Run("run", "encrypt", "--key", key)
	stack.Run("purge", "--yes")
	stack.Commit()
	shallow := stack.In("shallow")
	stack.Git("clone", "--quiet", "--depth=1", "file://"+stack.Dir, "shallow")
	assert.Regexp(t, `(?s)the clone is shallow.*No findings, 1 place not checked`, shallow.Run("audit"))

	bucket.Deny("ListObjectVersions")
	gaps := stack.Report(1, "audit").Audit.NotChecked
	require.Len(t, gaps, 2, "the state's own versions, and those of deleted workspaces")
	assert.True(t, gaps[0].Failed && gaps[1].Failed)
	assert.False(t, stack.Report(0, "run", "encrypt").Remaining.Complete)

	bucket.Deny("GetObject")
	assert.Equal(t, 1, strings.Count(stack.Report(1, "audit").Results[0].Message, "cannot read s3://"))

	stack.Write("broken.tf", "terraform {")
	assert.Contains(t, stack.Expect(2, "audit", "--format", "sarif").Stdout, `"executionSuccessful": false`)
}

func TestAuditNamesRetiredKeysAndAsksNoKeyService(t *testing.T) {
	t.Parallel()
	stack, _, first := onS3(t, "default")
	second := aws.NewKey(t)
	stack.Run("run", "encrypt", "--key", first)
	stack.Run("purge", "--yes", "--backup-key", aws.FakeKey(t).Flag)
	stack.Run("run", "rotate", "--key", second.Site.Flag)
	second.Take()
	var found []string
	for _, f := range stack.Report(1, "audit").Audit.Findings {
		found = append(found, fmt.Sprint(f.Rule, ": ", f.Message))
		assert.Equal(t, []string{first}, f.Names)
	}
	assert.Equal(t, []string{"retired-key: 1 old copy (version) under", "retired-key: 2 backups under"}, found)
	assert.Empty(t, second.Take())
	stack.Run("audit", "--ignore", "retired-key")
}
