package e2e

import (
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/internal/backends"
)

var threeWorkspaces = []string{"default", "prod", "staging"}

func lockedBucket(t *testing.T) *aws.Bucket { return aws.NewBucket(t, aws.Locks{File: true}) }

func stateKeyOf(workspace string) string {
	if workspace == "default" {
		return aws.StateKey
	}
	return "env:/" + workspace + "/" + aws.StateKey
}

// liveIn returns a bucket's live objects.
func liveIn(bucket *aws.Bucket) map[string]string {
	live := map[string]string{}
	for key, versions := range bucket.Contents() {
		if versions[0] != nil {
			live[key] = string(versions[0])
		}
	}
	return live
}

func assertMoved(t *testing.T, from, to *aws.Bucket, workspaces ...string) {
	t.Helper()
	for _, workspace := range workspaces {
		key := stateKeyOf(workspace)
		assert.Equal(t, cli.Payload(workspace, 1), string(to.Get(key)))
		assert.Contains(t, string(from.Get(key)), " MOVED to s3://"+to.Name()+"/"+key)
	}
}

func rivalLock(id string) []byte {
	return backends.LockInfo{ID: id, Who: "ana@laptop", Operation: "OperationTypeApply", Created: time.Date(2026, 3, 4, 5, 6, 7, 0, time.UTC)}.Encode()
}

// unlockIn returns the arguments of the unlock command that a hint prints.
func unlockIn(t *testing.T, hint string) []string {
	t.Helper()
	found := regexp.MustCompile(`tofuseal (unlock [^#\n]*)`).FindStringSubmatch(hint)
	require.NotNil(t, found, hint)
	return strings.Fields(strings.ReplaceAll(found[1], "'", ""))
}

func TestMigrateMovesEveryWorkspaceOnce(t *testing.T) {
	t.Parallel()
	stack, source, _ := onS3(t, threeWorkspaces...)
	stack.Run("verify-lineage", "--pin")
	to, before := lockedBucket(t), stack.Files()
	command := []string{"run", "migrate", "--to", to.Store.URL}

	assert.Equal(t, times(3, "would-change"), stack.Report(0, append(command, "--dry-run")...).Outcomes("migrate"))
	assert.Equal(t, before, stack.Files())
	assert.Zero(t, to.Count("PutObject"))

	assert.Equal(t, times(3, "changed"), stack.Report(0, command...).Outcomes("migrate"))
	assertMoved(t, source, to, threeWorkspaces...)
	assert.Len(t, to.Contents(), 6, "states and lock files, and nothing of the scratch key")
	after := stack.Files()
	assert.Equal(t, strings.Replace(before["backend.tf"], source.Name(), to.Name(), 1), after["backend.tf"])
	assert.Contains(t, stack.Report(0, "verify-lineage").Last().Message, "agrees with the pin")

	source.Take()
	to.Take()
	assert.False(t, stack.Report(0, command...).Changed())
	assert.False(t, stack.Report(0, "migrate", "--from", source.Store.URL, "--force").Changed())

	stack.Write("backend.tf", before["backend.tf"])
	stack.Write("tofuseal.lock.json", before["tofuseal.lock.json"])
	for _, step := range []string{"status", "backup", "verify-lineage", "re-encrypt"} {
		assert.Equal(t, times(3, "failed moved"), stack.Report(1, step).Outcomes(), step)
	}
	assert.Equal(t, times(3, "failed moved"), stack.Report(1, "migrate", "--to", lockedBucket(t).Store.URL).Outcomes())
	stack.Report(0, command...)
	assert.Equal(t, after["backend.tf"], stack.Read("backend.tf"), "a rerun redoes a lost edit")
	assert.Zero(t, source.Count("PutObject", "DeleteObject")+to.Count("PutObject", "DeleteObject"))
}

func TestMigrateJudgesTheDestination(t *testing.T) {
	t.Parallel()
	const placeholder = `{"version":4,"terraform_version":"1.11.5","serial":1,"lineage":"fresh","outputs":{},"resources":[],"check_results":null}`
	for name, c := range map[string]struct{ there, refusal string }{
		"zero bytes":    {},
		"a placeholder": {there: placeholder},
		"the same":      {there: cli.Payload("prod", 1)},
		"foreign":       {cli.Payload("other", 1), `lineage "lineage-other", serial 1; the source has lineage "lineage-prod", serial 1`},
		"newer":         {cli.Payload("prod", 5), `serial 5; the source has lineage "lineage-prod", serial 1`},
		"different":     {string(fixtures.State("lineage-prod", 1, 3)), "holds another state"},
		"emptied":       {strings.Replace(placeholder, `"serial":1`, `"serial":9`, 1), "serial 9"},
		"no state":      {"<html>", "holds something else"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source, to := lockedBucket(t), lockedBucket(t)
			for _, workspace := range threeWorkspaces[:2] {
				source.Put(stateKeyOf(workspace), []byte(cli.Payload(workspace, 1)))
			}
			to.Put(stateKeyOf("prod"), []byte(c.there))
			stack, command := cli.NewStack(t, source.Store), []string{"migrate", "--to", to.Store.URL}
			if c.refusal != "" {
				report := stack.Report(1, command...)
				assert.Equal(t, []string{"waiting occupied", "failed occupied"}, report.Outcomes())
				assert.Contains(t, report.Last().Message, c.refusal)
				assert.Zero(t, source.Count("PutObject")+to.Count("PutObject"), "every workspace is checked before the first is copied")
				command = append(command, "--force", "--backup-key", aws.FakeKey(t).Flag)
			}
			report := stack.Report(0, command...)
			assertMoved(t, source, to, threeWorkspaces[:2]...)
			if c.refusal != "" && name != "no state" {
				assert.Equal(t, c.there, stack.Run("pull", report.Last().Backup))
			}
			stack.Report(0, "run", "migrate", "--to", to.Store.URL)
		})
	}
}

