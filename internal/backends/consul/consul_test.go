package consul

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/memo"
)

func reach(t *testing.T, given string) backends.StateClient {
	t.Helper()
	u, err := url.Parse(given)
	require.NoError(t, err)
	address, err := parseURL(u)
	require.NoError(t, err)
	b, err := open(backends.Settings{Args: address.Args, Cache: &memo.Cache{}})
	require.NoError(t, err)
	stateClient, err := b.StateClient(address.Workspace)
	require.NoError(t, err)
	return stateClient
}

func TestLocations(t *testing.T) {
	t.Setenv("CONSUL_HTTP_SSL", "")
	t.Setenv("CONSUL_HTTP_ADDR", "https://localhost:8501")
	for given, want := range map[string]string{
		"consul://me:secret@localhost:8500/tf/app?access_token=secret&gzip=true": "consul://localhost:8500/tf/app",
		"consul://localhost:8500/tf/app?workspace=dev&datacenter=eu":             "consul://localhost:8500/tf/app-env:dev?datacenter=eu",
		"consul://localhost:8500/tf/app-env:default":                             "consul://localhost:8500/tf/app-env:default",
		"consul://localhost:8500/a%20%3F%C3%A9":                                  "consul://localhost:8500/a%20%3F%C3%A9",
		"consul://localhost:8500?path=tf/app/":                                   "consul://localhost:8500/tf/app?path=tf%2Fapp%2F",
		"consul:///tf/app":                                                       "consul://localhost:8501/tf/app?scheme=https",
		"consul:///tf/app?address=http://localhost/consul":                       "consul:///tf/app?address=http%3A%2F%2Flocalhost%2Fconsul",
	} {
		require.Equal(t, want, reach(t, given).Location())
		require.Equal(t, want, reach(t, want).Location())
	}
}

func TestBadArguments(t *testing.T) {
	for _, pairs := range []map[string]string{
		{}, {"path": "/tf"}, {"path": "a//b"}, {"path": "a/../b"}, {"path": "a", "scheme": "ftp"}, {"path": "a", "ca_file": "missing.pem"},
		{"path": "a", "address": "http://me:" + fixtures.Canary + "@localhost"},
	} {
		_, err := open(backends.Settings{Args: hclargs.Strings(pairs), Dir: t.TempDir(), Cache: &memo.Cache{}})
		require.Equal(t, fault.Config, fault.ReasonOf(err), "%v", pairs)
		require.NotContains(t, err.Error(), fixtures.Canary)
	}
}

func TestChunks(t *testing.T) {
	require.Equal(t, []string{"app/tfstate.h/0"}, chunkKeys(treeOf("app/", "h"), chunkBytes))
	require.Equal(t, []string{"app/tfstate.h/0", "app/tfstate.h/1"}, chunkKeys(treeOf("app", "h"), chunkBytes+1))
	require.Equal(t, manifest{[]string{"a"}, "h"}, manifestIn(&api.KVPair{Value: []byte(`{"chunks":["a"],"current-hash":"h"}`)}))
	require.Empty(t, manifestIn(&api.KVPair{Value: []byte(`{"version":4,"outputs":{"current-hash":"h"}}`)}).Hash)
}

func TestAnAnswerThatHidesStatesIsAnError(t *testing.T) {
	for want, handler := range map[fault.Reason]http.HandlerFunc{
		fault.NotFound: http.NotFound,
		fault.PermissionDenied: func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Consul-Index", "1")
			w.Header().Set("X-Consul-LastContact", "0")
			w.Header().Set("X-Consul-Results-Filtered-By-ACLs", "true")
			w.WriteHeader(http.StatusNotFound)
		},
	} {
		server := httptest.NewServer(handler)
		defer server.Close()
		_, err := reach(t, "consul:///app?scheme=http&address="+server.URL).(*stateClient).Workspaces(t.Context())
		require.Equal(t, want, fault.ReasonOf(err), "%v", err)
	}
}

// sessionServer answers with no network, so that a test's clock can run ahead.
type sessionServer struct{ renewals atomic.Int64 }

func (s *sessionServer) RoundTrip(request *http.Request) (*http.Response, error) {
	reply, body := httptest.NewRecorder(), `{"ID":"session"}`
	if strings.HasSuffix(request.URL.Path, "/renew/session") {
		s.renewals.Add(1)
		body = `[{"TTL":"15s"}]`
	}
	_, err := reply.WriteString(body)
	return reply.Result(), err
}

func TestTheSessionIsRenewedUntilUnlock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &sessionServer{}
		consul, err := api.NewClient(&api.Config{Address: "localhost", HttpClient: &http.Client{Transport: server}})
		require.NoError(t, err)
		held := &stateClient{backend: &backend{&client{api: consul}, config{Lock: true}}, key: "app"}
		ctx, cancel := context.WithCancel(t.Context())
		require.NoError(t, held.Lock(ctx, backends.LockInfo{}))
		cancel()
		time.Sleep(61 * time.Second)
		require.NoError(t, held.Unlock(t.Context()))
		time.Sleep(time.Minute)
		require.EqualValues(t, 8, server.renewals.Load())
	})
}
