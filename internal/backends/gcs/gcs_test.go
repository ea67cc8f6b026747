package gcs_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/fakes/gcp"
	"github.com/tofuseal/tofuseal/fixtures/harness/calls"
	"github.com/tofuseal/tofuseal/fixtures/harness/gateway"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backends/backendtest"
	"github.com/tofuseal/tofuseal/internal/backends/gcs"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/memo"
)

func TestMain(m *testing.M) { programs.Main(m) }

type pairs = map[string]string

var customerKey = base64.StdEncoding.EncodeToString([]byte("thirty-two bytes of customer key"))

func subject(newStore func(testing.TB) site.Store, more pairs) backendtest.Subject {
	return backendtest.Subject{Kind: gcs.Kind(), Versioned: true, NewStore: func(t testing.TB) site.Store {
		store := newStore(t)
		store.Args = store.Args.With(hclargs.Strings(more))
		return store
	}}
}

func open(t *testing.T, store site.Store, more pairs) (backendtest.Bench, backends.StateClient) {
	b := subject(func(testing.TB) site.Store { return store }, more).Open(t)
	return b, b.StateClient(backends.DefaultWorkspace)
}

func parse(t *testing.T, text string) *url.URL {
	u, err := url.Parse(text)
	require.NoError(t, err)
	return u
}

func openBucket(t *testing.T, store site.Store) backends.Bucket {
	store.Env.Apply(t)
	bucket, err := gcs.Kind().OpenBucket(parse(t, store.URL), &memo.Cache{})
	require.NoError(t, err)
	return bucket
}

func state(serial uint64) []byte { return fixtures.State("lineage", serial, 0) }

func requireReason(t *testing.T, want fault.Reason, err error) {
	t.Helper()
	require.Equal(t, want, fault.ReasonOf(err), "%v", err)
	require.NotRegexp(t, "\n|"+fixtures.Canary, err.Error())
}

func TestConformance(t *testing.T) {
	onePerPage := func(t testing.TB) site.Store {
		bucket := gcp.NewFakeBucket(t)
		bucket.Edit(func() { bucket.PageSize = 1 })
		return bucket.Store
	}
	backendtest.Run(t, subject(onePerPage, nil))
	backendtest.RunBucket(t, openBucket(t, onePerPage(t)))
}

func TestARewriteIsFiveRequests(t *testing.T) {
	bucket := gcp.NewFakeBucket(t)
	b, stateClient := open(t, bucket.Store, nil)
	b.Put(stateClient, state(1))
	require.Equal(t, []string{gcp.Insert, gcp.Get, gcp.Insert, gcp.Get, gcp.Delete}, bucket.Calls())
	require.WithinDuration(t, time.Now(), b.Read(stateClient).Modified, time.Hour)
}

func TestAPassingFaultOrLostReplyAtAnyRequestIsSurvived(t *testing.T) {
	for _, verdict := range []calls.Verdict{calls.Throttled, calls.Garbled} {
		for n := 1; n <= 5; n++ {
			bucket := gcp.NewFakeBucket(t)
			b, stateClient := open(t, bucket.Store, nil)
			b.Put(stateClient, state(1))
			bucket.Plan(n, verdict)
			b.Put(stateClient, state(2))
			holder, err := stateClient.Holder(t.Context())
			require.NoError(t, err)
			require.Nil(t, holder)
			versions, err := stateClient.(backends.Versioned).Versions(t.Context())
			require.NoError(t, err)
			require.Len(t, versions, 1, "the state is written once")
		}
	}
}

func TestARetriedWriteStillSeesARival(t *testing.T) {
	bucket := gcp.NewFakeBucket(t)
	b, stateClient := open(t, bucket.Store, nil)
	b.Put(stateClient, state(1))
	bucket.Plan(1, calls.Throttled)
	requireReason(t, fault.Conflict, stateClient.Write(t.Context(), state(2), backends.Object{}))
}

