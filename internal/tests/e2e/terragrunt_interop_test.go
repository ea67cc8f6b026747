//go:build interop

package e2e

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/fakes/transit"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/fixtures/harness/tree"
	"github.com/tofuseal/tofuseal/internal/report"
)

// live is a Terragrunt repository with two accounts. In prod, api depends on db, and also reads
// it with a data source. In stage, a stack file makes both units from a catalog.
type live struct {
	cli.Tofuseal
	// name starts those of its buckets and keys.
	name string
}

var liveUnits = []string{"prod/db", "prod/api", "stage/.terragrunt-stack/db", "stage/.terragrunt-stack/api"}

func newLive(t *testing.T) live {
	l := live{Tofuseal: cli.New(t, aws.Env(t), transit.Real(t).Env, withTerragrunt(t), cli.Passphrases), name: site.Name()}
	for _, account := range []string{"prod", "stage"} {
		aws.MinIO(t).NewStore(t, aws.Locks{File: true}, func(bucket *s3.CreateBucketInput) { *bucket.Bucket = l.name + "-" + account })
		_, err := transit.Root(t).Logical().Write("transit/keys/"+l.name+"-"+account, nil)
		require.NoError(t, err)
		l.Write(account+"/account.hcl", fmt.Sprintf("locals {\n  name = %q\n}\n", account))
	}
	login := fmt.Sprintf("region = \"us-east-1\"\nendpoints = { s3 = %q }\nuse_path_style = true\nuse_lockfile = true\n"+
		"skip_credentials_validation = true\nskip_requesting_account_id = true\n", aws.MinIO(t).URL)
	db := "include \"root\" {\n  path = find_in_parent_folders(\"root.hcl\")\n}\n" +
		"terraform {\n  source = \"${get_repo_root()}/modules/service\"\n}\n"
	api := db + "include \"common\" {\n  path = \"${get_repo_root()}/_envcommon/api.hcl\"\n}\n"
	tree.Files{
		".gitignore": ".terra*\n.tofuseal\n",
		"root.hcl": "locals {\n  account = read_terragrunt_config(find_in_parent_folders(\"account.hcl\")).locals.name\n}\n\n" +
			"remote_state {\nbackend = \"s3\"\ngenerate = { path = \"backend.tf\", if_exists = \"overwrite\" }\nconfig = {\n" +
			"bucket = \"" + l.name + "-${local.account}\"\nkey = \"${path_relative_to_include()}/state\"\n" + login + "}\n}\n",
		"_envcommon/api.hcl":      "dependency \"db\" {\n  config_path = \"../db\"\n}\ninputs = { generation = sha1(dependency.db.outputs.token) }\n",
		"modules/service/main.tf": programs.Resources,
		"prod/db/terragrunt.hcl":  db, "prod/api/terragrunt.hcl": api,
		"prod/api/read.tf": "data \"terraform_remote_state\" \"db\" {\nbackend = \"s3\"\nconfig = {\n" +
			"bucket = \"" + l.name + "-prod\"\nkey = \"prod/db/state\"\n" + login + "}\n}\n" +
			"output \"read\" {\n sensitive = true\n value = data.terraform_remote_state.db.outputs.token\n}\n",
		"catalog/db/terragrunt.hcl": db, "catalog/api/terragrunt.hcl": api,
		"stage/terragrunt.stack.hcl": "unit \"db\" {\n  source = \"../catalog/db\"\n  path = \"db\"\n}\n" +
			"unit \"api\" {\n  source = \"../catalog/api\"\n  path = \"api\"\n}\n",
	}.Write(t, l.Dir)
	l.Commit()
	l.In("stage").Tool("terragrunt").Run("stack", "generate")
	for _, unit := range liveUnits {
		l.In(unit).Tool("terragrunt").Run("apply", "-auto-approve")
	}
	l.Git("clean", "-xdfq")
	return l
}

// mergeAndPlan requires an empty plan of each unit, by itself in a clone with no cache.
func (l live) mergeAndPlan() {
	l.T.Helper()
	l.Commit()
	var plans sync.WaitGroup
	for _, unit := range liveUnits {
		clone := cli.Tofuseal{Program: l.Program.In(l.T.TempDir())}
		l.Git("clone", "-q", ".", clone.Dir)
		if strings.HasPrefix(unit, "stage") {
			clone.In("stage").Tool("terragrunt").Run("stack", "generate")
		}
		plan := clone.In(unit).Tool("terragrunt").Command("plan", "-detailed-exitcode")
		plans.Go(func() {
			output, err := plan.CombinedOutput()
			assert.NoError(l.T, err, "%s: %s", unit, output)
		})
	}
	plans.Wait()
	require.False(l.T, l.T.Failed())
}

func (l live) chain(name, key string) {
	l.T.Helper()
	l.Report(report.ExitWaiting, "run", name, "./...", "--key", key)
	l.mergeAndPlan()
	r := l.Report(0, "run", name, "./...", "--key", key)
	require.Len(l.T, r.Of("verify-decrypt"), len(liveUnits))
	require.NotContains(l.T, l.Read("root.hcl"), "fallback")
	l.mergeAndPlan()
}

func TestInteropTerragruntNeedsNoEditByHand(t *testing.T) {
	t.Parallel()
	l := newLive(t)
	key := "openbao:" + l.name + "-${local.account}"
	assert.Contains(t, l.Report(report.ExitWaiting, "run", "encrypt", "./...", "--key", key, "--dry-run").Messages, `+generate "encryption"`)
	require.Empty(t, l.Git("status", "--porcelain"))

	l.chain("encrypt", key)
	assert.Contains(t, l.Read("root.hcl"), `key_name = "`+l.name+`-${local.account}"`)
	assert.Equal(t, 2, strings.Count(l.Report(0, "status", "./...", "--graph").Graph, "dependency db"))
	l.Report(0, "verify-decrypt", "prod/api", "--plan")
	l.chain("rotate", "passphrase:new")

	next := aws.MinIOStore(t)
	l.Report(0, "run", "migrate", "./...", "--to", strings.Replace(next.URL, aws.StateKey, "live/{stack}/state", 1))
	assert.Contains(t, l.Read("root.hcl"), `key = "live/${path_relative_to_include()}/state"`)
	assert.NotContains(t, l.Read("root.hcl"), l.name)
	l.mergeAndPlan()

	l.Report(0, "verify-lineage", "./...", "--pin")
	l.Commit()
	l.Git("clean", "-xdfq")
	l.Report(0, "verify-lineage", "./...")
	require.Empty(t, l.Git("status", "--porcelain"))
}
