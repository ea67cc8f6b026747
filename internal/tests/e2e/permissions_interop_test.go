//go:build interop

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/fakes/azure"
	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/fixtures/servers/consul"
	"github.com/tofuseal/tofuseal/fixtures/servers/postgres"
)

func TestInteropADryRunLeavesRealStoresAsTheyWere(t *testing.T) {
	t.Parallel()
	for name, newStore := range map[string]func(testing.TB) site.Store{
		"MinIO": aws.MinIOStore, "Azurite": azure.AzuriteStore, "PostgreSQL": postgres.Store, "Consul": consul.Store,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			stack := cli.NewStack(t, newStore(t), cli.Passphrases).Seed("default", "prod")
			before := stack.Report(0, "status").Results
			assert.NotContains(t, stack.Report(0, "run", "encrypt", "--key", "passphrase:old", "--dry-run").Messages, "Warning")
			assert.Equal(t, before, stack.Report(0, "status").Results)
			stack.Report(0, "run", "encrypt", "--key", "passphrase:old")
		})
	}
}
