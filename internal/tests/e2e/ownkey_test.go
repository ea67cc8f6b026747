package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
)

const ownKeyRisk = "a resource of that very state"

// stateManaging is a state in which a module, or the root if that is "", manages the key, and a data source reads it.
func stateManaging(arn, module string) string {
	return fmt.Sprintf(`{"version":4,"terraform_version":"1.9.1","serial":1,"lineage":"lineage-default","resources":[
		{"mode":"data","type":"aws_kms_key","name":"read","instances":[{"attributes":{"arn":%[1]q}}]},
		{"module":%[2]q,"mode":"managed","type":"aws_kms_key","name":"state","instances":[{"attributes":{"arn":%[1]q}}]}]}`, arn, module)
}

func TestAKeyInItsOwnStateNeedsProtection(t *testing.T) {
	t.Parallel()
	resource := func(name string, prevents bool) string {
		return fmt.Sprintf("resource \"aws_kms_key\" %q {\n  lifecycle { prevent_destroy = %t }\n}\n", name, prevents)
	}
	call := func(source string) string { return fmt.Sprintf("module \"keys\" { source = %q }\n", source) }
	for name, c := range map[string]struct {
		module  string
		files   map[string]string
		allowed bool
	}{
		"no longer declared":  {},
		"unprotected":         {files: map[string]string{"key.tf": resource("state", false)}},
		"another's protected": {files: map[string]string{"key.tf": resource("other", true)}},
		"protected":           {files: map[string]string{"key.tf": resource("state", true)}, allowed: true},
		"overridden":          {files: map[string]string{"key.tf": resource("state", true), "a_override.tf": resource("state", false)}},
		"protected in JSON": {
			files: map[string]string{"key.tf.json": `{"resource":{"aws_kms_key":{"state":{"lifecycle":{"prevent_destroy":true}}}}}`}, allowed: true,
		},
		"protected in a local module": {
			module: `module.keys["eu"]`, files: map[string]string{"key.tf": call("./keys"), "keys/main.tf": resource("state", true)}, allowed: true,
		},
		"unprotected in a local module": {
			module: "module.keys", files: map[string]string{"key.tf": call("./keys") + resource("state", true), "keys/main.tf": resource("state", false)},
		},
		"in a module that is not here": {module: "module.keys", files: map[string]string{"key.tf": call("acme/keys/aws")}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			key := aws.NewKey(t)
			stack := cli.NewStack(t, site.Store{}, key.Site.Env)
			stack.Write("terraform.tfstate", stateManaging(key.ARN, c.module))
			for name, content := range c.files {
				stack.Write(name, content)
			}
			if c.allowed {
				assert.NotContains(t, stack.Report(0, "run", "encrypt", "--key", key.ARN).Messages, ownKeyRisk)
				return
			}
			files := stack.Files()
			for _, flags := range [][]string{{key.ARN}, {key.ARN, "--config-only"}, {key.ARN, "--dry-run"}, {"aws:" + key.Alias}} {
				r := stack.Report(1, append([]string{"encrypt-with-fallback", "--key"}, flags...)...)
				assert.Equal(t, []string{"failed own-key"}, r.Outcomes())
				assert.Contains(t, r.Messages, "aws_kms_key.state, "+ownKeyRisk)
				assert.NotContains(t, r.Messages, "aws_kms_key.read")
			}
			assert.Equal(t, files, stack.Files())
			assert.NotContains(t, stack.Report(0, "encrypt-with-fallback", "--key", aws.FakeKey(t).Flag, "--dry-run").Messages, "depends on")
		})
	}
}

func TestEveryRouteToAKeyInItsOwnStateNeedsConsent(t *testing.T) {
	t.Parallel()
	key, other := aws.NewKey(t), aws.FakeKey(t).Flag
	managing := stateManaging(key.ARN, "")
	for name, arrange := range map[string]func(cli.Tofuseal) (command []string){
		"encrypt": func(cli.Tofuseal) []string { return []string{"run", "encrypt", "--key", key.ARN} },
		"rotate": func(stack cli.Tofuseal) []string {
			stack.Run("run", "encrypt", "--key", other)
			return []string{"run", "rotate", "--key", key.ARN}
		},
		"migrate": func(cli.Tofuseal) []string {
			return []string{"run", "migrate", "--to", "file://moved.tfstate", "--key", key.ARN}
		},
		"restore": func(stack cli.Tofuseal) []string {
			stack.Write("terraform.tfstate", cli.Payload("default", 1))
			stack.Run("run", "encrypt", "--key", other)
			stack.Run("re-encrypt", "--key", key.ARN, "--config-only")
			stack.Write("copy.json", managing)
			return []string{"restore", "--from", "copy.json"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			stack := cli.NewStack(t, site.Store{}, key.Site.Env)
			stack.Write("terraform.tfstate", managing)
			command := arrange(stack)
			stored := stack.Read("terraform.tfstate")
			assert.Contains(t, stack.With(site.Env{"TOFUSEAL_ALLOW_OWN_KEY": "true"}).Report(1, command...).Outcomes(), "failed own-key")
			assert.Equal(t, stored, stack.Read("terraform.tfstate"))
			assert.Contains(t, stack.Report(0, append(command, "--allow-own-key")...).Messages, ownKeyRisk)

			// Staying on an old version would make it no safer.
			r := stack.Report(0, "re-encrypt", "--older-than", "1ns")
			assert.True(t, r.Changed())
			assert.Contains(t, r.Messages, ownKeyRisk)
		})
	}
}
