package s3_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backends/backendtest"
	"github.com/tofuseal/tofuseal/internal/fault"
)

func nothing(string) bool { return false }

func TestANamedWorkspaceNeedsNoListing(t *testing.T) {
	for _, locks := range []aws.Locks{fileLock, tableLock, bothLocks} {
		s := newStored(t, locks, nil)
		s.Bench.Put(s.StateClient("dev"), oldState)
		s.Listable = nothing
		backendtest.RunUnlisted(s.Bench, "dev")
	}
}

func TestADeniedReadIsAbsentOnlyIfAListingProvesIt(t *testing.T) {
	s := newStored(t, noLock, nil)
	s.Listable = nothing
	_, err := s.StateClient("dev").Read(t.Context())
	requireReason(t, fault.PermissionDenied, err)
	require.Contains(t, fault.HintOf(err), "s3:ListBucket")

	s.Listable = func(prefix string) bool { return strings.HasPrefix(prefix, "env:/dev/") }
	require.False(t, s.Read(s.StateClient("dev")).Exists)
	s.Bench.Put(s.StateClient("dev"), oldState)
	s.Deny("GetObject")
	_, err = s.StateClient("dev").Read(t.Context())
	requireReason(t, fault.PermissionDenied, err)
}

func TestALockFileThatCannotBeListed(t *testing.T) {
	s, theirs := newStored(t, bothLocks, nil), backendtest.NewLock()
	s.Listable = nothing
	_, err := s.stateClient.Holder(t.Context())
	requireReason(t, fault.Unsupported, err)

	s.FailAt(1, &aws.Fault{Status: http.StatusPreconditionFailed, Code: "PreconditionFailed"})
	_, held := backends.HolderIn(s.stateClient.Lock(t.Context(), backendtest.NewLock()))
	require.True(t, held, "a lock that was released a moment later is waited for")
	require.NoError(t, s.stateClient.Unlock(t.Context()))

	tableOnly := open(t, aws.With(s.Bucket.Store, map[string]string{"use_lockfile": "false"})).StateClient("default")
	require.NoError(t, tableOnly.Lock(t.Context(), theirs))
	require.NoError(t, s.stateClient.ForceUnlock(t.Context(), theirs.ID))
	s.lock()
}
