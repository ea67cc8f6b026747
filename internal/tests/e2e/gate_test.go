package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
)

// withRemote commits the stack, and pushes it to a new bare repository.
func withRemote(stack cli.Tofuseal) {
	remote := stack.T.TempDir()
	stack.Git("init", "-q", "--bare", "-b", "main", remote)
	stack.Commit()
	stack.Git("remote", "add", "origin", remote)
	stack.Git("push", "-q", "origin", "main")
}

func TestAStateWaitsUntilItsKeyIsOnTheDefaultBranch(t *testing.T) {
	t.Parallel()
	stack, bucket, key := onS3(t, "default")
	withRemote(stack)
	waits := func() {
		t.Helper()
		assert.Equal(t, []string{"waiting unmerged"}, stack.Report(3, "run", "encrypt", "--key", key).Outcomes("encrypt-with-fallback"))
		assert.Equal(t, cli.Payload("default", 1), string(bucket.Get(aws.StateKey)))
	}
	waits()
	assert.Contains(t, stack.Read("encryption.tf"), "fallback")
	waits()
	stack.Git("checkout", "-q", "-b", "feature")
	stack.Commit()
	stack.Git("push", "-q", "origin", "feature")
	waits()

	stack.Git("push", "-q", "origin", "feature:main")
	assert.Equal(t, times(2, "changed"), stack.Report(0, "run", "encrypt", "--key", key).Outcomes("encrypt-with-fallback", "drop-fallback"))
	assert.False(t, stack.Report(0, "run", "encrypt", "--key", key).Changed(), "with nothing to write, nothing waits")
	assert.Equal(t, " M encryption.tf\n", stack.Git("status", "--porcelain"), "the backups hide themselves")
}

func TestTheGateCanBeSteered(t *testing.T) {
	t.Parallel()
	stack, bucket, key := onS3(t, "default")
	withRemote(stack)
	report := stack.Report(0, "run", "encrypt", "--key", key, "--config-only")
	assert.Equal(t, "encrypt-with-fallback", report.Last().Step)
	assert.Equal(t, cli.Payload("default", 1), string(bucket.Get(aws.StateKey)))

	stack.Commit()
	stack.Report(3, "encrypt-with-fallback", "--base", "no-such-branch")
	assert.True(t, stack.Report(0, "encrypt-with-fallback", "--base", "HEAD").Last().Encrypted)

	next := aws.FakeKey(t).Flag
	stack.Report(3, "re-encrypt", "--key", next)
	assert.Equal(t, []string{"failed needs-fallback"}, stack.Report(1, "drop-fallback").Outcomes())
	assert.Equal(t, uint64(3), stack.Report(0, "run", "rotate", "--key", next, "--allow-unmerged").Last().Serial)
}

func TestAnUnreachableRemoteIsNoMerge(t *testing.T) {
	t.Parallel()
	stack, _, key := onS3(t, "default")
	stack.Report(0, "encrypt-with-fallback", "--key", key, "--config-only")
	withRemote(stack)
	stack.Git("remote", "set-url", "origin", stack.Dir+"-gone")
	assert.Equal(t, []string{"waiting unmerged"}, stack.Report(3, "encrypt-with-fallback").Outcomes())
}

func TestALocalStateWaitsForNoMerge(t *testing.T) {
	t.Parallel()
	stack, key := onLocal(t, "default")
	stack.Commit()
	assert.True(t, stack.Report(0, "run", "encrypt", "--key", key).Last().Encrypted)
}