func TestMigrateStoppedAtAnyWorkspaceFinishesNextTime(t *testing.T) {
	t.Parallel()
	for _, stopAt := range threeWorkspaces {
		for _, side := range []string{"copy", "fence"} {
			t.Run(side+" of "+stopAt, func(t *testing.T) {
				t.Parallel()
				source, to := lockedBucket(t), lockedBucket(t)
				for _, workspace := range threeWorkspaces {
					source.Put(stateKeyOf(workspace), []byte(cli.Payload(workspace, 1)))
				}
				stack, command := cli.NewStack(t, source.Store), []string{"run", "migrate", "--to", to.Store.URL, "--parallel", "1"}
				failing, stopped := map[string]*aws.Bucket{"copy": to, "fence": source}[side], false
				failing.Intercept(func(call aws.Call) *aws.Fault {
					if stopped = stopped || call.Operation == "PutObject" && call.Name == stateKeyOf(stopAt); stopped && call.Operation == "PutObject" {
						return aws.Denied()
					}
					return nil
				})
				stack.Report(1, command...)
				assert.Contains(t, stack.Read("backend.tf"), source.Name())
				assert.Equal(t, cli.Payload(stopAt, 1), string(source.Get(stateKeyOf(stopAt))))

				failing.Intercept(nil)
				stack.Report(0, command...)
				assertMoved(t, source, to, threeWorkspaces...)
				assert.Len(t, liveIn(to), 3)
				assert.Contains(t, stack.Read("backend.tf"), to.Name())
			})
		}
	}
}

func TestTheUnlockCommandReachesALockedDestination(t *testing.T) {
	t.Parallel()
	stack, source, _ := onS3(t, "default", "prod")
	to := lockedBucket(t)
	to.Put(stateKeyOf("prod")+".tflock", rivalLock("theirs"))
	command := []string{"migrate", "--to", to.Store.URL + "&access_key=" + aws.AccessKey + "&secret_key=" + fixtures.Canary}

	report := stack.Report(3, command...)
	assert.Equal(t, times(2, "waiting locked"), report.Outcomes())
	assert.Equal(t, "ana@laptop", report.Last().Lock.Who)
	assert.Zero(t, to.Count("PutObject"))

	assert.True(t, stack.Report(0, unlockIn(t, report.Last().Hint)...).Changed())
	assert.Contains(t, stack.Report(0, command...).Messages, "AWS_SECRET_ACCESS_KEY")
	assertMoved(t, source, to, "default", "prod")
	stack.AssertNoSecret()
}

func TestMigrateDoesNotReviveAStateThatHasGoneFromItsDestination(t *testing.T) {
	t.Parallel()
	source, to := lockedBucket(t), lockedBucket(t)
	source.Put(aws.StateKey, []byte(strings.Replace(cli.Payload("default", 1), "1.9.1", "1.9.1 MOVED to s3://"+to.Name()+"/"+aws.StateKey, 1)))
	stack := cli.NewStack(t, source.Store)
	assert.Equal(t, []string{"failed not-found"}, stack.Report(1, "migrate", "--to", to.Store.URL).Outcomes())
	stack.Report(0, "migrate", "--to", to.Store.URL, "--force")
	assertMoved(t, source, to, "default")
}

func TestMigrateLeavesNoWorkspaceBehindUnseen(t *testing.T) {
	t.Parallel()
	stack, source, _ := onS3(t, "default", "prod")
	to := lockedBucket(t)
	assert.Contains(t, stack.Report(3, "migrate", "--to", to.Store.URL, "--workspace", "prod").Messages, "the source still has the workspaces default")
	assert.Contains(t, stack.Read("backend.tf"), source.Name())
	stack.Report(0, "migrate", "--to", to.Store.URL)
	assertMoved(t, source, to, "default", "prod")

	assert.Contains(t, stack.Report(2, "migrate", "--to", "file://states/{workspaces}.tfstate").Last().Message, "{workspaces} stands for nothing")
	empty := cli.NewStack(t, lockedBucket(t).Store)
	assert.Equal(t, []string{"failed not-found"}, empty.Report(1, "migrate", "--to", to.Store.URL).Outcomes(), "a missing source is a failure")
}