func TestALockThatArrivedAsTheRunWasCancelledIsReleased(t *testing.T) {
	bucket := gcp.NewFakeBucket(t)
	_, stateClient := open(t, bucket.Store, nil)
	for n := range 10 {
		bucket.Plan(n+1, calls.Garbled)
	}
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- stateClient.Lock(ctx, backendtest.NewLock()) }()
	require.Eventually(t, func() (stored bool) {
		bucket.Edit(func() { stored = len(bucket.Objects) > 0 })
		return stored
	}, time.Minute, time.Millisecond)
	cancel()
	requireReason(t, fault.Interrupted, <-ended)
	for n := range 10 {
		bucket.Plan(n+1, calls.Serve)
	}
	require.NoError(t, stateClient.Unlock(t.Context()))
	holder, err := stateClient.Holder(t.Context())
	require.NoError(t, err)
	require.Nil(t, holder)
}

func TestUnlockLeavesTheLockThatReplacedOurs(t *testing.T) {
	b, stateClient := open(t, gcp.FakeStore(t), nil)
	ctx, rival := t.Context(), b.StateClient(backends.DefaultWorkspace)
	require.NoError(t, stateClient.Lock(ctx, backendtest.NewLock()))
	ours, err := rival.Holder(ctx)
	require.NoError(t, err)
	require.Regexp(t, `^gs://\w+/states/app/default\.tflock$`, ours.Path)
	require.NoError(t, rival.ForceUnlock(ctx, ours.ID))
	require.NoError(t, rival.Lock(ctx, backendtest.NewLock()))
	require.NoError(t, stateClient.Unlock(ctx))
	requireReason(t, fault.Locked, stateClient.Lock(ctx, backendtest.NewLock()))
}

func TestFailuresAreNotTakenForAnAbsentState(t *testing.T) {
	bucket := gcp.NewFakeBucket(t)
	for want, changed := range map[fault.Reason]pairs{
		fault.NotFound: {"bucket": "absent"}, fault.PermissionDenied: {"access_token": fixtures.Canary + "expired"},
	} {
		b, stateClient := open(t, bucket.Store, changed)
		_, err := stateClient.Read(t.Context())
		requireReason(t, want, err)
		_, err = b.Backend.Workspaces(t.Context())
		requireReason(t, want, err)
		requireReason(t, want, stateClient.Lock(t.Context(), backendtest.NewLock()))
		require.NoError(t, stateClient.Unlock(t.Context()))
	}
}

func TestRepliesThatTheFakeNeverGives(t *testing.T) {
	gateway.Get(t)
	serving := func(status int, body string) backends.StateClient {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, status) }))
		t.Cleanup(server.Close)
		_, stateClient := open(t, gcp.FakeStore(t), pairs{"storage_custom_endpoint": server.URL})
		return stateClient
	}
	_, err := serving(http.StatusOK, "<html>Please sign in</html>").Read(t.Context())
	require.ErrorContains(t, err, "not a Cloud Storage object")
	_, err = serving(http.StatusBadRequest, "The target object is encrypted by a customer-supplied encryption key.").Read(t.Context())
	require.Contains(t, fault.HintOf(err), "encryption_key")
	for code, message := range (pairs{
		"orgPolicyConstraintFailed": "Request violates a constraint",
		"conditionNotMet":           "Request violates constraint 'constraints/gcp.restrictNonCmekServices'",
	}) {
		policy := fmt.Sprintf(`{"error":{"code":412,"message":%q,"errors":[{"reason":%q}]}}`, message, code)
		requireReason(t, fault.PermissionDenied, serving(http.StatusPreconditionFailed, policy).Lock(t.Context(), backendtest.NewLock()))
	}
}

func TestAGzippedObjectIsReadAsTofuReadsIt(t *testing.T) {
	bucket := gcp.NewFakeBucket(t)
	b, stateClient := open(t, bucket.Store, nil)
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	_, _ = writer.Write(state(1))
	require.NoError(t, writer.Close())
	require.NoError(t, stateClient.Write(t.Context(), zipped.Bytes(), backends.Object{}))
	bucket.Edit(func() { bucket.Objects[0].ContentEncoding = "gzip" })
	require.Equal(t, state(1), b.Read(stateClient).Data)
}

