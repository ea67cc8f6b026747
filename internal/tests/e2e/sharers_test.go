package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
)

// sharing returns merged stacks net and db, which link to one encryption block, and a key for them.
func sharing(t *testing.T) (c cli.Tofuseal, bucket *aws.Bucket, key string) {
	c, bucket = producer(t)
	c.Write("db/main.tf", "terraform {\n"+aws.At(bucket.Store, "db").Block()+"}\n")
	bucket.Put("db", []byte(cli.Payload("db", 1)))
	c.Write("common/encryption.tf", "terraform {\n  encryption {\n  }\n}\n")
	for _, dir := range []string{"net", "db"} {
		require.NoError(t, os.Symlink("../common/encryption.tf", filepath.Join(c.Dir, dir, "encryption.tf")))
	}
	withRemote(c)
	return c, bucket, aws.FakeKey(t).Flag
}

func TestASharedFileWaitsForAReaderThatOnlyTheDefaultBranchHas(t *testing.T) {
	c, bucket, key := sharing(t)
	c.Write("app/main.tf", s3Source("db", `"db"`, bucket.Store))
	merge(c)
	c.Git("reset", "-q", "--hard", "HEAD~1")
	before := c.Files()
	for _, target := range []string{"net", "./..."} {
		assert.Regexp(t, `(?s)db also uses common/encryption.tf, and app/main.tf:1 on origin/main.*up to date`, c.Report(3, "run", "encrypt", target, "--key", key).Messages)
		assert.Equal(t, before, c.Files())
	}

	c.Git("pull", "-q", "origin", "main")
	for _, code := range []int{3, 0} {
		c.Report(code, "run", "encrypt", "./...", "--key", key)
		merge(c)
	}
	c.Report(0, "readers", "app")
}

func TestASharedFileWaitsForAnUnknownReaderOfAnyOfItsStacks(t *testing.T) {
	c, bucket, key := sharing(t)
	c.Write("app/main.tf", "variable \"of\" {}\n"+s3Source("db", `"db${var.of}"`, bucket.Store))
	before := c.Files()
	assert.Regexp(t, `(?s)db also uses .*app/main.tf:2`, c.Report(3, "run", "encrypt", "net", "--key", key).Messages)
	assert.Equal(t, before, c.Files())
}

func TestASparseCheckoutDropsNoFallbackThatAnotherStackNeeds(t *testing.T) {
	c, _, key := sharing(t)
	c.Report(3, "run", "encrypt", "net", "--key", key)
	merge(c)
	c.Git("sparse-checkout", "set", "net", "common")
	assert.Contains(t, c.Report(3, "run", "encrypt", "net", "--key", key).Messages, "db on origin/main also uses common/encryption.tf")
	assert.Contains(t, c.Read("common/encryption.tf"), "fallback")
}
