//go:build interop

package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/fakes/gitlab"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
)

// The block that is printed for a URL is valid in TF_ENCRYPTION, which reaches tofu wherever Terragrunt runs it.
func TestInteropADependencyReadsThroughThePrintedConfiguration(t *testing.T) {
	t.Parallel()
	store, key := gitlab.Store(t), aws.FakeKey(t)
	c := cli.New(t, store.Env, key.Env, withTerragrunt(t))
	c.Write("db/main.tf", "terraform {\n"+store.Block()+"}\n")
	c.In("db").Seed("default")
	c.Write("db/terragrunt.hcl", "")
	c.Write("api/terragrunt.hcl", "dependency \"db\" {\n config_path = \"../db\"\n mock_outputs = { token = \"mock\" }\n}\ninputs = { token = dependency.db.outputs.token }\n")

	_, printed, found := strings.Cut(c.Report(0, "encrypt-with-fallback", store.URL, "--key", key.Flag, "--dry-run").Messages, "has to say:\n")
	require.True(t, found)
	c = c.With(site.Env{"TF_ENCRYPTION": printed[:strings.LastIndex(printed, "}")+1]})

	// With the key in place already, the step does not wait, and still has to warn.
	for _, flag := range []string{"--dry-run", "--dry-run=false"} {
		r := c.With(site.Env{"TG_DEPENDENCY_FETCH_OUTPUT_FROM_STATE": "true"}).Report(0, "encrypt-with-fallback", "db", flag)
		assert.Regexp(t, `Unset TG_DEPENDENCY_FETCH_OUTPUT_FROM_STATE, which turns on dependency-fetch-output-from-state: `+
			`before Terragrunt 1.1.5.*mock_outputs.*\n  api/terragrunt.hcl:1: dependency "db"`, r.Messages, flag)
	}
	require.True(t, c.Report(0, "status", store.URL).Last().Encrypted)
	assert.Contains(t, c.In("api").Tool("terragrunt").Run("render", "--json"), fixtures.Canary+"lineage-default")
}
