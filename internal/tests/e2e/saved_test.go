package e2e

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
)

func TestEveryFileAsPeopleSaveIt(t *testing.T) {
	t.Parallel()
	for name, save := range fixtures.Savings {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			key := aws.FakeKey(t)
			stack := cli.New(t, key.Env).In("mon réseau")
			write := func(name, clean string) { stack.Write(name, string(save([]byte(clean)))) }
			pulled := func() string { return strings.ReplaceAll(stack.Run("pull"), "\r", "") }
			write("main.tf", "# Équipe\nvariable \"key\" {}\n\nterraform {\n  backend \"local\" {}\n}\n")
			write("terraform.tfvars", "key = \""+key.Flag+"\"\n")
			write("mon état.hcl", "path = \"les états/prod.tfstate\"\n")
			write("ma clé.hcl", strings.Replace(key.Block("main"), `"`+key.Flag+`"`, "var.key", 1))
			write("les états/prod.tfstate", cli.Payload("default", 1))
			stack.Env["TOFUSEAL_BACKEND_CONFIG"] = "mon état.hcl"

			stack.Report(0, "verify-lineage", "--pin")
			write("tofuseal.lock.json", stack.Read("tofuseal.lock.json"))
			backup := stack.Report(0, "run", "encrypt", "--key", "ma clé.hcl", "--last-location").Of("backup")[0].Backup
			assert.Equal(t, cli.Payload("default", 2), pulled())

			manifest := strings.TrimSuffix(backup, ".tfstate") + ".json"
			write(manifest, stack.Read(manifest))
			assert.Equal(t, backup, stack.Report(0, "verify-decrypt").Last().Backup)

			write("encryption.tf", strings.ReplaceAll(stack.Read("encryption.tf"), "\r", ""))
			write("pulled.json", string(fixtures.State("lineage-default", 7, 1)))
			stack.Report(0, "restore", "--from", "pulled.json")
			stack.Report(0, "decrypt", "--last-location")
			assert.Equal(t, string(fixtures.State("lineage-default", 9, 1)), pulled())
			for _, written := range []string{"les états/prod.tfstate", "encryption.tf"} {
				content := stack.Read(written)
				require.True(t, utf8.ValidString(content) && !strings.ContainsAny(content, "\x00\uFEFF"), "%s is not plain UTF-8", written)
			}
		})
	}
}

// macOS stores accents as separate characters, and HCL composes them.
func TestAPathIsTakenAsItIsSpelled(t *testing.T) {
	t.Parallel()
	const file = "e\u0301tats/re\u0301seau.tfstate"
	key := aws.FakeKey(t)
	bare := cli.New(t, key.Env)
	bare.Write(file, cli.Payload("default", 1))
	bare.Report(0, "run", "encrypt", file, "--key", key.Flag)
	assert.Equal(t, cli.Payload("default", 2), bare.Run("pull", file, "--key", key.Flag))
}
