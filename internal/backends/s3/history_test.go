package s3_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
)

func TestDeleteVersionGuards(t *testing.T) {
	s := newStored(t, fileLock, nil)
	s.Bench.Put(s.stateClient, newState)
	ctx, versioned := t.Context(), s.stateClient.(backends.Versioned)
	versions, err := versioned.Versions(ctx)
	require.NoError(t, err)
	require.Len(t, versions, 1)

	requireReason(t, fault.NotFound, versioned.DeleteVersion(ctx, backends.Version{}))
	s.Deny("DeleteObject")
	requireReason(t, fault.PermissionDenied, versioned.DeleteVersion(ctx, versions[0]))
	s.FailAt(2, &aws.Fault{Status: http.StatusForbidden, Code: "AccessDenied", Message: "Access Denied because object protected by object lock."})
	requireReason(t, fault.Retained, versioned.DeleteVersion(ctx, versions[0]))
	require.Equal(t, [][]byte{newState, oldState}, s.Contents()[aws.StateKey])
}

func TestVersionsFromBeforeTheCustomerKey(t *testing.T) {
	s := newStored(t, noLock, nil)
	s.Bucket.Put(aws.StateKey, newState)
	versioned := open(t, aws.With(s.Bucket.Store, map[string]string{"encrypt": "true", "sse_customer_key": customerKey})).StateClient("default").(backends.Versioned)
	versions, err := versioned.Versions(t.Context())
	require.NoError(t, err)
	data, err := versioned.ReadVersion(t.Context(), versions[0])
	require.NoError(t, err)
	require.Equal(t, oldState, data)
}

func TestTheLockFilesVersionsAreNotPagedThrough(t *testing.T) {
	s := newStored(t, fileLock, nil)
	s.PageSize = 2
	for range 20 {
		s.Bucket.Put(aws.StateKey+".tflock", []byte("{}"))
	}
	versions, err := s.stateClient.(backends.Versioned).Versions(t.Context())
	require.NoError(t, err)
	require.Empty(t, versions)
	require.Equal(t, 1, s.Count())
}

func TestScratchLeavesNothing(t *testing.T) {
	s := newStored(t, bothLocks, nil)
	before := s.Contents()
	scratch, err := s.Backend.(backends.Scratcher).Scratch("check")
	require.NoError(t, err)
	s.Bench.Put(scratch, oldState)
	s.Bench.Put(scratch, newState)
	require.NoError(t, scratch.Remove(t.Context()))
	require.Equal(t, before, s.Contents())
	require.Empty(t, s.Digest(aws.StateKey+".check"))
}

func TestArchivedVersions(t *testing.T) {
	const restoring, restored = `ongoing-request="true"`, `ongoing-request="false", expiry-date="Fri, 21 Dec 2040 00:00:00 GMT"`
	for storage, want := range map[aws.Storage]string{
		{Class: "GLACIER"}:                                          "archived in GLACIER; restore it",
		{Class: "DEEP_ARCHIVE", Restore: restoring}:                 "archived in DEEP_ARCHIVE; wait",
		{Class: "INTELLIGENT_TIERING", Tier: "DEEP_ARCHIVE_ACCESS"}: "archived in DEEP_ARCHIVE_ACCESS; restore it",
		{Class: "GLACIER", Restore: restored}:                       "",
		{Class: "INTELLIGENT_TIERING"}:                              "",
		{Class: "GLACIER_IR"}:                                       "",
	} {
		s := newStored(t, noLock, nil)
		s.Bucket.Put(aws.StateKey, newState)
		s.Transition(aws.StateKey, storage)
		versioned := s.stateClient.(backends.Versioned)
		versions, err := versioned.Versions(t.Context())
		require.NoError(t, err)
		data, err := versioned.ReadVersion(t.Context(), versions[0])
		if want == "" {
			require.Empty(t, versions[0].Retention)
			require.Equal(t, oldState, data)
			continue
		}
		require.Contains(t, versions[0].Retention, want)
		requireReason(t, fault.Retained, err)
		require.Contains(t, fault.HintOf(err), "--key "+aws.StateKey+" --version-id="+versions[0].ID)
	}
}

func TestReplicationIsReported(t *testing.T) {
	for _, locks := range []aws.Locks{noLock, tableLock} {
		s := newStored(t, locks, nil)
		require.Empty(t, s.old.Replicated)
		for status, want := range map[string]string{"COMPLETED": "to another bucket", "FAILED": "to another bucket", "REPLICA": "from another bucket"} {
			s.Replication = status
			require.Contains(t, s.Read(s.stateClient).Replicated, want)
		}
	}
}
