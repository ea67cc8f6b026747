package httpstate_test

import (
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/fakes/gitlab"
	"github.com/tofuseal/tofuseal/fixtures/harness/calls"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backends/backendtest"
	"github.com/tofuseal/tofuseal/internal/backends/httpstate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/memo"
)

var onGitLab = backendtest.Subject{Kind: httpstate.Kind(), NewStore: gitlab.Store, SingleWorkspace: true, Versioned: true}

func TestConformanceOnGitLab(t *testing.T) { backendtest.Run(t, onGitLab) }

func openGitLab(t *testing.T) (*gitlab.Server, backendtest.Bench, backends.StateClient) {
	server, subject := gitlab.New(t), onGitLab
	subject.NewStore = func(testing.TB) site.Store { return server.Store("app") }
	b := subject.Open(t)
	return server, b, b.StateClient(backends.DefaultWorkspace)
}

func state(serial uint64) []byte { return fixtures.State("lineage", serial, 0) }

func TestEachCallIsOneRequest(t *testing.T) {
	server, b, stateClient := openGitLab(t)
	b.Put(stateClient, state(1))
	path := " /api/v4/projects/group/infra/terraform/state/app"
	require.Equal(t, []string{"POST" + path + "/lock", "GET" + path, "POST" + path, "GET" + path, "DELETE" + path + "/lock"}, server.TakeOperations())
}

func TestASerialMustRise(t *testing.T) {
	_, b, stateClient := openGitLab(t)
	b.Put(stateClient, state(5))
	stale := b.Read(stateClient)
	for _, serial := range []uint64{4, 5} {
		requireFault(t, fault.SerialRegressed, stateClient.Write(t.Context(), fixtures.State("other", serial, 0), stale))
	}
	b.Put(stateClient, state(6))
	requireFault(t, fault.Conflict, stateClient.Write(t.Context(), fixtures.State("other", 6, 0), stale))
	versions, err := stateClient.(backends.Versioned).Versions(t.Context())
	require.NoError(t, err)
	require.Equal(t, []backends.Version{{ID: "5", Kind: "version"}}, versions)
}

func TestTheLiveVersionIsNeverDeleted(t *testing.T) {
	_, b, stateClient := openGitLab(t)
	b.Put(stateClient, state(5))
	requireFault(t, fault.Conflict, stateClient.(backends.Versioned).DeleteVersion(t.Context(), backends.Version{ID: "5"}))
	requireFault(t, fault.NotFound, stateClient.(backends.Versioned).DeleteVersion(t.Context(), backends.Version{ID: ".."}))
	require.Equal(t, state(5), b.Read(stateClient).Data)
}

func TestVersionsOfANameWithADot(t *testing.T) {
	server, b, _ := openGitLab(t)
	stateClient := stateClientAt(t, server.Address("eu/prod.tfstate"))
	b.Put(stateClient, state(1))
	b.Put(stateClient, state(2))
	versioned := stateClient.(backends.Versioned)
	versions, err := versioned.Versions(t.Context())
	require.NoError(t, err)
	require.Equal(t, []backends.Version{{ID: "1", Kind: "version"}}, versions)
	data, err := versioned.ReadVersion(t.Context(), versions[0])
	require.NoError(t, err)
	require.Equal(t, state(1), data)

	unescaping := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL = parse(t, server.URL+strings.ReplaceAll(r.In.RequestURI, "%2E", "."))
	}})
	defer unescaping.Close()
	_, err = stateClientAt(t, strings.Replace(stateClient.Location(), server.URL, unescaping.URL, 1)).(backends.Versioned).Versions(t.Context())
	require.ErrorContains(t, err, "not even the live one")

	require.NoError(t, versioned.DeleteVersion(t.Context(), versions[0]))
	_, err = versioned.ReadVersion(t.Context(), versions[0])
	requireFault(t, fault.NotFound, err)
}

func TestALostReplyIsNoFailure(t *testing.T) {
	server, b, stateClient := openGitLab(t)
	server.Spoil(1, "POST", "/lock", calls.Garbled)
	server.Spoil(1, "POST", "/app", calls.Garbled)
	server.Spoil(1, "DELETE", "/lock", calls.Garbled)
	b.Put(stateClient, state(1))
	server.Spoil(3, "POST", "/app", calls.Garbled)
	b.Put(b.StateClient(backends.DefaultWorkspace), state(2))

	server.Spoil(3, "POST", "/app", calls.Dropped)
	requireFault(t, fault.Unavailable, stateClient.Write(t.Context(), state(3), b.Read(stateClient)))
}

