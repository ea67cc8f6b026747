package bench

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
)

var unitCount = flag.Int("units", 30, "how many Terragrunt units there are")

// liveRepository has applied units on MinIO, in groups of three of which two depend on the first. Its caches are warm.
func liveRepository(b *testing.B) repository {
	store := aws.MinIOStore(b)
	root := newRepository(b, *unitCount, store.Env, site.Env{
		"PATH":       filepath.Dir(programs.Path(b, "terragrunt")) + string(os.PathListSeparator) + os.Getenv("PATH"),
		"TG_TF_PATH": programs.Path(b, "tofu"), "TG_NON_INTERACTIVE": "true",
	})
	root.Write("root.hcl", fmt.Sprintf(`remote_state {
  backend  = "s3"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config = {
    bucket                      = %q
    key                         = "${path_relative_to_include()}/state"
    region                      = "us-east-1"
    endpoints                   = { s3 = %q }
    use_path_style              = true
    use_lockfile                = true
    skip_credentials_validation = true
    skip_requesting_account_id  = true
  }
}
`, store.Args["bucket"].AsString(), aws.MinIO(b).URL))
	for i := range *unitCount {
		unit := "include \"root\" {\n  path = find_in_parent_folders(\"root.hcl\")\n}\n"
		if i%3 != 0 {
			unit += fmt.Sprintf("dependency \"first\" {\n  config_path = \"../%s\"\n}\n", stackName(i-i%3)) +
				"inputs = { generation = sha1(dependency.first.outputs.token) }\n"
		}
		root.Write(stackName(i)+"/terragrunt.hcl", unit)
		root.Write(stackName(i)+"/main.tf", programs.Resources)
	}
	root.Tool("terragrunt").Run("run", "--all", "--parallelism", "4", "apply")
	return root
}

// BenchmarkAgainstTerragrunt gives terragrunt its encryption block and the files to push for nothing.
func BenchmarkAgainstTerragrunt(b *testing.B) {
	root := liveRepository(b)
	terragrunt := root.Tool("terragrunt")
	all := func(command ...string) cost {
		return measure(terragrunt, "", append([]string{"run", "--all", "--"}, command...)...)
	}
	var status, pull []cost
	for range *runs {
		status, pull = append(status, commands["status"](root)), append(pull, all("state", "pull"))
	}
	encrypt := commands["run encrypt"](root)

	root = liveRepository(b)
	terragrunt = root.Tool("terragrunt")
	root.Run("encrypt-with-fallback", "./...", "--key", root.key, "--config-only")
	byHand := all("init").then(all("state", "pull"))
	for i := range *unitCount {
		root.Write(stackName(i)+"/pulled", root.Run("pull", stackName(i)))
	}
	byHand = byHand.then(all("state", "push", "pulled")).then(all("state", "pull"))
	commands["verify-decrypt"](root)

	results := table{first: fmt.Sprintf("%d units", *unitCount), columns: []string{"tofuseal", "terragrunt run --all", "Times faster"}}
	compare := func(name string, ours, theirs []cost) {
		results.rows = append(results.rows, []string{name, times(ours), times(theirs), fmt.Sprintf("%.1f", ratio(theirs, ours))})
	}
	compare("`status` against `state pull`", status, pull)
	compare("`run encrypt` against init, pull, push and pull", []cost{encrypt}, []cost{byHand})
	results.print()
}
