//go:build interop

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/fixtures/harness/tree"
	"github.com/tofuseal/tofuseal/internal/report"
)

// monorepo is a team's repository, with its states on MinIO.
type monorepo struct {
	cli.Tofuseal
	bucket, login string
}

// tofuRuns are the ways in which the team runs tofu: a directory, a workspace, and a backend file.
var tofuRuns = [][3]string{
	{"bootstrap", "default"}, {"network", "default"}, {"network", "prod"}, {"app", "default"}, {"app", "prod"},
	{"service", "default", "dev.hcl"}, {"service", "default", "prod.hcl"}, {"teams/a", "default"}, {"teams/b", "default"},
}

func newMonorepo(t *testing.T) monorepo {
	store := aws.MinIOStore(t)
	m := monorepo{Tofuseal: cli.New(t, store.Env, withTerragrunt(t)), bucket: store.Args["bucket"].AsString()}
	m.login = fmt.Sprintf("region = \"us-east-1\"\nendpoints = { s3 = %q }\nuse_path_style = true\nuse_lockfile = true\n"+
		"skip_credentials_validation = true\nskip_requesting_account_id = true\n", aws.MinIO(t).URL)
	at := func(key string) string { return fmt.Sprintf("bucket = %q\nkey = %s\n", m.bucket, key) }
	backend := func(place string) string { return "terraform {\nbackend \"s3\" {\n" + place + m.login + "}\n}\n" }
	unit := "include \"root\" {\n path = find_in_parent_folders(\"root.hcl\")\n}\nterraform {\n source = \"../../modules/unit\"\n}\n"
	tree.Files{
		".gitignore":        ".terra*\n*.tfstate*\n",
		"bootstrap/main.tf": programs.Resources,
		"network/main.tf":   programs.Resources + backend(at(`"network"`)),
		"app/main.tf": programs.Resources + backend(at(`"app"`)) + `module "network" { source = "../modules/lookup" }` + "\n" +
			"data \"terraform_remote_state\" \"bootstrap\" {\n backend = \"local\"\n config = { path = \"../bootstrap/terraform.tfstate\" }\n}\n" +
			"output \"read\" {\n sensitive = true\n value = [module.network.token, data.terraform_remote_state.bootstrap.outputs.token]\n}\n",
		"modules/lookup/main.tf": "data \"terraform_remote_state\" \"it\" {\nbackend = \"s3\"\nworkspace = terraform.workspace\nconfig = {\n" + at(`"network"`) + m.login + "}\n}\n" +
			"output \"token\" { value = data.terraform_remote_state.it.outputs.token }\n",
		"service/main.tf": programs.Resources + backend(""), "service/dev.hcl": at(`"dev"`), "service/prod.hcl": at(`"prod"`),
		"teams/backend.tf": backend(at(`"teams/${basename(abspath(path.module))}/state"`)) + "terraform {\n  encryption {\n  }\n}\n",
		"teams/a/main.tf":  programs.Resources, "teams/a/backend.tf": tree.Link("../backend.tf"),
		"teams/b/main.tf": programs.Resources, "teams/b/backend.tf": tree.Link("../backend.tf"),
		"modules/unit/main.tf": programs.Resources,
		"live/root.hcl": "remote_state {\nbackend = \"s3\"\ngenerate = { path = \"backend.tf\", if_exists = \"overwrite\" }\nconfig = {\n" +
			at(`"live/${path_relative_to_include()}/state"`) + m.login + "skip_bucket_versioning = true\n}\n}\n",
		"live/db/terragrunt.hcl":  unit,
		"live/api/terragrunt.hcl": unit + "dependency \"db\" {\n config_path = \"../db\"\n}\ninputs = { generation = sha1(dependency.db.outputs.token) }\n",
	}.Write(t, m.Dir)
	m.Commit()
	m.everywhere(true, "apply", "-auto-approve")
	return m
}

// everywhere runs real tofu or terragrunt in every stack, workspace and environment.
func (m monorepo) everywhere(initialise bool, command ...string) {
	m.T.Helper()
	for _, run := range tofuRuns {
		tofu := m.In(run[0]).Tool("tofu").With(site.Env{"TF_DATA_DIR": ".terraform" + run[2]})
		switch {
		case !initialise:
		case run[1] != "default":
			tofu.Run("workspace", "select", "-or-create", run[1])
			tofu.Run("workspace", "select", "default")
		case run[2] != "":
			tofu.Run("init", "-reconfigure", "-backend-config="+run[2])
		default:
			tofu.Run("init", "-reconfigure")
		}
		tofu.With(site.Env{"TF_WORKSPACE": run[1]}).Run(command...)
	}
	for _, unit := range []string{"live/db", "live/api"} {
		terragrunt := m.In(unit).Tool("terragrunt")
		if initialise {
			terragrunt.Run("init", "-reconfigure")
		}
		terragrunt.Run(command...)
	}
}

