//go:build interop

package gcs_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/fakes/gcp"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
	"github.com/tofuseal/tofuseal/internal/backends/backendtest"
	"github.com/tofuseal/tofuseal/internal/fault"
)

func TestInteropConformance(t *testing.T) {
	backendtest.Run(t, subject(gcp.RealStore, nil))
	backendtest.RunBucket(t, openBucket(t, gcp.RealStore(t)))
	requireListings(t, gcp.RealStore(t))
	_, stateClient := open(t, gcp.RealStore(t), pairs{"bucket": "absent"})
	_, err := stateClient.Read(t.Context())
	requireReason(t, fault.NotFound, err)
}

func TestInteropTofu(t *testing.T) {
	for _, program := range []string{"tofu", "terraform"} {
		t.Run(program, func(t *testing.T) { backendtest.RunWithTofu(t, subject(gcp.RealStore, nil), program) })
	}
	// Only the fake enforces a customer's key, and the condition on unlocking.
	t.Run("a customer's key and a prefix to escape", func(t *testing.T) {
		backendtest.RunWithTofu(t, subject(gcp.FakeStore, pairs{"encryption_key": customerKey, "prefix": "/a b/é/"}), "tofu")
	})
}

func TestInteropAnUntidyPrefixIsWhereTofuPutsIt(t *testing.T) {
	b, stateClient := open(t, gcp.FakeStore(t), pairs{"prefix": "./a//b"})
	tofu := programs.New(t, "tofu", b.Dir, b.Store.Env)
	tofu.Write("backend.tf", "terraform {\n"+b.Store.Block()+"}\n")
	tofu.Run("init")
	require.True(t, b.Read(stateClient).Exists)
}