func TestServerSideKeysCoverTheStateAndNotTheLock(t *testing.T) {
	const kmsKey = "projects/p/locations/l/keyRings/r/cryptoKeys/k"
	file := filepath.Join(t.TempDir(), "key")
	require.NoError(t, os.WriteFile(file, []byte("\ufeff"+customerKey+"\r\n"), 0o600))
	for _, c := range []struct{ argument, value, want string }{
		{"encryption_key", customerKey, customerKey}, {"encryption_key", file, customerKey}, {"kms_encryption_key", kmsKey, kmsKey},
	} {
		bucket := gcp.NewFakeBucket(t)
		b, stateClient := open(t, bucket.Store, pairs{c.argument: c.value})
		b.Put(stateClient, state(1))
		keys := pairs{}
		bucket.Edit(func() {
			for _, object := range bucket.Objects {
				keys[filepath.Ext(object.Name)] = object.CustomerKey + object.KmsKeyName
			}
		})
		require.Equal(t, pairs{".tfstate": c.want, ".tflock": ""}, keys)
	}
}

func TestHistoryFromBeforeTheCustomerKeyIsReadable(t *testing.T) {
	store := gcp.FakeStore(t)
	b, plain := open(t, store, nil)
	b.Put(plain, state(1))
	_, keyed := open(t, store, pairs{"encryption_key": customerKey})
	require.NoError(t, keyed.Write(t.Context(), state(2), b.Read(plain)))
	_, err := plain.Read(t.Context())
	requireReason(t, fault.PermissionDenied, err)

	versions, err := keyed.(backends.Versioned).Versions(t.Context())
	require.NoError(t, err)
	old, err := keyed.(backends.Versioned).ReadVersion(t.Context(), versions[0])
	require.NoError(t, err)
	require.Equal(t, state(1), old)
}

func TestWhatCannotBeDeletedSaysWhyAndUntilWhen(t *testing.T) {
	ctx, bucket := t.Context(), gcp.NewFakeBucket(t)
	b, stateClient := open(t, bucket.Store, nil)
	versioned := stateClient.(backends.Versioned)
	for serial := range uint64(4) {
		require.NoError(t, stateClient.Write(ctx, state(serial), b.Read(stateClient)))
	}
	b.Put(b.StateClient("default.tfstate-like"), state(1))
	b.Put(b.StateClient("default.tfstate-like"), state(2))
	bucket.Edit(func() {
		bucket.SoftDelete = true
		bucket.Objects[0].TemporaryHold = true
		bucket.Objects[1].RetentionExpirationTime = "2999-01-01T00:00:00Z"
		bucket.Objects[2].RetentionExpirationTime = "2001-01-01T00:00:00Z"
	})
	var versions []backends.Version
	for _, newest := range []string{"", "soft delete"} {
		var err error
		versions, err = versioned.Versions(ctx)
		require.NoError(t, err)
		var retentions []string
		for _, version := range versions {
			retentions = append(retentions, version.Retention)
			requireReason(t, fault.Retained, versioned.DeleteVersion(ctx, version))
		}
		require.Equal(t, []string{newest, "retention policy", "object hold"}, retentions)
	}
	require.True(t, versions[0].RetainedUntil.After(time.Now()))
	require.Equal(t, 2999, versions[1].RetainedUntil.Year())
	_, err := versioned.ReadVersion(ctx, versions[0])
	requireReason(t, fault.Retained, err)

	for _, id := range []string{b.Read(stateClient).Revision, "0", ""} {
		require.Error(t, versioned.DeleteVersion(ctx, backends.Version{ID: id}))
		require.Equal(t, state(3), b.Read(stateClient).Data)
	}
}

