//go:build interop

package stack_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/fakes/azure"
	"github.com/tofuseal/tofuseal/fixtures/fakes/gcp"
	"github.com/tofuseal/tofuseal/fixtures/fakes/gitlab"
	"github.com/tofuseal/tofuseal/fixtures/fakes/hcp"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/fixtures/servers/consul"
	"github.com/tofuseal/tofuseal/fixtures/servers/kube"
	"github.com/tofuseal/tofuseal/fixtures/servers/postgres"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/stack"
)

func TestInteropSettingsSavedByInit(t *testing.T) {
	text := func(pairs ...string) hclargs.Values {
		values := map[string]string{}
		for i := 0; i < len(pairs); i += 2 {
			values[pairs[i]] = pairs[i+1]
		}
		return hclargs.Strings(values)
	}
	list := cty.TupleVal([]cty.Value{cty.StringVal("/dev/null")})
	for name, c := range map[string]struct {
		store func(testing.TB) site.Store
		// given goes on the command line, and more into the block.
		given   string
		more    hclargs.Values
		program string
	}{
		"local":                    {site.Local, "path", nil, "tofu"},
		"s3":                       {aws.FakeStore, "bucket", nil, "tofu"},
		"s3 with lists and maps":   {aws.FakeStore, "key", text("state_tags.team", "a", "max_retries", "3").With(hclargs.Values{"shared_config_files": list}), "tofu"},
		"s3 by Terraform":          {aws.FakeStore, "bucket", nil, "terraform"},
		"gcs":                      {gcp.FakeStore, "bucket", nil, "tofu"},
		"azurerm":                  {azure.AzuriteStore, "key", nil, "tofu"},
		"http with a map":          {gitlab.Store, "address", text("headers.X-Team", "a"), "tofu"},
		"remote with a nested one": {hcp.RemoteStore, "organization", nil, "tofu"},
		"consul":                   {consul.Store, "path", nil, "tofu"},
		"pg":                       {postgres.Store, "conn_str", nil, "tofu"},
		"kubernetes":               {kube.Store, "secret_suffix", text("labels.team", "a"), "tofu"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			store := c.store(t)
			value := store.Args[c.given]
			store.Args = store.Args.With(c.more).Without(c.given)
			tofu := programs.New(t, c.program, t.TempDir(), store.Env)
			tofu.Write("main.tf", "terraform {\n"+store.Block()+"}\n")
			tofu.Run("init", "-backend-config="+c.given+"="+value.AsString())
			loadBackend := func() stack.Backend {
				s, err := stack.Load(&stack.Files{}, tofu.Dir, stack.Inputs{})
				require.NoError(t, err)
				block, err := s.Backend(&stack.Files{})
				require.NoError(t, err)
				return block
			}
			block := loadBackend()
			require.Equal(t, value, block.Args[c.given], tofu.Read(".terraform/terraform.tfstate"))
			require.True(t, store.Args["endpoints"].IsNull() || store.Args["endpoints"].RawEquals(block.Args["endpoints"]))
			kind, err := table.ByType(block.Type)
			require.NoError(t, err)
			require.False(t, block.Spells(kind))
			_, err = kind.Open(settingsOf(block, tofu.Dir))
			require.NoError(t, err)

			tofu.Write("main.tf", strings.Replace(tofu.Read("main.tf"), "\" {\n", "\" {\n"+c.given+" = \"edited\"\n", 1))
			require.Equal(t, cty.StringVal("edited"), loadBackend().Args[c.given])
		})
	}
}
