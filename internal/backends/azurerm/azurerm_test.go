package azurerm_test

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/lease"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/fakes/azure"
	"github.com/tofuseal/tofuseal/fixtures/harness/calls"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backends/azurerm"
	"github.com/tofuseal/tofuseal/internal/backends/backendtest"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/memo"
)

func TestMain(m *testing.M) { programs.Main(m) }

type set = map[string]string

func subject(newStore func(testing.TB) site.Store) backendtest.Subject {
	return backendtest.Subject{Kind: azurerm.Kind(), NewStore: newStore, Versioned: true}
}

// open returns the default workspace of store, with further arguments.
func open(t *testing.T, store site.Store, more set) (backendtest.Bench, backends.StateClient) {
	store.Args = store.Args.With(hclargs.Strings(more))
	b := subject(func(testing.TB) site.Store { return store }).Open(t)
	return b, b.StateClient(backends.DefaultWorkspace)
}

func state(serial uint64) []byte { return fixtures.State("lineage", serial, 0) }

func parse(t *testing.T, text string) *url.URL {
	u, err := url.Parse(text)
	require.NoError(t, err)
	return u
}

func requireReason(t *testing.T, want fault.Reason, err error) {
	t.Helper()
	require.Equal(t, want, fault.ReasonOf(err), "%v", err)
}

// direct reaches the blob as another program would.
func direct(t *testing.T, store site.Store) *blockblob.Client {
	u := parse(t, store.URL)
	credential, err := blob.NewSharedKeyCredential(u.Host, azure.AccessKey)
	require.NoError(t, err)
	client, err := blockblob.NewClientWithSharedKeyCredential("https://"+u.Host+".blob.azurite.test"+u.Path, credential, nil)
	require.NoError(t, err)
	return client
}

func TestFake(t *testing.T) {
	runOnServer(t, func(t testing.TB) site.Store {
		container := azure.NewContainer(t)
		container.PageSize = 1
		return container.Store
	})
}

// runOnServer holds the checks that both the fake and Azurite pass.
func runOnServer(t *testing.T, newStore func(testing.TB) site.Store) {
	backendtest.Run(t, subject(newStore))
	for name, check := range map[string]func(*testing.T, site.Store){
		"folders":                            folders,
		"a lease with no record":             bareLease,
		"a lost lease stops the write":       lostLease,
		"a read before the lock is current":  readBeforeLock,
		"metadata survives":                  metadataSurvives,
		"a missing container is not absence": missingContainer,
		"awkward names":                      awkwardNames,
		"no ID deletes the live state":       liveStateStays,
		"logins":                             logins,
	} {
		t.Run(name, func(t *testing.T) { check(t, newStore(t)) })
	}
}

func folders(t *testing.T, store site.Store) {
	store.Env.Apply(t)
	u := parse(t, store.URL)
	u.Path = path.Dir(u.Path)
	bucket, err := azurerm.Kind().OpenBucket(u, &memo.Cache{})
	require.NoError(t, err)
	backendtest.RunBucket(t, bucket)
	requireReason(t, fault.Conflict, bucket.Create(t.Context(), "ab/3", []byte("ab/3")))

	u.Path += "/a/"
	locations, err := azurerm.Kind().Under(t.Context(), u, &memo.Cache{})
	require.NoError(t, err)
	require.Equal(t, []string{"azurerm://" + u.Host + u.Path + "1%20%C3%A9?snapshot=true"}, locations)
}

