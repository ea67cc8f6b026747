package e2e

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/fakes/azure"
	"github.com/tofuseal/tofuseal/fixtures/fakes/gcp"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
)

func TestRetireFreesTheOldVersionsOfEachServicesKey(t *testing.T) {
	t.Parallel()
	for _, key := range []site.Key{aws.FakeKey(t), gcp.Key(t), azure.Key(t)} {
		t.Run(key.Type, func(t *testing.T) {
			t.Parallel()
			stack := cli.NewStack(t, aws.FakeStore(t), key.Env, site.Env{"TOFUSEAL_BACKUP_DIR": aws.FakeBackups(t).URL}).Seed("default")
			stack.Run("run", "encrypt", "--key", key.Flag)
			stack.Run("retire")
			key.Rotate()
			stack.Run("run", "rotate")
			stack.Expect(1, "retire")
			assert.Contains(t, stack.Expect(0, "retire", "--yes").Stderr, "Keep: ")
			if key.DisableOld != nil {
				key.DisableOld()
			}
			stack.Run("retire")
		})
	}
}

func TestRetireIsNotFooledByAMistypedPassphrase(t *testing.T) {
	t.Parallel()
	stack := cli.NewStack(t, site.Store{}, cli.Passphrases).Seed("default")
	stack.Run("run", "encrypt", "--key", "passphrase:old")
	stack.Run("run", "rotate", "--key", "passphrase:new")
	mistyped := stack.With(site.Env{"TF_VAR_old": "not the passphrase at all"})
	assert.Contains(t, mistyped.Expect(1, "retire", "--old-key", "passphrase:old").Stderr, "cannot tell the key of")
	assert.Contains(t, stack.Expect(1, "retire", "--old-key", "passphrase:old").Stderr, "Add --yes to the same command")
	stack.Run("retire", "--yes", "--old-key", "passphrase:old")
	stack.With(site.Env{"TF_VAR_old": ""}).Run("retire")
	stack.AssertNoSecret()
}

func TestRetireAcceptsWhatTheStoreRetainsOnlyWithABackup(t *testing.T) {
	t.Parallel()
	container := azure.NewContainer(t)
	container.SoftDelete, container.Versioning = true, true
	stack := cli.NewStack(t, container.Store, aws.Env(t)).Seed("default")
	stack.Run("run", "encrypt", "--key", aws.FakeKey(t).Flag)
	stack.Run("run", "rotate", "--key", aws.FakeKey(t).Flag)
	stack.Run("retire", "--yes")
	stack.Run("retire")

	stack, bucket, object := withPlaintextVersions(t)
	bucket.Transition(object, aws.Storage{Class: "GLACIER"})
	assert.Contains(t, stack.Expect(1, "retire", "--yes").Stderr, "archived in GLACIER")
}

func TestRetireWaitsForReadersAndTheDefaultBranch(t *testing.T) {
	t.Parallel()
	store, first, second := aws.FakeStore(t), aws.FakeKey(t), aws.FakeKey(t)
	repository := cli.New(t, store.Env)
	repository.Write("network/main.tf", "terraform {\n"+store.Block()+"}\n")
	repository.In("network").Seed("default")
	reader := func(bucket string) string {
		return fmt.Sprintf("data \"terraform_remote_state\" \"network\" {\nbackend = \"s3\"\nconfig = {\nbucket = %s\nkey = %q\nregion = %q\n}\n}\n",
			bucket, store.Args.Text("key"), aws.Region)
	}
	repository.Write("web/main.tf", "terraform {\nbackend \"local\" {}\n}\n"+reader(strconv.Quote(store.Args.Text("bucket"))))
	repository.Run("run", "encrypt", "network", "--key", first.Flag)
	repository.Commit()
	before := repository.Read("web/encryption.tf")
	repository.Expect(3, "run", "rotate", "network", "--key", second.Flag)
	repository.Commit()
	repository.Run("run", "rotate", "network")

	said := repository.Expect(1, "retire", "network", "--yes").Stderr
	assert.Regexp(t, "the configuration in network on HEAD still has "+first.Flag, said)
	assert.Regexp(t, "the reader at .*web/main.tf.* still has "+first.Flag, said)
	repository.Commit()
	repository.Run("retire", "network")

	after := repository.Read("web/encryption.tf")
	repository.Write("web/encryption.tf", before)
	assert.Contains(t, repository.Expect(1, "retire", "network", "--old-key", first.Flag).Stderr, "the reader at web/main.tf")
	repository.Write("web/encryption.tf", after)

	repository.Write("jobs/main.tf", "terraform {\nbackend \"local\" {}\n}\nvariable \"bucket\" {}\n"+reader("var.bucket"))
	assert.Contains(t, repository.Expect(1, "retire", "network").Stderr, "jobs/main.tf")
	repository.Run("retire", "network", "--ignore-readers")
}