func TestAHolderIsNotDescribedByTheEchoedRequest(t *testing.T) {
	_, b, stateClient := openGitLab(t)
	theirs := backendtest.NewLock()
	require.NoError(t, stateClient.Lock(t.Context(), theirs))
	holder, _ := backends.HolderIn(b.StateClient(backends.DefaultWorkspace).Lock(t.Context(), backendtest.NewLock()))
	require.Equal(t, backends.LockInfo{ID: theirs.ID, Who: gitlab.User, Created: holder.Created}, holder)
	asked, err := stateClient.Holder(t.Context())
	require.NoError(t, err)
	require.Equal(t, gitlab.User, asked.Who)
}

func TestAJobTokenDoesAllButGraphQL(t *testing.T) {
	server, b, _ := openGitLab(t)
	stateClient := stateClientAt(t, server.Address("app")+"?username="+gitlab.JobUser+"&password="+gitlab.JobToken)
	b.Put(stateClient, state(0))
	b.Put(stateClient, state(2))
	versions, err := stateClient.(backends.Versioned).Versions(t.Context())
	require.NoError(t, err)
	require.Len(t, versions, 1)
	_, err = stateClient.Holder(t.Context())
	requireFault(t, fault.Unsupported, err)
}

func TestRefusalsAreNotAMissingState(t *testing.T) {
	server, _, _ := openGitLab(t)
	_, err := stateClientAt(t, strings.Replace(server.Address("app"), "infra", "typo", 1)).Read(t.Context())
	requireFault(t, fault.NotFound, err)
	_, err = stateClientAt(t, server.Address("app")+"?password="+gitlab.JobToken).Read(t.Context())
	requireFault(t, fault.PermissionDenied, err)
	reader := stateClientAt(t, server.Address("app")+"?password="+gitlab.ReadToken)
	requireFault(t, fault.PermissionDenied, reader.Lock(t.Context(), backendtest.NewLock()))
	require.NoError(t, reader.Unlock(t.Context()))
}

func TestUnderListsEveryPageButNoRemovedState(t *testing.T) {
	server, b, _ := openGitLab(t)
	names := []string{"a b", "app", "c.d", "z"}
	for _, name := range names {
		b.Put(stateClientAt(t, server.Address(name)), state(1))
	}
	scratch, err := b.Backend.(backends.Scratcher).Scratch("removed")
	require.NoError(t, err)
	b.Put(scratch, state(1))
	require.NoError(t, scratch.Remove(t.Context()))
	for _, project := range []string{gitlab.ProjectID, url.PathEscape(gitlab.ProjectPath)} {
		prefix := server.URL + "/api/v4/projects/" + project + "/terraform/state/"
		listed, err := httpstate.Kind().Under(t.Context(), parse(t, prefix+"?retry_max=0"), &memo.Cache{})
		require.NoError(t, err)
		require.Len(t, listed, len(names))
		for i, name := range names {
			require.Equal(t, prefix+url.PathEscape(name)+"?retry_max=0", listed[i])
		}
	}
}

func TestAThrottledHistoryIsReadWholeAndOnce(t *testing.T) {
	const serials = 24
	server, b, stateClient := openGitLab(t)
	for serial := range uint64(serials + 1) {
		b.Put(stateClient, state(serial))
	}
	server.Take()
	server.Throttle(10)
	b = b.With(httpstate.Kind(), map[string]string{"retry_max": "0"})
	versions, err := b.StateClient(backends.DefaultWorkspace).(backends.Versioned).Versions(t.Context())
	require.NoError(t, err)
	require.Len(t, versions, serials)
	for i, version := range versions {
		data, err := b.StateClient(backends.DefaultWorkspace).(backends.Versioned).ReadVersion(t.Context(), version)
		require.NoError(t, err)
		require.Equal(t, state(uint64(serials-1-i)), data)
	}
	require.Equal(t, serials+1, server.Count())
}

func TestARefusedArgumentIsBlamedBeforeTheVariable(t *testing.T) {
	server, b, _ := openGitLab(t)
	_, err := b.With(httpstate.Kind(), map[string]string{"password": "expired"}).StateClient(backends.DefaultWorkspace).Read(t.Context())
	require.Regexp(t, `"password".*\.terraform/`, fault.HintOf(err))
	require.NotContains(t, fault.HintOf(err), "TF_HTTP_PASSWORD")

	t.Setenv("TF_HTTP_PASSWORD", "expired")
	_, err = stateClientAt(t, server.Address("app")).Read(t.Context())
	require.Contains(t, fault.HintOf(err), "TF_HTTP_PASSWORD")
}