func TestAHoldIsNotTakenForAMissingPermission(t *testing.T) {
	bucket := gcp.NewFakeBucket(t)
	b, stateClient := open(t, bucket.Store, nil)
	require.NoError(t, stateClient.Write(t.Context(), state(1), backends.Object{}))
	bucket.Edit(func() { bucket.Objects[0].TemporaryHold = true })
	requireReason(t, fault.Retained, stateClient.Write(t.Context(), state(2), b.Read(stateClient)))
}

func TestScratchLeavesNoGeneration(t *testing.T) {
	bucket := gcp.NewFakeBucket(t)
	b, _ := open(t, bucket.Store, nil)
	scratch, err := b.Backend.(backends.Scratcher).Scratch("check")
	require.NoError(t, err)
	b.Put(scratch, state(1))
	b.Put(scratch, state(2))
	listed, err := b.Backend.Workspaces(t.Context())
	require.NoError(t, err)
	require.Equal(t, []string{"default"}, listed)
	require.NoError(t, scratch.Remove(t.Context()))
	bucket.Edit(func() { require.Empty(t, bucket.Objects) })
}

func TestListings(t *testing.T) { requireListings(t, gcp.FakeStore(t)) }

func requireListings(t *testing.T, store site.Store) {
	bucket := openBucket(t, store)
	for _, name := range []string{"dev.tfstate", "dev.tflock", "dev.tfstate.backup", "a b/é#1%.tfstate"} {
		require.NoError(t, bucket.Create(t.Context(), name, []byte(name)))
	}
	sibling, stateClient := open(t, store, pairs{"prefix": gcp.Prefix + "-two"})
	sibling.Put(stateClient, state(1))
	b, _ := open(t, store, nil)
	workspaces, err := b.Backend.Workspaces(t.Context())
	require.NoError(t, err)
	require.Equal(t, []string{"default", "dev"}, workspaces)

	locations, err := gcs.Kind().Under(t.Context(), parse(t, strings.Replace(store.URL, "?", "/?", 1)), &memo.Cache{})
	require.NoError(t, err)
	var found []string
	for _, location := range locations {
		address, err := gcs.Kind().ParseURL(parse(t, location))
		require.NoError(t, err)
		b, _ := open(t, site.Store{Args: address.Args, Env: store.Env}, nil)
		found = append(found, string(b.Read(b.StateClient(address.Workspace)).Data))
	}
	require.Equal(t, []string{"a b/é#1%.tfstate", "dev.tfstate"}, found)
}

func TestURLs(t *testing.T) {
	for text, want := range map[string]string{
		"gs://b":                  "gs://b/default.tfstate",
		"gs://b/prod.tfstate":     "gs://b/prod.tfstate",
		"gs://b/a/c/":             "gs://b/a/c/default.tfstate",
		"gs://b//a//c/x.tfstate":  "gs://b/a/c/x.tfstate",
		"gs://my_b.example/a%20c": "gs://my_b.example/a%20c/default.tfstate",
	} {
		address, err := gcs.Kind().ParseURL(parse(t, text))
		require.NoError(t, err)
		b, _ := open(t, site.Store{Args: address.Args, Env: gcp.Env()}, nil)
		require.Equal(t, want, b.StateClient(address.Workspace).Location())
	}
	for _, text := range []string{"gs:///a", "gs://b/default.tfstate#17", "gs://b/a?prefix=c", "gs://user:" + fixtures.Canary + "@b/a"} {
		_, err := gcs.Kind().ParseURL(parse(t, text))
		requireReason(t, fault.Usage, err)
	}
}

func TestBadArgumentsAreNamed(t *testing.T) {
	store := gcp.FakeStore(t)
	store.Env.Apply(t)
	for _, bad := range []pairs{
		{"bucket": "gs://b"}, {"encryption_key": fixtures.Canary}, {"storage_custom_endpoint": "http://" + fixtures.Canary + ":port"},
		{"encryption_key": customerKey, "kms_encryption_key": "k"},
	} {
		_, err := gcs.Kind().Open(backends.Settings{Args: store.Args.With(hclargs.Strings(bad)), Cache: &memo.Cache{}})
		requireReason(t, fault.Config, err)
		for name := range bad {
			require.ErrorContains(t, err, name)
		}
	}
	require.ElementsMatch(t, []string{"access_token", "credentials", "encryption_key"}, gcs.Kind().Secrets)
}

