package e2e

import (
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/fakes/azure"
	"github.com/tofuseal/tofuseal/fixtures/fakes/gcp"
	"github.com/tofuseal/tofuseal/fixtures/fakes/gitlab"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
)

// denyWhere refuses the calls that match, as a policy would.
func denyWhere(bucket *aws.Bucket, match func(aws.Call) bool) {
	bucket.Intercept(func(call aws.Call) *aws.Fault {
		if match(call) {
			return aws.Denied()
		}
		return nil
	})
}

func isPut(call aws.Call) bool {
	return call.Operation == "PutObject" || call.Operation == "CreateMultipartUpload"
}

func TestADryRunListsEveryMissingPermissionAtOnce(t *testing.T) {
	t.Parallel()
	type account struct {
		states, backups *aws.Bucket
		key             *aws.Key
	}
	for name, c := range map[string]struct {
		locks   aws.Locks
		policy  func(account)
		missing []string
		warning string
	}{
		"nothing": {locks: aws.Locks{File: true, Table: true}, policy: func(account) {}},
		"a login that only reads": {
			locks: aws.Locks{File: true},
			policy: func(a account) {
				denyWhere(a.states, isPut)
				denyWhere(a.backups, isPut)
				a.key.Deny("GenerateDataKey")
			},
			missing: []string{"cannot make a key", "cannot write s3://", "could not lock", "could not store backups"},
		},
		"no reading either": {
			locks: aws.Locks{File: true},
			policy: func(a account) {
				a.states.Deny("GetObject")
				a.backups.Deny("GetObject", "ListObjectsV2")
				a.key.Deny("Decrypt")
			},
			missing: []string{"cannot read s3://", "cannot recover a key", "could not list backups", "could not read backups"},
		},
		"no unlocking": {
			locks: aws.Locks{File: true}, policy: func(a account) { a.states.Deny("DeleteObject") },
			missing: []string{"could not unlock"}, warning: "was not removed",
		},
		"no table": {locks: aws.Locks{Table: true}, policy: func(a account) { a.states.Deny("PutItem") }, missing: []string{"could not lock"}},
		"one workspace is off limits": {
			locks: aws.Locks{File: true},
			policy: func(a account) {
				denyWhere(a.states, func(c aws.Call) bool { return isPut(c) && strings.Contains(c.Name, "prod") })
			},
			missing: []string{"/prod/"},
		},
		"no deleting, which a table makes needless": {locks: aws.Locks{Table: true}, policy: func(a account) { a.states.Deny("DeleteObject") }},
		"a policy that names just the states": {
			locks: aws.Locks{File: true},
			policy: func(a account) {
				denyWhere(a.states, func(c aws.Call) bool { return strings.Contains(c.Name, "tofuseal-check") })
			},
			warning: "locking and unlocking were not tested",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := account{aws.NewBucket(t, c.locks), aws.NewBucket(t, aws.Locks{}), aws.NewKey(t)}
			stack := cli.NewStack(t, a.states.Store).Seed("default", "prod")
			arguments := []string{"run", "encrypt", "--key", a.key.ARN, "--backup-dir", aws.At(a.backups.Store, "backups/").URL}
			files, before := stack.Files(), a.states.Contents()
			c.policy(a)
			code := min(len(c.missing), 1)
			messages := stack.Report(code, append(arguments, "--dry-run")...).Messages
			for _, text := range append(c.missing, c.warning) {
				assert.Contains(t, messages, text)
			}
			assert.Equal(t, c.warning != "", strings.Contains(messages, "Warning"), messages)
			assert.Equal(t, files, stack.Files())
			after := a.states.Contents()
			maps.DeleteFunc(after, func(key string, _ [][]byte) bool { return c.warning != "" && strings.Contains(key, "tofuseal-check") })
			assert.Equal(t, before, after)
			for key := range a.backups.Contents() {
				assert.Nil(t, a.backups.Get(key), key)
			}
			stack.Report(code, arguments...) // The real run agrees.
		})
	}
}

func TestADryRunTestsPermissionsOnEachFake(t *testing.T) {
	t.Parallel()
	for _, store := range []site.Store{site.Local(t), gcp.FakeStore(t), azure.FakeStore(t), gitlab.Store(t)} {
		stack := cli.NewStack(t, store, cli.Passphrases).Seed("default")
		files := stack.Files()
		assert.NotContains(t, stack.Report(0, "run", "encrypt", "--key", "passphrase:old", "--dry-run").Messages, "Warning", store.Type)
		assert.Equal(t, files, stack.Files(), store.Type)
		assert.Equal(t, cli.Payload("default", 1), stack.Run("pull"), store.Type)
	}
	bucket := gcp.NewFakeBucket(t)
	stack := cli.NewStack(t, bucket.Store, cli.Passphrases).Seed("default")
	bucket.Deny(gcp.Insert)
	assert.Equal(t, times(2, "failed permission-denied"), stack.Report(1, "run", "encrypt", "--key", "passphrase:old", "--dry-run").Outcomes("permissions"))
}

func TestADryRunFindsWhatIsReadOnlyOnTheDisk(t *testing.T) {
	t.Parallel()
	stack, key := onLocal(t, "default")
	require.NoError(t, os.Chmod(filepath.Join(stack.Dir, "terraform.tfstate"), 0o444))
	require.NoError(t, os.Chmod(stack.Dir, 0o555))
	t.Cleanup(func() { assert.NoError(t, os.Chmod(stack.Dir, 0o755)) })
	command := stack.Command("run", "encrypt", "--key", key, "--dry-run", "--backup-dir", "new/backups")
	command.SysProcAttr = programs.Unprivileged()
	output, _ := command.CombinedOutput()
	assert.Equal(t, 1, command.ProcessState.ExitCode())
	for _, text := range []string{"could not edit the configuration", "terraform.tfstate: permission denied", "could not store backups"} {
		assert.Contains(t, string(output), text)
	}
}

func TestADryRunWithNothingToDoNeedsOnlyToRead(t *testing.T) {
	t.Parallel()
	stack, bucket, key := onS3(t, "default")
	stack.Report(0, "run", "encrypt", "--key", key)
	denyWhere(bucket, isPut)
	assert.Empty(t, stack.Report(0, "run", "encrypt", "--dry-run").Of("permissions"))
}

func TestCheckBackendSaysWhenOnlyTofusealCompares(t *testing.T) {
	t.Parallel()
	for _, refusal := range []*aws.Fault{nil, {Status: http.StatusNotImplemented, Code: "NotImplemented"}, {Status: http.StatusPreconditionFailed, Code: "PreconditionFailed"}} {
		bucket := aws.NewBucket(t, aws.Locks{File: true})
		bucket.Intercept(func(call aws.Call) *aws.Fault {
			if call.Header.Get("If-Match") != "" {
				return refusal
			}
			return nil
		})
		message := cli.NewStack(t, bucket.Store).Report(0, "check-backend").Results[1].Message
		assert.Equal(t, refusal == nil, strings.Contains(message, "honoured"), message)
		assert.Equal(t, refusal != nil, strings.Contains(message, "compares and then writes"), message)
	}
}

func TestAFailedCheckOfABackendNamesNoWorkspaces(t *testing.T) {
	t.Parallel()
	bucket := aws.NewBucket(t, aws.Locks{File: true})
	bucket.Deny("PutObject")
	assert.Regexp(t, `^\s*\.: cannot create s3://`, cli.NewStack(t, bucket.Store).Report(1, "check-backend").Messages)
}
