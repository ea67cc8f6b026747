package e2e

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/fakes/azure"
	"github.com/tofuseal/tofuseal/fixtures/fakes/gcp"
	"github.com/tofuseal/tofuseal/fixtures/fakes/gitlab"
	"github.com/tofuseal/tofuseal/fixtures/harness/calls"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/internal/backends"
)

// A gateway answers a lock request with an error, and delivers it only after the run has unlocked.
func TestALockRequestThatArrivesAfterTheUnlockIsUndone(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		// late is what is stored under the lock's key after the unlock, given the delayed request's body.
		late          func(ours []byte) []byte
		stays, denied bool
	}{
		"it arrives":                {late: func(ours []byte) []byte { return ours }},
		"it has not arrived yet":    {late: func([]byte) []byte { return nil }},
		"a rival has locked since":  {late: func([]byte) []byte { return rivalLock("theirs") }, stays: true},
		"it cannot be freed either": {late: func(ours []byte) []byte { return ours }, stays: true, denied: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			stack, bucket, key := onS3(t, "default")
			const lockKey = aws.StateKey + ".tflock"
			var delayed []byte
			unlocks := 0
			bucket.Intercept(func(call aws.Call) *aws.Fault {
				switch {
				case call.Name != lockKey:
				case call.Operation == "PutObject" && delayed == nil:
					delayed = call.Body
					return &aws.Fault{Status: http.StatusGatewayTimeout, Code: "GatewayTimeout"}
				case call.Operation == "DeleteObject":
					if unlocks++; unlocks > 1 && c.denied {
						return aws.Denied()
					}
				case call.Operation == "GetObject" && unlocks == 1 && bucket.Get(lockKey) == nil && c.late(delayed) != nil:
					bucket.Put(lockKey, c.late(delayed))
				}
				return nil
			})
			code := map[bool]int{true: 1}[c.denied]
			messages := stack.Report(code, "encrypt-with-fallback", "--key", key).Messages
			bucket.Intercept(nil)
			assert.Equal(t, c.stays, bucket.Get(lockKey) != nil)
			id := backends.DecodeLockInfo(delayed).ID
			assert.Contains(t, messages, "tofuseal unlock "+id+" .")
			if c.denied {
				stack.Report(0, "unlock", id, ".")
				assert.Nil(t, bucket.Get(lockKey))
			}
		})
	}
}

func TestOnlyALockRequestWithNoAnswerIsWarnedOf(t *testing.T) {
	t.Parallel()
	bucket, container, project := gcp.NewFakeBucket(t), azure.NewContainer(t), gitlab.New(t)
	for _, c := range []struct {
		store    site.Store
		loseLock func()
	}{
		{bucket.Store, func() { bucket.Spoil(1, gcp.Insert, "", calls.Garbled) }},
		{container.Store, func() { container.Spoil(1, "acquire", "", calls.Dropped) }},
		{project.Store("app"), func() { project.Spoil(1, "POST", "/lock", calls.Dropped) }},
	} {
		t.Run(c.store.Type, func(t *testing.T) {
			t.Parallel()
			stack := cli.NewStack(t, c.store, cli.Passphrases).Seed("default")
			assert.NotContains(t, stack.Report(0, "run", "encrypt", "--key", "passphrase:old").Messages, "tofuseal unlock")
			c.loseLock()
			assert.Contains(t, stack.Report(0, "run", "rotate", "--key", "passphrase:new").Messages, "may still arrive")
			assert.Nil(t, stack.Report(0, "status").Last().Lock)
		})
	}
}