func (m monorepo) mergeAndPlan(initialise bool) {
	m.T.Helper()
	m.Commit()
	m.everywhere(initialise, "plan", "-detailed-exitcode")
}

// chain takes the whole repository to a key with two merges, and requires that no plan fails on the way.
func (m monorepo) chain(name string, key site.Key) {
	m.T.Helper()
	all := []string{"run", name, "./...", "--key", key.Flag, "--backend-config", "dev.hcl"}
	prod := []string{"run", name, "service", "--key", key.Flag, "--backend-config", "prod.hcl", "--last-location"}
	r := m.Report(report.ExitWaiting, all...)
	require.Regexp(m.T, `Do not use dependency-fetch-output-from-state: before Terragrunt 1.1.5.*mock_outputs.*\n  live/api/terragrunt.hcl:7: dependency "db"`, r.Messages)
	require.Equal(m.T, "unmerged", string(m.Report(report.ExitWaiting, prod...).Last().Reason))
	m.mergeAndPlan(false)

	m.Report(report.ExitWaiting, all...)
	m.Report(0, prod...)
	m.mergeAndPlan(false)

	r = m.Report(0, all...)
	require.False(m.T, r.Changed())
	require.Len(m.T, r.Of("verify-decrypt"), 10)
	require.Empty(m.T, m.Git("status", "--porcelain"))
	require.Empty(m.T, m.grep("fallback|unencrypted"))
}

// grep returns the lines of configuration that match.
func (m monorepo) grep(pattern string) string {
	git := m.Program
	git.Path = "git"
	return git.Try("grep", "-E", pattern, "--", ":!*.lock.json").Output()
}

func TestInteropMonorepo(t *testing.T) {
	t.Parallel()
	m, first := newMonorepo(t), aws.FakeKey(t)
	m.chain("encrypt", first)
	m.chain("rotate", aws.FakeKey(t))
	require.Empty(t, m.grep(first.Flag), "the old key is gone from readers too")

	next := aws.MinIOStore(t)
	to := func(key string) string { return strings.Replace(next.URL, aws.StateKey, key, 1) }
	m.Report(0, "run", "migrate", "./...", "--exclude", "service", "--to", to("{stack}/state"))
	for _, environment := range []string{"dev", "prod"} {
		m.Report(0, "run", "migrate", "service", "--backend-config", environment+".hcl", "--to", to(environment))
	}
	for _, byHand := range []string{"service/dev.hcl", "service/prod.hcl", "teams/backend.tf"} {
		m.Write(byHand, strings.ReplaceAll(m.Read(byHand), m.bucket, next.Args["bucket"].AsString()))
	}
	m.mergeAndPlan(true)
	require.Empty(t, m.grep(m.bucket))
	m.Report(0, "verify-decrypt", "./...", "--backend-config", "prod.hcl")
}

// Terragrunt's own attribute has no fallback, and calls its key "default".
func TestInteropIntoAndOutOfTerragruntsEncryptionAttribute(t *testing.T) {
	t.Parallel()
	key := aws.FakeKey(t)
	m := monorepo{Tofuseal: cli.New(t, key.Env, withTerragrunt(t), cli.Passphrases)}
	unit := func(attribute string) string {
		return "remote_state {\nbackend = \"local\"\ngenerate = { path = \"backend.tf\", if_exists = \"overwrite\" }\n" +
			"config = { path = \"${get_terragrunt_dir()}/unit.tfstate\" }\n" + attribute + "\n}\n"
	}
	m.Write("main.tf", programs.Resources)
	m.Write("terragrunt.hcl", unit(`encryption = { key_provider = "pbkdf2", passphrase = get_env("TF_VAR_old") }`))
	m.Tool("terragrunt").Run("apply", "-auto-approve")
	m.Report(0, "re-encrypt", "--key", key.Flag)
	require.Contains(t, m.Read("terragrunt.hcl"), `passphrase = ${jsonencode(get_env("TF_VAR_old"))}`)
	m.Tool("terragrunt").Run("plan", "-detailed-exitcode")
	m.Report(0, "run", "rotate", "--key", key.Flag, "--key-name", "default")
	m.Write("terragrunt.hcl", unit(fmt.Sprintf(`encryption = { key_provider = "aws_kms", kms_key_id = %q, region = "us-east-1", key_spec = "AES_256" }`, key.Flag)))
	require.NoError(t, os.RemoveAll(filepath.Join(m.Dir, ".terragrunt-cache")))
	require.Equal(t, []string{"key_provider.aws_kms.default"}, m.Report(0, "verify-decrypt").Last().Keys)
	m.Tool("terragrunt").Run("plan", "-detailed-exitcode")
}

func withTerragrunt(t *testing.T) site.Env {
	return pathWith(programs.Path(t, "terragrunt")).With(site.Env{"TG_TF_PATH": programs.Path(t, "tofu"), "TG_NON_INTERACTIVE": "true"})
}
