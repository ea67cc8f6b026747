//go:build interop

package hcp_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	fake "github.com/tofuseal/tofuseal/fixtures/fakes/hcp"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/internal/backends/backendtest"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

func TestInterop(t *testing.T) {
	t.Run("tofu with cloud", func(t *testing.T) { backendtest.RunWithTofu(t, cloud, "tofu") })
	t.Run("tofu with remote", func(t *testing.T) { backendtest.RunWithTofu(t, remote, "tofu") })
	t.Run("terraform with cloud", func(t *testing.T) { backendtest.RunWithTofu(t, cloud, "terraform") })
}

func TestInteropTofuTakesOverACreatedWorkspace(t *testing.T) {
	for _, form := range [][3]string{{"cloud", "tags", "app"}, {"remote", "prefix", "app-"}} {
		t.Run(form[1], func(t *testing.T) {
			organization := fake.New(t, fake.Cloud)
			organization.DefaultMode = "remote"
			b := open(t, organization.Store(form[0], form[1], form[2]))
			stateClient, name := b.StateClient("prod"), map[string]string{"tags": "prod", "prefix": "app-prod"}[form[1]]
			b.Put(stateClient, fixtures.State("lineage", 7, 0))

			tofu := programs.New(t, "tofu", b.Dir, b.Store.Env, site.Env{"TF_WORKSPACE": "prod"})
			tofu.Write("main.tf", programs.Resources+`output "plain" { value = { list = ["<é>", 1.5, null] } }`)
			tofu.Write("backend.tf", "terraform {\n"+b.Store.Block()+"}\n")
			tofu.Run("init")
			tofu.Run("apply", "-auto-approve")
			theirs := organization.Declared(name)
			require.Equal(t, "lineage", theirs.Lineage)

			applied, err := statefile.Parse(b.Read(stateClient).Data)
			require.NoError(t, err)
			b.Put(stateClient, applied.WithSerial(applied.Serial+1).Bytes)
			require.Equal(t, string(theirs.Outputs), string(organization.Declared(name).Outputs))
		})
	}
}