func bareLease(t *testing.T, store site.Store) {
	ctx := t.Context()
	b, stateClient := open(t, store, nil)
	b.Put(stateClient, state(1))
	leases, err := lease.NewBlobClient(direct(t, store), nil)
	require.NoError(t, err)
	killedAfterAcquiring := func() string {
		_, err = leases.AcquireLease(ctx, -1, nil)
		require.NoError(t, err)
		holder, held := backends.HolderIn(stateClient.Lock(ctx, backendtest.NewLock()))
		require.True(t, held)
		require.NotEmpty(t, holder.ID)
		return holder.ID
	}
	id := killedAfterAcquiring()
	require.NoError(t, stateClient.ForceUnlock(ctx, id))

	rival := b.StateClient(backends.DefaultWorkspace)
	require.NoError(t, rival.Lock(ctx, backendtest.NewLock()))
	requireReason(t, fault.Locked, stateClient.ForceUnlock(ctx, id))

	// Breaking a lease in the portal leaves its record, which the next lease then seems to have.
	_, err = leases.BreakLease(ctx, &lease.BlobBreakOptions{BreakPeriod: new(int32(0))})
	require.NoError(t, err)
	require.NoError(t, stateClient.ForceUnlock(ctx, killedAfterAcquiring()))
	b.Put(stateClient, state(2))
}

func lostLease(t *testing.T, store site.Store) {
	ctx, lock := t.Context(), backendtest.NewLock()
	b, stateClient := open(t, store, nil)
	require.NoError(t, stateClient.Lock(ctx, lock))
	over, rival := b.Read(stateClient), b.StateClient(backends.DefaultWorkspace)
	require.NoError(t, rival.ForceUnlock(ctx, lock.ID))
	theirs := backendtest.NewLock()
	require.NoError(t, rival.Lock(ctx, theirs))
	requireReason(t, fault.Conflict, stateClient.Write(ctx, state(1), over))
	require.NoError(t, stateClient.Unlock(ctx))
	holder, err := stateClient.Holder(ctx)
	require.NoError(t, err)
	require.Equal(t, theirs.ID, holder.ID)
}

func readBeforeLock(t *testing.T, store site.Store) {
	b, stateClient := open(t, store, nil)
	for serial := range uint64(2) {
		over := b.Read(stateClient)
		require.NoError(t, stateClient.Lock(t.Context(), backendtest.NewLock()))
		require.NoError(t, stateClient.Write(t.Context(), state(serial), over))
		requireReason(t, fault.Conflict, stateClient.Write(t.Context(), state(9), over))
		require.NoError(t, stateClient.Unlock(t.Context()))
	}
}

func metadataSurvives(t *testing.T, store site.Store) {
	ctx, written := t.Context(), time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC)
	b, stateClient := open(t, store, nil)
	b.Put(stateClient, state(1))
	_, err := direct(t, store).SetMetadata(ctx, map[string]*string{"Owner": new("platform"), "tofusealwritten": new(written.Format(time.RFC3339))}, nil)
	require.NoError(t, err)
	require.NoError(t, stateClient.Lock(ctx, backendtest.NewLock()))
	require.NoError(t, stateClient.Unlock(ctx))
	over := b.Read(stateClient)
	require.Equal(t, written, over.Modified, "a lock does not make a state younger")
	require.NoError(t, b.StateClient(backends.DefaultWorkspace).Write(ctx, state(2), over))
	b.Put(stateClient, state(3))
	require.True(t, b.Read(stateClient).Modified.After(written))
	properties, err := direct(t, store).GetProperties(ctx, nil)
	require.NoError(t, err)
	require.Equal(t, "platform", *properties.Metadata["Owner"])
	require.NotContains(t, properties.Metadata, "Terraformlockid")
}

func missingContainer(t *testing.T, store site.Store) {
	b, stateClient := open(t, store, set{"container_name": "typo"})
	_, err := stateClient.Read(t.Context())
	requireReason(t, fault.NotFound, err)
	require.ErrorContains(t, err, `"typo"`)
	_, err = b.Backend.Workspaces(t.Context())
	requireReason(t, fault.NotFound, err)
	requireReason(t, fault.NotFound, stateClient.Lock(t.Context(), backendtest.NewLock()))
	require.NoError(t, stateClient.Unlock(t.Context()))
}

func awkwardNames(t *testing.T, store site.Store) {
	const key = "é/a b+c%41?d#e&f.tfstate"
	b, stateClient := open(t, store, set{"key": key})
	b.Put(stateClient, state(1))
	b.Put(stateClient, state(2))
	versions, err := stateClient.(backends.Versioned).Versions(t.Context())
	require.NoError(t, err)
	require.Len(t, versions, 1)
	data, err := stateClient.(backends.Versioned).ReadVersion(t.Context(), versions[0])
	require.NoError(t, err)
	require.Equal(t, state(1), data)
	address, err := azurerm.Kind().ParseURL(parse(t, stateClient.Location()))
	require.NoError(t, err)
	require.Equal(t, key, address.Args["key"].AsString())
}