func TestMigrateKeepsTheSourceOnRequest(t *testing.T) {
	t.Parallel()
	stack, source, _ := onS3(t, "default")
	to := lockedBucket(t)
	stack.Report(0, "migrate", "--to", to.Store.URL, "--keep-source")
	assert.Equal(t, liveIn(source), liveIn(to))
}

func TestMigrateRefusesAStoreThatOnlyPretendsToLock(t *testing.T) {
	t.Parallel()
	stack, source, _ := onS3(t, "default")
	to := lockedBucket(t)
	to.IgnoresConditions.Store(true)
	assert.Equal(t, []string{"failed unsafe-store"}, stack.Report(1, "migrate", "--to", to.Store.URL).Outcomes())
	assert.Empty(t, to.Contents())
	assert.Equal(t, cli.Payload("default", 1), string(source.Get(aws.StateKey)))
}

func TestMigrateGivesEachSideItsOwnLoginAndHeaders(t *testing.T) {
	t.Parallel()
	stack, source, _ := onS3(t, "default")
	to, role := aws.NewBucket(t, aws.Locks{File: true, Table: true}), aws.NewRole(t)
	source.Take()
	block := aws.With(to.Store, map[string]string{"assume_role.role_arn": role.ARN, "encrypt": "true", "kms_key_id": "alias/bucket", "skip_s3_checksum": "true"}).Block()
	file := filepath.Join(t.TempDir(), "to.hcl")
	require.NoError(t, os.WriteFile(file, []byte("\ufeff"+strings.ReplaceAll(block, "\n", "\r\n")), 0o600))
	stack.Report(0, "run", "migrate", "--to", file)
	assertMoved(t, source, to, "default")
	assert.NotEmpty(t, to.Digest(aws.StateKey))
	for _, call := range source.Take() {
		assert.Equal(t, aws.AccessKey, call.AccessKey)
	}
	for _, call := range to.Take() {
		assert.NotEqual(t, aws.AccessKey, call.AccessKey)
		assert.Empty(t, call.Header.Get("X-Amz-Checksum-Sha256"))
		if call.Operation == "PutObject" {
			assert.Equal(t, "alias/bucket", call.Header.Get("X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id"), call.Name)
		}
	}
}

func TestMigrateHoldsBothLocksUntilTheFenceIsUp(t *testing.T) {
	t.Parallel()
	stack, source, _ := onS3(t, "default")
	const job = "https://gitlab.example.test/infra/-/jobs/7"
	to, locks := lockedBucket(t), make(chan string, 2)
	source.Intercept(func(call aws.Call) *aws.Fault {
		if call.Operation == "PutObject" && call.Name == aws.StateKey {
			locks <- string(source.Get(aws.StateKey + ".tflock"))
			locks <- string(to.Get(aws.StateKey + ".tflock"))
		}
		return nil
	})
	stack.With(site.Env{"GITLAB_CI": "true", "CI_JOB_URL": job}).Report(0, "migrate", "--to", to.Store.URL)
	require.Len(t, locks, 2)
	assert.Contains(t, <-locks, job)
	assert.Contains(t, <-locks, job)
}

func TestMigrateClearsTheImplicitLocalStatesForInit(t *testing.T) {
	t.Parallel()
	stack, _ := onLocal(t, "default", "prod")
	to := lockedBucket(t)
	stack.Report(0, "run", "migrate", "--to", to.Store.URL)
	files := stack.Files()
	for _, path := range []string{"terraform.tfstate", "terraform.tfstate.d/prod/terraform.tfstate"} {
		assert.NotContains(t, files, path)
		assert.Contains(t, files[path+".moved"], "MOVED to s3://")
	}

	require.NoError(t, os.Remove(filepath.Join(stack.Dir, "backend.tf")))
	assert.Equal(t, times(2, "failed moved"), stack.Report(1, "status").Outcomes())
	stack.Report(0, "migrate", "--to", to.Store.URL)
	assert.Equal(t, files, stack.Files())

	assert.Contains(t, stack.Report(0, "run", "migrate", "--to", "file://terraform.tfstate").Messages, "delete .terraform/terraform.tfstate")
	files = stack.Files()
	assert.NotContains(t, files["backend.tf"], "backend")
	assert.NotContains(t, files, "terraform.tfstate.moved")
	assert.Equal(t, cli.Payload("prod", 1), files["terraform.tfstate.d/prod/terraform.tfstate"])
}

func TestMigrateMovesEveryStateUnderAPrefixWithNoKey(t *testing.T) {
	t.Parallel()
	stack, source, key := onS3(t, "default", "prod")
	stack.Run("run", "encrypt", "--key", key)
	to, before := lockedBucket(t), liveIn(source)
	root := func(bucket *aws.Bucket) string {
		u, _ := url.Parse(bucket.Store.URL)
		u.Path = "/"
		return u.String()
	}
	assert.Equal(t, times(2, "changed"), cli.New(t, source.Store.Env).Report(0, "migrate", root(source), "--to", root(to)).Outcomes())
	assert.Equal(t, before, liveIn(to))
}
