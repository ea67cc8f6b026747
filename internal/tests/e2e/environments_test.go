package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
)

var environmentNames = []string{"dev", "prod", "staging"}

// s3Settings is a fake bucket's arguments but the key.
func s3Settings(store site.Store) string {
	file := hclwrite.NewEmptyFile()
	store.Args.Without("key").AppendTo(file.Body())
	return string(file.Bytes())
}

// withEnvironments returns a stack whose partial backend has a file, and a state, for each environment.
func withEnvironments(t *testing.T, backendFile, variableFile string) (cli.Tofuseal, *aws.Bucket) {
	t.Parallel()
	bucket := aws.NewBucket(t, aws.Locks{File: true})
	c := cli.New(t, bucket.Store.Env, aws.Env(t), cli.Passphrases)
	c.Write("main.tf", "variable \"env\" {}\nterraform {\n backend \"s3\" {\n"+s3Settings(bucket.Store)+"}\n}\n")
	for _, env := range environmentNames {
		c.Write(fmt.Sprintf(backendFile, env), fmt.Sprintf("key = %q\n", env))
		c.Write(fmt.Sprintf(variableFile, env), fmt.Sprintf("env = %q\n", env))
		bucket.Put(env, []byte(cli.Payload(env, 1)))
	}
	return c, bucket
}

// keyForEach returns a --key that is another key in each environment.
func keyForEach(t *testing.T) (flag string, keys map[string]*aws.Key) {
	prefix, keys := "alias/"+site.Name()+"-", map[string]*aws.Key{}
	for _, env := range environmentNames {
		keys[env] = aws.NewKey(t)
		keys[env].TakeAlias(t, &aws.Key{Alias: prefix + env})
	}
	return "aws:" + prefix + "${var.env}", keys
}

func environmentsIn(r cli.Report, step string) (names []string) {
	for _, row := range r.Of(step) {
		names = append(names, row.Environment)
	}
	return names
}

func TestOrdinaryLayoutsNeedNoFlags(t *testing.T) {
	for _, layout := range [][2]string{
		{"env/%s.s3.tfbackend", "env/%s.tfvars"}, {"envs/%s/backend.hcl", "envs/%s/terraform.tfvars"},
		{"backend-%s.conf", "%s.tfvars"}, {"backends/%s.tfbackend", "vars/%s.tfvars"},
	} {
		t.Run(layout[0], func(t *testing.T) {
			c, bucket := withEnvironments(t, layout[0], layout[1])
			key, _ := keyForEach(t)
			assert.Equal(t, environmentNames, environmentsIn(c.Report(0, "run", "encrypt", "./...", "--key", key), "verify-decrypt"))
			assert.Contains(t, c.Read("encryption.tf"), "${var.env}")
			assert.NotContains(t, c.Read("encryption.tf"), "unencrypted")
			for _, env := range environmentNames {
				assert.NotContains(t, string(bucket.Get(env)), fixtures.Canary)
				assert.Equal(t, cli.Payload(env, 2), c.Run("pull", "--env", env))
			}
			assert.Contains(t, c.Expect(2, "pull").Stderr, "dev, prod, staging")
		})
	}
}

func TestTheFallbackStaysUntilEveryEnvironmentHasPassed(t *testing.T) {
	c, _ := withEnvironments(t, "env/%s.tfbackend", "env/%s.tfvars")
	r := c.Report(3, "run", "encrypt", "--env", "dev", "--key", "passphrase:old")
	assert.Contains(t, r.Messages, "the environment prod")
	assert.Contains(t, c.Read("encryption.tf"), "unencrypted")
	assert.False(t, c.Report(0, "status", "--env", "prod").Last().Encrypted)
	c.Report(1, "audit")
	c.Report(0, "run", "encrypt")
	assert.NotContains(t, c.Read("encryption.tf"), "unencrypted")
}

func TestAKeyThatOneEnvironmentLacksStopsTheEdit(t *testing.T) {
	c, _ := withEnvironments(t, "env/%s.tfbackend", "env/%s.tfvars")
	key, _ := keyForEach(t)
	c.Write("env/staging.tfvars", `env = "unknown"`)
	before := c.Files()
	assert.Contains(t, c.Report(1, "run", "encrypt", "--key", key).Messages, "environment staging")
	assert.Equal(t, before, c.Files())
}

func TestOneKeyNeverReplacesThoseOfAllEnvironments(t *testing.T) {
	c, _ := withEnvironments(t, "env/%s.tfbackend", "env/%s.tfvars")
	key, _ := keyForEach(t)
	c.Report(0, "run", "encrypt", "--key", key)
	assert.Contains(t, c.Report(2, "run", "rotate", "--key", aws.FakeKey(t).Flag).Messages, "each environment has its own key")
	next, _ := keyForEach(t)
	c.Report(0, "run", "rotate", "--key", next)
}

func TestAnotherLayoutIsNamedOnceAndRemembered(t *testing.T) {
	c, _ := withEnvironments(t, "../settings/%s.txt", "../settings/%s.tfvars")
	c.Report(0, "run", "encrypt", "--key", "passphrase:old", "--backend-config", "../settings/{env}.txt", "--var-file", "../settings/{env}.tfvars")
	assert.Equal(t, environmentNames, environmentsIn(c.Report(0, "verify-decrypt"), "verify-decrypt"))
	assert.Len(t, c.Report(0, "status", "--backend-config", "../settings/prod.txt").Results, 1)

	require.NoError(t, os.Remove(filepath.Join(c.Dir, "../settings/prod.txt")))
	assert.Contains(t, c.Report(2, "verify-decrypt").Messages, "prod.txt is not here")
}

func TestAReaderNeedsOnlyTheKeyOfItsEnvironment(t *testing.T) {
	c, bucket := withEnvironments(t, "env/%s.tfbackend", "env/%s.tfvars")
	c.Write("app/main.tf", "variable \"stage\" {}\ndata \"terraform_remote_state\" \"net\" {\n backend = \"s3\"\n config = {\nkey = var.stage\n"+s3Settings(bucket.Store)+"}\n}\n")
	for _, env := range environmentNames {
		c.Write("app/"+env+".tfvars", fmt.Sprintf("stage = %q\n", env))
	}
	key, _ := keyForEach(t)
	c.Report(0, "run", "encrypt", "--key", key)
	assert.Contains(t, c.Read("app/encryption.tf"), "-${var.stage}")
	assert.Equal(t, []string{"unchanged", "unchanged", "unchanged"}, c.Report(0, "readers", "app").Outcomes())
}