func liveStateStays(t *testing.T, store site.Store) {
	b, stateClient := open(t, store, nil)
	b.Put(stateClient, state(1))
	for _, id := range []string{"", "snapshot:", "version:", "version:2020-01-01T00:00:00.0000000Z"} {
		_ = stateClient.(backends.Versioned).DeleteVersion(t.Context(), backends.Version{ID: id})
		require.Equal(t, state(1), b.Read(stateClient).Data)
	}
}

func logins(t *testing.T, store site.Store) {
	cloud, noKey := azure.Get(t), site.Env{"ARM_ACCESS_KEY": ""}
	for name, c := range map[string]struct {
		env   site.Env
		more  set
		calls []string
	}{
		"Entra ID with OIDC":  {cloud.GitHubLogin(), set{"use_azuread_auth": "true", "use_oidc": "true"}, []string{"id-token", "token"}},
		"key lookup":          {azure.SecretLogin(), set{"resource_group_name": azure.ResourceGroup, "subscription_id": azure.Subscription}, []string{"token", "listKeys"}},
		"key lookup with CLI": {cloud.CLILogin(t), set{"resource_group_name": azure.ResourceGroup}, []string{"listKeys"}},
	} {
		t.Run(name, func(t *testing.T) {
			store, before := store, len(cloud.Calls())
			store.Env = store.Env.With(noKey, c.env)
			b, stateClient := open(t, store, c.more)
			b.Put(stateClient, state(1))
			b.Put(b.StateClient("dev"), state(1))
			require.Equal(t, c.calls, cloud.Calls()[before:])
		})
	}
}

func TestRequestsPerWrite(t *testing.T) {
	container := azure.NewContainer(t)
	b, stateClient := open(t, container.Store, set{"snapshot": "false"})
	b.Put(stateClient, state(1))
	before := len(container.Calls())
	b.Put(b.StateClient(backends.DefaultWorkspace), state(2))
	require.Equal(t, []string{"head", "acquire", "metadata", "get", "put", "get", "release", "metadata"}, container.Calls()[before:])
}

func TestEveryReplyMayBeLost(t *testing.T) {
	const callsOfTwoWrites = 18
	for n := 1; n <= callsOfTwoWrites; n++ {
		container := azure.NewContainer(t)
		container.Plan(n, calls.Garbled)
		b, stateClient := open(t, container.Store, nil)
		b.Put(stateClient, state(1))
		b.Put(stateClient, state(2))
		require.Equal(t, container.Calls()[n-1], container.Calls()[n], "the call is retried")
		holder, err := stateClient.Holder(t.Context())
		require.NoError(t, err)
		require.Nil(t, holder)
	}
}

func TestAFailedLockIsReleased(t *testing.T) {
	container := azure.NewContainer(t)
	b, stateClient := open(t, container.Store, nil)
	b.Put(stateClient, state(1))
	for _, operation := range []string{"acquire", "metadata"} {
		container.Deny(operation)
		err := stateClient.Lock(t.Context(), backendtest.NewLock())
		requireReason(t, fault.PermissionDenied, err)
		require.Contains(t, fault.HintOf(err), "Storage Blob Data Contributor")
		require.NoError(t, stateClient.Unlock(t.Context()))
		container.Deny()
		b.Put(b.StateClient(backends.DefaultWorkspace), state(2))
	}
}

func TestAListingCutShortIsAnError(t *testing.T) {
	container := azure.NewContainer(t)
	container.PageSize = 1
	b, _ := open(t, container.Store, nil)
	b.Put(b.StateClient("a"), state(1))
	b.Put(b.StateClient("b"), state(1))
	container.Plan(2, calls.Denied)
	_, err := b.Backend.Workspaces(t.Context())
	requireReason(t, fault.PermissionDenied, err)
}

