package s3_test

import (
	"context"
	"crypto/md5"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backends/backendtest"
	"github.com/tofuseal/tofuseal/internal/fault"
)

var (
	oldState, newState, rivalState = fixtures.State("l", 1, 0), fixtures.State("l", 2, 0), fixtures.State("l", 3, 0)

	customerKey    = base64.StdEncoding.EncodeToString([]byte(strings.Repeat("k", 32)))
	lostReply      = &aws.Fault{Status: http.StatusInternalServerError, Code: "InternalError", Done: true}
	notImplemented = &aws.Fault{Status: http.StatusNotImplemented, Code: "NotImplemented"}
)

// stored is a bucket that holds oldState.
type stored struct {
	backendtest.Bench
	*aws.Bucket
	stateClient backends.StateClient
	old         backends.Object
}

func newStored(t *testing.T, locks aws.Locks, settings map[string]string) stored {
	bucket := aws.NewBucket(t, locks)
	b := open(t, aws.With(bucket.Store, settings))
	stateClient := b.StateClient("default")
	b.Put(stateClient, oldState)
	s := stored{b, bucket, stateClient, b.Read(stateClient)}
	s.Take()
	return s
}

func (s stored) lock() {
	require.NoError(s.T, s.stateClient.Lock(s.T.Context(), backendtest.NewLock()))
}

func (s stored) write() error { return s.stateClient.Write(s.T.Context(), newState, s.old) }

func requireReason(t *testing.T, want fault.Reason, err error) {
	t.Helper()
	require.Equal(t, want, fault.ReasonOf(err), "%v", err)
}

func md5Of(data []byte) string { return fmt.Sprintf("%x", md5.Sum(data)) }

func TestRequestsForOneRewrite(t *testing.T) {
	for locks, want := range map[aws.Locks]string{
		noLock:    "GetObject HeadObject PutObject GetObject",
		fileLock:  "PutObject GetObject PutObject GetObject GetObject DeleteObject",
		tableLock: "PutItem GetItem GetObject DeleteItem PutObject PutItem GetItem GetObject DeleteItem",
		bothLocks: "PutObject PutItem GetItem GetObject DeleteItem PutObject PutItem GetItem GetObject DeleteItem GetObject DeleteObject",
	} {
		s := newStored(t, locks, nil)
		s.Bench.Put(s.stateClient, newState)
		require.ElementsMatch(t, strings.Fields(want), s.TakeOperations())
		require.Equal(t, locks != noLock, s.Backend.Traits().Locks)
	}
}

func TestHeadersAreTofus(t *testing.T) {
	const sse, customer = "X-Amz-Server-Side-Encryption", "X-Amz-Server-Side-Encryption-Customer-Key"
	for _, c := range []struct{ settings, want map[string]string }{
		{map[string]string{"kms_key_id": "alias/k"}, map[string]string{sse: "", sse + "-Aws-Kms-Key-Id": ""}},
		{map[string]string{"sse_customer_key": customerKey}, map[string]string{customer: ""}},
		{map[string]string{"encrypt": "true", "acl": "private"}, map[string]string{sse: "AES256", "X-Amz-Acl": "private", "Content-Type": "application/json"}},
		{map[string]string{"encrypt": "true", "kms_key_id": "alias/k"}, map[string]string{sse: "aws:kms", sse + "-Aws-Kms-Key-Id": "alias/k"}},
		{map[string]string{"encrypt": "true", "sse_customer_key": customerKey}, map[string]string{sse: "", customer: customerKey}},
	} {
		c.settings["state_tags.a b"], c.settings["lock_tags.kind"] = "x&y=é+", "lock"
		s := newStored(t, fileLock, c.settings)
		s.lock()
		require.NoError(t, s.write())
		calls := s.Take()
		require.Len(t, calls, 2)
		for i, tags := range []string{"kind=lock", "a%20b=x%26y%3D%C3%A9%2B"} {
			require.Equal(t, tags, calls[i].Header.Get("X-Amz-Tagging"))
			require.NotEmpty(t, calls[i].Header.Get("X-Amz-Checksum-Sha256"))
			for name, value := range c.want {
				require.Equal(t, value, calls[i].Header.Get(name), name)
			}
		}
	}
}

