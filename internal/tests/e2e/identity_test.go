package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
)

// Stacks with one bucket and key share at most their default workspace.
func TestStacksThatDifferInTheirWorkspacePrefixAreEachHandled(t *testing.T) {
	t.Parallel()
	for name, sharesDefault := range map[string]bool{"with no default workspace": false, "with a default workspace in common": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bucket, names := aws.NewBucket(t, aws.Locks{File: true}), []string{"a", "b", "c"}
			repo := cli.New(t, bucket.Store.Env, cli.Passphrases)
			for _, name := range names {
				repo.Write(name+"/backend.tf", "terraform {\n"+aws.With(bucket.Store, map[string]string{"workspace_key_prefix": name}).Block()+"}\n")
				bucket.Put(name+"/prod/"+aws.StateKey, []byte(cli.Payload(name, 1)))
			}
			if sharesDefault {
				bucket.Put(aws.StateKey, []byte(cli.Payload("default", 1)))
			}
			key := aws.FakeKey(t).Flag
			repo.Report(0, "backup", "./...", "--key", key)
			r := repo.Report(0, "run", "encrypt", "./...", "--key", key)
			assert.Equal(t, sharesDefault, strings.Contains(r.Messages, "point at the same state"))
			found := repo.Expect(1, "audit", "./...", "--json").Stdout
			for _, name := range names {
				assert.Contains(t, found, name+"/prod/"+aws.StateKey)
				assert.Equal(t, cli.Payload(name, 2), repo.Run("pull", name, "--workspace", "prod"))
			}
			repo.Report(0, "purge", "./...", "--yes")
			repo.Report(0, "audit", "./...")
			for key, versions := range bucket.Contents() {
				assert.NotContains(t, string(slices.Concat(versions...)), fixtures.Canary, key)
			}
			if sharesDefault {
				return
			}
			repo.Report(0, "run", "migrate", "./...", "--to", "s3://"+bucket.Name()+"/moved/{stack}.tfstate")
			for _, name := range names {
				assert.Contains(t, string(bucket.Get(name+"/prod/"+aws.StateKey)), "MOVED to")
				assert.Equal(t, cli.Payload(name, 2), repo.Run("pull", name, "--workspace", "prod"))
				assert.Contains(t, repo.Read(name+"/backend.tf"), "moved/"+name+".tfstate")
			}
		})
	}
}

func TestAMissingStateThatOnceExistedPointsToRestore(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func() cli.Tofuseal{
		"the store has old versions": func() cli.Tofuseal {
			stack, bucket, _ := onS3(t, "default")
			bucket.Delete(aws.StateKey)
			return stack
		},
		"it has backups": func() cli.Tofuseal {
			stack, _ := onLocal(t, "default")
			stack.Run("backup", "--key", "passphrase:old")
			require.NoError(t, os.Remove(filepath.Join(stack.Dir, "terraform.tfstate")))
			return stack
		},
		"tofu left": func() cli.Tofuseal {
			stack, _ := onLocal(t)
			stack.Write("terraform.tfstate.backup", cli.Payload("default", 1))
			return stack
		},
		"If the stack is not new, do not apply": func() cli.Tofuseal {
			stack, bucket, _ := onS3(t)
			bucket.Deny("ListObjectVersions")
			return stack
		},
	} {
		stack := lose()
		for _, command := range []string{"run encrypt --key passphrase:old", "backup --key passphrase:old", "verify-decrypt", "migrate --to file://moved.tfstate"} {
			said := stack.Expect(1, strings.Fields(command)...).Stderr
			assert.Contains(t, said, name, command)
			assert.Contains(t, said, "tofuseal restore", command)
			assert.NotContains(t, said, "first apply", command)
		}
	}
	fresh, _, key := onS3(t)
	assert.Contains(t, fresh.Report(1, "run", "encrypt", "--key", key).Messages, "first apply")
}

func TestAFunctionInsideTryNeverGivesThePlaceholderPassphrase(t *testing.T) {
	t.Parallel()
	for expression, code := range map[string]int{
		`try(one([var.old]), "placeholder-passphrase")`:                     0,
		`try(madeup(var.old), "placeholder-passphrase")`:                    2,
		`can(madeup(var.old)) ? var.old : "placeholder-passphrase"`:         2,
		`try(provider::a::b(var.old), "placeholder-passphrase")`:            2,
		`try(var.unset, "placeholder-passphrase")`:                          2,
		`try(templatestring(local.template, {}), "placeholder-passphrase")`: 2,
	} {
		stack, _ := onLocal(t, "default")
		stack.Write("key.tf", `variable "old" {}
variable "unset" {}
locals { template = "$${madeup()}" }
terraform {
  encryption {
    key_provider "pbkdf2" "old" { passphrase = `+expression+` }
    method "aes_gcm" "old" { keys = key_provider.pbkdf2.old }
    method "unencrypted" "plain" {}
    state {
      method = method.aes_gcm.old
      fallback { method = method.unencrypted.plain }
    }
  }
}
`)
		result := stack.Try("run", "encrypt")
		if assert.Equal(t, code, result.Code, "%s\n%s", expression, result.Stderr); code == 0 {
			assert.Equal(t, cli.Payload("default", 2), stack.Run("pull", "terraform.tfstate", "--key", "passphrase:old"))
		} else {
			assert.Equal(t, cli.Payload("default", 1), stack.Read("terraform.tfstate"), expression)
		}
	}
}

func TestABackupFileThatCannotBeReadIsReported(t *testing.T) {
	t.Parallel()
	stack, key := onLocal(t, "default")
	stack.Write("terraform.tfstate.backup", cli.Payload("default", 0))
	require.NoError(t, os.Chmod(filepath.Join(stack.Dir, "terraform.tfstate.backup"), 0))
	command := stack.Command("run", "encrypt", "--key", key)
	command.SysProcAttr = programs.Unprivileged()
	output, _ := command.CombinedOutput()
	assert.Equal(t, 1, command.ProcessState.ExitCode())
	assert.Contains(t, string(output), "terraform.tfstate.backup: permission denied")
}