func TestVersionsAndSoftDelete(t *testing.T) {
	ctx, container := t.Context(), azure.NewContainer(t)
	container.Versioning, container.SoftDelete = true, true
	b, stateClient := open(t, container.Store, set{"snapshot": "false"})
	for serial := range uint64(3) {
		require.NoError(t, stateClient.Write(ctx, state(serial), b.Read(stateClient)))
	}
	b.Put(b.StateClient("dev"), state(9))
	versioned := stateClient.(backends.Versioned)
	versions, err := versioned.Versions(ctx)
	require.NoError(t, err)
	require.Len(t, versions, 2)
	data, err := versioned.ReadVersion(ctx, versions[0])
	require.NoError(t, err)
	require.Equal(t, state(1), data)

	requireReason(t, fault.Retained, versioned.DeleteVersion(ctx, versions[0]))
	versions, err = versioned.Versions(ctx)
	require.NoError(t, err)
	require.Equal(t, []string{"soft delete", ""}, []string{versions[0].Retention, versions[1].Retention})
	require.WithinDuration(t, time.Now().AddDate(0, 0, 7), versions[0].RetainedUntil, 2*time.Hour)
	_, err = versioned.ReadVersion(ctx, versions[0])
	requireReason(t, fault.Retained, err)

	live, err := direct(t, container.Store).GetProperties(ctx, nil)
	require.NoError(t, err)
	requireReason(t, fault.Conflict, versioned.DeleteVersion(ctx, backends.Version{ID: "version:" + *live.VersionID}))
}

func TestScratchLeavesNoVersion(t *testing.T) {
	container := azure.NewContainer(t)
	container.Versioning = true
	b, _ := open(t, container.Store, nil)
	scratch, err := b.Backend.(backends.Scratcher).Scratch("check")
	require.NoError(t, err)
	b.Put(scratch, state(1))
	b.Put(scratch, state(2))
	require.NoError(t, scratch.Remove(t.Context()))
	versions, err := scratch.(backends.Versioned).Versions(t.Context())
	require.NoError(t, err)
	require.Empty(t, versions)
}

func TestCustomerKeyGoesOnEveryCall(t *testing.T) {
	store := azure.FakeStore(t)
	b, stateClient := open(t, store, set{"customer_provided_key": base64.StdEncoding.EncodeToString(make([]byte, 32))})
	b.Put(stateClient, state(1))
	b.Put(stateClient, state(2))
	_, without := open(t, store, nil)
	_, err := without.Read(t.Context())
	require.Contains(t, fault.HintOf(err), "customer_provided_key")
}

func TestCopiesFromBeforeTheCustomerKeyCanBeReadAndDeleted(t *testing.T) {
	ctx, container, key := t.Context(), azure.NewContainer(t), base64.StdEncoding.EncodeToString(make([]byte, 32))
	container.Versioning = true
	b, plain := open(t, container.Store, nil)
	require.NoError(t, plain.Write(ctx, state(1), backends.Object{}))
	require.NoError(t, plain.Write(ctx, state(1), b.Read(plain)))

	_, keyed := open(t, container.Store, set{"customer_provided_key": key})
	_, err := keyed.Read(ctx)
	requireReason(t, fault.Config, err) // tofu cannot read the live state either.
	versioned := keyed.(backends.Versioned)
	versions, err := versioned.Versions(ctx)
	require.NoError(t, err)
	require.Len(t, versions, 2, "a snapshot and a version")
	for _, version := range versions {
		data, err := versioned.ReadVersion(ctx, version)
		require.NoError(t, err)
		require.Equal(t, state(1), data)
		require.NoError(t, versioned.DeleteVersion(ctx, version))
	}

	backups := func() backends.Bucket {
		bucket, err := azurerm.Kind().OpenBucket(parse(t, container.URL), &memo.Cache{})
		require.NoError(t, err)
		return bucket
	}
	require.NoError(t, backups().Create(ctx, "backup", state(2)))
	t.Setenv("ARM_CUSTOMER_PROVIDED_KEY", key)
	data, err := backups().Get(ctx, "backup")
	require.NoError(t, err)
	require.Equal(t, state(2), data)
}