func TestTheBackendsOwnCredentialsVariableComesFirst(t *testing.T) {
	store := gcp.FakeStore(t)
	store.Env = store.Env.With(site.Env{
		"GOOGLE_OAUTH_ACCESS_TOKEN": "", "GOOGLE_BACKEND_CREDENTIALS": gcp.Credentials(t, gcp.Grant), "GOOGLE_CREDENTIALS": "for-the-key.json",
	})
	b, stateClient := open(t, store, nil)
	b.Put(stateClient, state(1))

	_, elsewhere := open(t, store, pairs{"universe_domain": "example.test"})
	_, err := elsewhere.Read(t.Context())
	requireReason(t, fault.Config, err)
}

func TestWhichServerIsAsked(t *testing.T) {
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "/storage/v1/b/b/o/default.tfstate", r.URL.Path)
		w.Header().Set("X-Goog-Generation", "1")
		fmt.Fprint(w, r.Host, " ", r.Header.Get("Authorization") != "")
	})
	gateway.Get(t).Serve(t, echo, "storage.googleapis.com", "storage.example.test", "private.example.test")
	emulator := httptest.NewServer(echo)
	defer emulator.Close()
	address := emulator.Listener.Addr().String()
	for want, env := range map[string]site.Env{
		"storage.googleapis.com true": nil,
		"storage.example.test true":   {"GOOGLE_BACKEND_UNIVERSE_DOMAIN": "example.test"},
		"private.example.test true":   {"GOOGLE_STORAGE_CUSTOM_ENDPOINT": "private.example.test"},
		address + " false":            {"STORAGE_EMULATOR_HOST": address},
	} {
		b, stateClient := open(t, site.Store{Env: gcp.Env().With(env)}, pairs{"bucket": "b"})
		require.Equal(t, want, string(b.Read(stateClient).Data))
		require.Equal(t, env == nil, b.Backend.Traits().Server == "")
	}
}

func TestANewBucketKeepsWhatIsOverwritten(t *testing.T) {
	bucket := gcp.NewFakeBucket(t)
	bucket.Edit(func() { bucket.Unversioned, bucket.SoftDelete = true, true })
	b, stateClient := open(t, bucket.Store, nil)
	b.Put(stateClient, fixtures.State("lineage", 1, 0))
	b.Put(stateClient, fixtures.State("lineage", 2, 0))
	versioned := stateClient.(backends.Versioned)
	versions, err := versioned.Versions(t.Context())
	require.NoError(t, err)
	require.Len(t, versions, 1)
	require.Equal(t, "soft delete", versions[0].Retention)
	require.WithinDuration(t, time.Now().AddDate(0, 0, 7), versions[0].RetainedUntil, 2*time.Hour)
	_, err = versioned.ReadVersion(t.Context(), versions[0])
	backendtest.RequireReason(t, fault.Retained, err)
	require.Contains(t, fault.HintOf(err), "rotate the secrets")
}

func TestANamedWorkspaceNeedsNoListing(t *testing.T) {
	bucket := gcp.NewFakeBucket(t)
	b, _ := open(t, bucket.Store, nil)
	b.Put(b.StateClient("dev"), fixtures.State("lineage", 1, 0))
	bucket.Deny(gcp.List)
	b, missing := open(t, bucket.Store, nil)
	require.False(t, b.Read(missing).Exists)
	backendtest.RunUnlisted(b, "dev")
}

func TestARefusedArgumentIsBlamedBeforeTheVariable(t *testing.T) {
	_, stateClient := open(t, gcp.FakeStore(t), pairs{"access_token": "expired"})
	_, err := stateClient.Read(t.Context())
	require.Regexp(t, `"access_token".*\.terraform/`, fault.HintOf(err))
	require.NotContains(t, fault.HintOf(err), "GOOGLE_")
}