func TestSkipChecksumCoversEveryRequest(t *testing.T) {
	t.Setenv("AWS_REQUEST_CHECKSUM_CALCULATION", "when_supported")
	backendtest.Run(t, subject(func(tb testing.TB) site.Store {
		bucket := aws.NewBucket(tb, fileLock)
		bucket.Intercept(func(call aws.Call) *aws.Fault {
			for name := range call.Header {
				if strings.Contains(name, "Checksum") || strings.Contains(name, "Trailer") {
					return notImplemented
				}
			}
			return nil
		})
		return aws.With(bucket.Store, map[string]string{"skip_s3_checksum": "true"})
	}))
}

func TestAStoreThatRejectsConditions(t *testing.T) {
	reject := func(call aws.Call) *aws.Fault {
		if call.Header.Get("If-Match")+call.Header.Get("If-None-Match") != "" {
			return notImplemented
		}
		return nil
	}
	s := newStored(t, tableLock, nil)
	s.Intercept(reject)
	s.lock()
	require.NoError(t, s.write())
	requireReason(t, fault.Conflict, s.stateClient.Write(t.Context(), rivalState, s.old))
	require.Equal(t, newState, s.Get(aws.StateKey))

	s = newStored(t, fileLock, nil)
	s.Intercept(reject)
	err := s.stateClient.Lock(t.Context(), backendtest.NewLock())
	requireReason(t, fault.Unsupported, err)
	require.Contains(t, fault.HintOf(err), "use_lockfile=false")
}

func TestAStoreThatWantsBareETags(t *testing.T) {
	s := newStored(t, fileLock, nil)
	s.Intercept(func(call aws.Call) *aws.Fault {
		if strings.Contains(call.Header.Get("If-Match"), `"`) {
			return &aws.Fault{Status: http.StatusPreconditionFailed, Code: "PreconditionFailed"}
		}
		return nil
	})
	require.NoError(t, s.write())
	calls := s.Take()
	require.Equal(t, md5Of(oldState), calls[len(calls)-1].Header.Get("If-Match"))
}

func TestAStoreWhereIfMatchNeverHolds(t *testing.T) {
	refusing := func(status int, code string) stored {
		s := newStored(t, fileLock, nil)
		s.Intercept(func(call aws.Call) *aws.Fault {
			if call.Header.Get("If-Match") != "" {
				return &aws.Fault{Status: status, Code: code}
			}
			return nil
		})
		s.lock()
		return s
	}
	for code, status := range map[string]int{"PreconditionFailed": 412, "NoSuchKey": 404, "InvalidArgument": 400, "InvalidRequest": 400} {
		s := refusing(status, code)
		require.NoError(t, s.write(), code)
		requireReason(t, fault.Conflict, s.stateClient.Write(t.Context(), rivalState, s.old))
		require.Equal(t, [][]byte{newState, oldState}, s.Contents()[aws.StateKey])
	}
	s := refusing(http.StatusConflict, "Conflict")
	requireReason(t, fault.Conflict, s.write())
	require.Equal(t, oldState, s.Get(aws.StateKey), "a rival's write may be under way")
}

func TestAStoreThatIgnoresConditions(t *testing.T) {
	s := newStored(t, noLock, nil)
	s.IgnoresConditions.Store(true)
	s.Bucket.Put(aws.StateKey, rivalState)
	requireReason(t, fault.Conflict, s.write())
	require.Equal(t, rivalState, s.Get(aws.StateKey))

	scratch, err := s.Backend.(backends.Scratcher).Scratch("check")
	require.NoError(t, err)
	s.Bench.Put(scratch, oldState)
	require.NoError(t, scratch.Write(t.Context(), newState, backends.Object{}), "a test of the store must see its fault")
}