func TestTheSASTokenStaysSecret(t *testing.T) {
	store := azure.FakeStore(t)
	store.Env = store.Env.With(site.Env{"ARM_ACCESS_KEY": "", "ARM_SAS_TOKEN": "?" + azure.SASToken + "\n"})
	b, stateClient := open(t, store, nil)
	b.Put(stateClient, state(1))
	require.NoError(t, stateClient.Lock(t.Context(), backendtest.NewLock()))
	holder, err := stateClient.Holder(t.Context())
	require.NoError(t, err)
	require.True(t, strings.HasSuffix(holder.Path, "prod.tfstate"), holder.Path)

	// No test serves this account, so the gateway refuses the connection.
	_, unreachable := open(t, store, set{"storage_account_name": "unserved"})
	_, err = unreachable.Read(policy.WithRetryOptions(t.Context(), policy.RetryOptions{MaxRetries: -1}))
	requireReason(t, fault.Unavailable, err)
	require.NotContains(t, err.Error(), fixtures.Canary)
}

func TestEndpointLookup(t *testing.T) {
	store := azure.FakeStore(t)
	store.Env = store.Env.With(azure.SecretLogin(), site.Env{"ARM_ACCESS_KEY": "", "ARM_SUBSCRIPTION_ID": azure.Subscription})
	b, stateClient := open(t, store, set{
		"storage_account_name": "zoned", "lookup_blob_endpoint": "true", "use_azuread_auth": "true", "resource_group_name": azure.ResourceGroup,
	})
	b.Put(stateClient, state(1))
}

func TestASettledAPIVersionIsAskedFor(t *testing.T) {
	_, stateClient := open(t, azure.FakeStore(t), nil)
	var response *http.Response
	_, err := stateClient.Read(policy.WithCaptureResponse(t.Context(), &response))
	require.NoError(t, err)
	sent := &strings.Builder{}
	require.NoError(t, response.Request.Header.Write(sent))
	require.Equal(t, []string{"x-ms-version: 2023-11-03"}, regexp.MustCompile(`(?i)x-ms-version: \S+`).FindAllString(sent.String(), -1))
}

func TestKeyLookupSaysWhatIsMissing(t *testing.T) {
	store := azure.FakeStore(t)
	store.Env = store.Env.With(azure.SecretLogin(), site.Env{"ARM_ACCESS_KEY": ""})
	for text, more := range map[string]set{
		"resource_group_name": nil, "subscription_id": {"resource_group_name": azure.ResourceGroup},
	} {
		_, stateClient := open(t, store, more)
		_, err := stateClient.Read(t.Context())
		require.ErrorContains(t, err, text)
		require.Contains(t, fault.HintOf(err), "use_azuread_auth")
	}
}

func TestBadArguments(t *testing.T) {
	for name, value := range (set{
		"storage_account_name": "a.example.test/", "container_name": "a/b", "key": "", "timeout_seconds": "-1",
		"customer_provided_key": fixtures.Canary, "sas_token": fixtures.Canary + "\nx",
	}) {
		values := azure.FakeStore(t).Args.With(hclargs.Strings(set{name: value}))
		_, err := azurerm.Kind().Open(backends.Settings{Args: values, Cache: &memo.Cache{}})
		require.ErrorContains(t, err, name)
		require.NotContains(t, err.Error(), fixtures.Canary)
	}
}

