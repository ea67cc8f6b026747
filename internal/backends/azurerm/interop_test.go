//go:build interop

package azurerm_test

import (
	"testing"

	"github.com/tofuseal/tofuseal/fixtures/fakes/azure"
	"github.com/tofuseal/tofuseal/internal/backends/backendtest"
)

func TestInteropAzurite(t *testing.T) { runOnServer(t, azure.AzuriteStore) }

func TestInteropPrograms(t *testing.T) {
	for _, program := range []string{"tofu", "terraform"} {
		t.Run(program, func(t *testing.T) { backendtest.RunWithTofu(t, subject(azure.AzuriteStore), program) })
	}
}