func TestEveryReplyMayBeLostOrCut(t *testing.T) {
	const requests = 12
	for n := 1; n <= requests; n++ {
		for _, spoiled := range []*aws.Fault{lostReply, {Cut: true}} {
			s := newStored(t, bothLocks, nil)
			s.FailAt(n, spoiled)
			s.Bench.Put(s.stateClient, newState)
			require.GreaterOrEqual(t, s.Count(), requests)
			require.Equal(t, [][]byte{newState, oldState}, s.Contents()[aws.StateKey], "request %d", n)
			require.Equal(t, md5Of(newState), s.Digest(aws.StateKey))
			holder, err := s.stateClient.Holder(t.Context())
			require.NoError(t, err)
			require.Nil(t, holder)
		}
	}
}

func TestTheDigestSuitsTofuWhereverAWriteStops(t *testing.T) {
	for n := 1; n <= 3; n++ {
		for _, done := range []bool{false, true} {
			s := newStored(t, tableLock, nil)
			readable := func() {
				assert.Contains(t, []string{"", md5Of(s.Get(aws.StateKey))}, s.Digest(aws.StateKey), "request %d", n)
			}
			s.lock()
			left := n
			s.Intercept(func(aws.Call) *aws.Fault {
				readable()
				if left--; left == 0 {
					return &aws.Fault{Status: http.StatusForbidden, Code: "ExpiredToken", Done: done}
				}
				return nil
			})
			err := s.write()
			readable()
			require.Equal(t, n == 3, err == nil, "%v", err)
			if n == 2 && !done {
				require.Equal(t, md5Of(oldState), s.Digest(aws.StateKey), "a refused write puts the digest back")
			}
		}
	}
}

func TestADigestMismatchIsSuspectUntilWritten(t *testing.T) {
	s := newStored(t, tableLock, nil)
	s.Bucket.Put(aws.StateKey, rivalState)
	s.lock()
	object, err := s.stateClient.Read(t.Context())
	require.NoError(t, err)
	requireReason(t, fault.Damaged, object.Suspect)
	require.Equal(t, 1, s.Count("GetObject"), "under the lock, nobody is in the middle of a write")
	require.NoError(t, s.stateClient.Write(t.Context(), newState, object))
	require.Equal(t, newState, s.Read(s.stateClient).Data)
}

func TestAPassingDigestMismatchIsReadAgain(t *testing.T) {
	s := newStored(t, tableLock, nil)
	s.Bucket.Put(aws.StateKey, rivalState)
	reads := 0
	s.Intercept(func(call aws.Call) *aws.Fault {
		if call.Operation == "GetObject" {
			if reads++; reads == 2 {
				s.Bucket.Put(aws.StateKey, oldState)
			}
		}
		return nil
	})
	require.Equal(t, oldState, s.Read(s.stateClient).Data)
}

func TestASignalDuringLockLeavesNoLock(t *testing.T) {
	s := newStored(t, bothLocks, nil)
	ctx, cancel := context.WithCancel(t.Context())
	s.Intercept(func(aws.Call) *aws.Fault {
		cancel()
		return nil
	})
	_ = s.stateClient.Lock(ctx, backendtest.NewLock())
	require.NoError(t, s.stateClient.Unlock(t.Context()))
	s.stateClient = s.StateClient("default")
	s.lock()
}

func TestALockThatWasDeniedNeedsNoUnlock(t *testing.T) {
	s := newStored(t, fileLock, nil)
	s.Deny("PutObject", "GetObject")
	requireReason(t, fault.PermissionDenied, s.stateClient.Lock(t.Context(), backendtest.NewLock()))
	require.NoError(t, s.stateClient.Unlock(t.Context()))
}