func TestURLs(t *testing.T) {
	site.Env{"ARM_ACCESS_KEY": "", "ARM_SAS_TOKEN": "", "ARM_ENVIRONMENT": "", "ARM_METADATA_HOST": ""}.Apply(t)
	kind := azurerm.Kind()
	for _, c := range []struct {
		url, key, workspace, server string
		entraID                     bool
	}{
		{"azurerm://acct/box/a/b.tfstate", "a/b.tfstate", "default", "", true},
		{"azurerm://acct/box/benv:dev?resource_group_name=g", "b", "dev", "", false},
		{"azurerm://acct/box/benv:default", "benv:default", "default", "", true},
		{"azurerm://acct/box/myenv:/b", "myenv:/b", "default", "", true},
		{"https://acct.blob.core.windows.net/box/b.tfstateenv%3Adev", "b.tfstate", "dev", "", true},
		{"https://acct.blob.core.chinacloudapi.cn/box/b?" + azure.SASToken, "b", "default", "china", false},
	} {
		u := parse(t, c.url)
		require.Equal(t, u.Scheme == "https", kind.Claims(u))
		address, err := kind.ParseURL(u)
		require.NoError(t, err)
		require.Equal(t, []string{c.key, c.workspace}, []string{address.Args["key"].AsString(), address.Workspace})
		require.Equal(t, c.entraID, !address.Defaults["use_azuread_auth"].IsNull(), c.url)
		backend, err := kind.Open(backends.Settings{Args: address.Args, Cache: &memo.Cache{}})
		require.NoError(t, err)
		require.Equal(t, c.server, backend.Traits().Server)
		stateClient, err := backend.StateClient(address.Workspace)
		require.NoError(t, err)
		require.Equal(t, "azurerm://acct"+u.Path, stateClient.Location())
	}
	require.False(t, kind.Claims(parse(t, "https://acct.blob.example.test/box/b")))
	for _, bad := range []string{"azurerm://acct", "azurerm://acct/box/", "azurerm:///box/b", "azurerm://me:secret@acct/box/b"} {
		_, err := kind.ParseURL(parse(t, bad))
		requireReason(t, fault.Usage, err)
	}
	t.Setenv("ARM_SAS_TOKEN", azure.SASToken)
	address, err := kind.ParseURL(parse(t, "azurerm://acct/box/b"))
	require.NoError(t, err)
	require.Empty(t, address.Defaults)
}

func TestAnArchivedVersion(t *testing.T) {
	container := azure.NewContainer(t)
	container.Versioning = true
	b, stateClient := open(t, container.Store, set{"snapshot": "false"})
	b.Put(stateClient, state(1))
	container.Archive(container.Args.Text("key"))
	versioned := stateClient.(backends.Versioned)
	versions, err := versioned.Versions(t.Context())
	require.NoError(t, err)
	require.Contains(t, versions[0].Retention, "archived; copy it")
	_, err = versioned.ReadVersion(t.Context(), versions[0])
	requireReason(t, fault.Retained, err)
	require.Contains(t, fault.HintOf(err), "copy it to a new blob")

	container.Deny("delete")
	err = versioned.DeleteVersion(t.Context(), versions[0])
	requireReason(t, fault.PermissionDenied, err)
	require.Contains(t, fault.HintOf(err), "Storage Blob Data Owner")
}

func TestReplicationIsReported(t *testing.T) {
	container := azure.NewContainer(t)
	b, stateClient := open(t, container.Store, nil)
	b.Put(stateClient, state(1))
	require.Empty(t, b.Read(stateClient).Replicated)
	container.Replication = set{"x-ms-or-ab-12_cd": "complete", "x-ms-or-ab-12_ef": "failed"}
	require.Contains(t, b.Read(stateClient).Replicated, "to another account (object replication policy ab-12)")
	container.Replication = set{"x-ms-or-policy-id": "ab-12"}
	require.Contains(t, b.Read(stateClient).Replicated, "from another account (object replication policy ab-12)")
}

func TestANamedWorkspaceNeedsNoListing(t *testing.T) {
	container := azure.NewContainer(t)
	b, _ := open(t, container.Store, nil)
	b.Put(b.StateClient("dev"), state(1))
	container.Deny("list")
	backendtest.RunUnlisted(b, "dev")
}

func TestARefusedArgumentIsBlamedBeforeTheVariable(t *testing.T) {
	_, stateClient := open(t, azure.FakeStore(t), set{"access_key": "", "sas_token": "sig=expired"})
	_, err := stateClient.Read(t.Context())
	require.Regexp(t, `"sas_token".*\.terraform/`, fault.HintOf(err))
	require.NotContains(t, fault.HintOf(err), "ARM_")
}
