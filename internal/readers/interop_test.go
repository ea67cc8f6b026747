//go:build interop

package readers_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
	"github.com/tofuseal/tofuseal/fixtures/harness/tree"
)

// The reader has every form of address. From 1.10 on, its own key may have the producer's name.
func TestInteropTofuReadsThroughTheEntries(t *testing.T) {
	for program, name := range map[string]string{"tofu": "main", "tofu-1.9": "own"} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			net, own, path := kms("main", aws.NewKey(t).ARN), kms(name, aws.NewKey(t).ARN), `"../net/terraform.tfstate"`
			root := tree.New(t, tree.Files{
				"net/main.tf": "", "net/outputs.tf": `output "o" { value = 1 }`,
				"app/main.tf": encrypting(own+target("state", name)) + data("c", path, "count = 1") + data("e", path, `for_each = toset(["a b"])`) +
					"module \"m\" {\n source = \"./m\"\n for_each = { k = 1 }\n}\n",
				"app/m/main.tf": data("r", path) + `module "n" { source = "./n" }`, "app/m/n/main.tf": data("r", path),
			})
			producer := programs.New(t, program, filepath.Join(root, "net"), aws.Env(t))
			reader := producer.In(filepath.Join(root, "app"))
			producer.Run("apply", "-auto-approve")
			producer.Write("main.tf", encrypting(net+plain+target("state", "main", "plain")))
			r := index(t, root)
			r.grant("net")
			for _, change := range r.draft.Changes() {
				require.NoError(t, os.WriteFile(change.Path, change.After, 0o644))
			}
			reader.Run("init")
			reader.Run("apply", "-auto-approve")
			producer.Run("apply", "-auto-approve")
			require.Contains(t, producer.Read("terraform.tfstate"), "encrypted_data")
			reader.Run("plan", "-detailed-exitcode")
		})
	}
}