func TestALockWhoseReplyNeverCameIsReleased(t *testing.T) {
	s := newStored(t, fileLock, map[string]string{"max_retries": "1"})
	s.FailAt(1, lostReply)
	requireReason(t, fault.Unavailable, s.stateClient.Lock(t.Context(), backendtest.NewLock()))
	require.NoError(t, s.stateClient.Unlock(t.Context()))
	require.Nil(t, s.Get(aws.StateKey+".tflock"))
}

func TestOneOfTwoLocksIsHeld(t *testing.T) {
	s, theirs := newStored(t, bothLocks, nil), backendtest.NewLock()
	tableOnly := open(t, aws.With(s.Bucket.Store, map[string]string{"use_lockfile": "false"})).StateClient("default")
	require.NoError(t, tableOnly.Lock(t.Context(), theirs))
	holder, _ := backends.HolderIn(s.stateClient.Lock(t.Context(), backendtest.NewLock()))
	require.Equal(t, theirs.ID, holder.ID)
	require.Equal(t, s.Name()+"/"+aws.StateKey, holder.Path)
	require.Nil(t, s.Get(aws.StateKey+".tflock"), "the lock file is given back")

	require.NoError(t, s.stateClient.ForceUnlock(t.Context(), theirs.ID))
	s.lock()
}

func TestUnlockSparesTheNextHolder(t *testing.T) {
	s, ours, theirs := newStored(t, bothLocks, nil), backendtest.NewLock(), backendtest.NewLock()
	other := s.StateClient("default")
	require.NoError(t, s.stateClient.Lock(t.Context(), ours))
	require.NoError(t, other.ForceUnlock(t.Context(), ours.ID))
	require.NoError(t, other.Lock(t.Context(), theirs))
	require.NoError(t, s.stateClient.Unlock(t.Context()))
	require.Contains(t, string(s.Get(aws.StateKey+".tflock")), theirs.ID)
	holder, err := open(t, aws.With(s.Bucket.Store, map[string]string{"use_lockfile": "false"})).StateClient("default").Holder(t.Context())
	require.NoError(t, err)
	require.Equal(t, theirs.ID, holder.ID)
}

func TestRefusalsThatPassAreRetried(t *testing.T) {
	for code, status := range map[string]int{
		"KMS.ThrottlingException": http.StatusBadRequest, "BadDigest": http.StatusBadRequest, "IncompleteBody": http.StatusBadRequest, "OperationAborted": http.StatusConflict,
	} {
		s := newStored(t, fileLock, nil)
		s.FailAt(1, &aws.Fault{Status: status, Code: code})
		require.NoError(t, s.stateClient.Lock(t.Context(), backendtest.NewLock()), code)
	}
}

func TestALockThatRacesWithAnotherRegionIsRetried(t *testing.T) {
	s := newStored(t, tableLock, nil)
	s.FailAt(1, &aws.Fault{Status: http.StatusConflict, Code: "ReplicatedWriteConflictException"})
	s.lock()
	require.Equal(t, []string{"PutItem", "PutItem"}, s.TakeOperations())
}

func TestEveryCodeForAStaleTokenIsAMissingPermission(t *testing.T) {
	s := newStored(t, noLock, nil)
	for _, code := range []string{"ExpiredToken", "InvalidToken", "TokenRefreshRequired"} {
		s.FailAt(1, &aws.Fault{Status: http.StatusBadRequest, Code: code})
		_, err := s.stateClient.Read(t.Context())
		requireReason(t, fault.PermissionDenied, err)
	}
}

func TestAStoreThatTakesOneWriteEachSecond(t *testing.T) {
	s := newStored(t, noLock, nil)
	written := time.Now()
	s.Intercept(func(call aws.Call) *aws.Fault {
		if call.Operation == "PutObject" && time.Since(written) < time.Second {
			return &aws.Fault{Status: http.StatusTooManyRequests, Code: "TooManyRequests"}
		}
		return nil
	})
	require.NoError(t, s.write())
	require.LessOrEqual(t, s.Count("PutObject"), 2)
}
