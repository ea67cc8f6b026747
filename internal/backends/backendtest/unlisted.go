package backendtest

import (
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/internal/fault"
)

// RunUnlisted checks a login that may not list workspaces. The workspace has a state of serial 1.
func RunUnlisted(b Bench, workspace string) {
	b.T.Helper()
	_, err := b.Backend.Workspaces(b.T.Context())
	RequireReason(b.T, fault.PermissionDenied, err)

	stateClient := b.StateClient(workspace)
	require.True(b.T, b.Read(stateClient).Exists)
	holder, err := stateClient.Holder(b.T.Context())
	if !fault.Is(err, fault.Unsupported) {
		require.NoError(b.T, err)
	}
	require.Nil(b.T, holder)

	require.NoError(b.T, stateClient.Lock(b.T.Context(), NewLock()))
	RequireReason(b.T, fault.Locked, b.StateClient(workspace).Lock(b.T.Context(), NewLock()))
	require.NoError(b.T, stateClient.Unlock(b.T.Context()))
	b.Put(stateClient, fixtures.State("lineage", 2, 0))
}
