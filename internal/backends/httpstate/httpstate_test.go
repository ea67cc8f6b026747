package httpstate_test

import (
	"crypto/tls"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/harness/calls"
	"github.com/tofuseal/tofuseal/fixtures/harness/gateway"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backends/backendtest"
	"github.com/tofuseal/tofuseal/internal/backends/httpstate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/text"
)

func TestMain(m *testing.M) { programs.Main(m) }

// plainServer is as lax as many real ones: it unlocks whatever ID it is sent.
type plainServer struct {
	calls.Log
	mutex       sync.Mutex
	state, lock []byte
}

func (s *plainServer) handle(w http.ResponseWriter, r *http.Request) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	body, _ := io.ReadAll(r.Body)
	switch {
	case r.Method == "GET" && s.state == nil:
		w.WriteHeader(http.StatusNotFound)
	case r.Method == "GET":
		_, _ = w.Write(s.state)
	case r.Method == "UNLOCK":
		s.lock = nil
	case r.Method == "LOCK" && s.lock == nil:
		s.lock = body
	case r.Method == "POST" && r.URL.Query().Get("ID") == backends.DecodeLockInfo(s.lock).ID:
		s.state = body
	default:
		w.WriteHeader(http.StatusLocked)
		_, _ = w.Write(s.lock)
	}
}

func (s *plainServer) store(t testing.TB) site.Store {
	address := serve(t, func(w http.ResponseWriter, r *http.Request) { s.Serve(w, r, http.HandlerFunc(s.handle)) })
	return site.Store{
		Type: "http", URL: withLock(address),
		Args: hclargs.Strings(map[string]string{"address": address, "lock_address": address, "unlock_address": address}),
	}
}

func serve(t testing.TB, handle http.HandlerFunc) string {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server.URL + "/state"
}

func withLock(address string) string {
	return address + "?" + url.Values{"lock_address": {address}, "unlock_address": {address}, "retry_wait_min": {"0"}}.Encode()
}

func parse(t *testing.T, text string) *url.URL {
	u, err := url.Parse(text)
	require.NoError(t, err)
	return u
}

func backendAt(t *testing.T, text string) backends.Backend {
	address, err := httpstate.Kind().ParseURL(parse(t, text))
	require.NoError(t, err)
	backend, err := httpstate.Kind().Open(backends.Settings{Args: address.Args, Cache: &memo.Cache{}})
	require.NoError(t, err)
	return backend
}

func stateClientAt(t *testing.T, text string) backends.StateClient {
	stateClient, err := backendAt(t, text).StateClient(backends.DefaultWorkspace)
	require.NoError(t, err)
	return stateClient
}

func requireFault(t *testing.T, reason fault.Reason, err error) {
	t.Helper()
	require.Equal(t, reason, fault.ReasonOf(err), "%v", err)
	require.NotContains(t, err.Error()+fault.HintOf(err), fixtures.Canary)
}

var onPlainServer = backendtest.Subject{
	Kind: httpstate.Kind(), SingleWorkspace: true, NoHolder: true,
	NewStore: func(t testing.TB) site.Store { return new(plainServer).store(t) },
}

func TestConformanceOnAPlainServer(t *testing.T) { backendtest.Run(t, onPlainServer) }

func TestALockInDoubtIsFreedOnlyIfOurs(t *testing.T) {
	ctx, server := t.Context(), &plainServer{}
	address := server.store(t).URL
	ours, theirs := stateClientAt(t, address), stateClientAt(t, address)
	giveUp := func() {
		server.Spoil(3, "LOCK", "", calls.Garbled)
		requireFault(t, fault.Unavailable, ours.Lock(ctx, backendtest.NewLock()))
		require.NoError(t, ours.Unlock(ctx))
	}
	giveUp()
	require.NoError(t, theirs.Lock(ctx, backendtest.NewLock()))
	giveUp()
	requireFault(t, fault.Locked, ours.Lock(ctx, backendtest.NewLock()))
}

func TestAnEchoedRefusalIsNotOurLock(t *testing.T) {
	stateClient := stateClientAt(t, withLock(serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		http.Error(w, string(body), http.StatusConflict)
	})))
	requireFault(t, fault.Locked, stateClient.Lock(t.Context(), backendtest.NewLock()))
	requireFault(t, fault.Locked, stateClient.ForceUnlock(t.Context(), "any"))
	requireFault(t, fault.Conflict, stateClient.Write(t.Context(), state(1), backends.Object{}))
}

func TestARedirectIsNotALockOrAWrite(t *testing.T) {
	stateClient := stateClientAt(t, withLock(serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/state" {
			http.Redirect(w, r, "/login", http.StatusFound)
		}
	})))
	require.ErrorContains(t, stateClient.Lock(t.Context(), backendtest.NewLock()), "302")
	require.ErrorContains(t, stateClient.Write(t.Context(), state(1), backends.Object{}), "302")
}

func TestAReplyThatBreaksOffIsNeverAState(t *testing.T) {
	var attempts atomic.Int32
	stateClient := stateClientAt(t, withLock(serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(len(state(1))))
		if attempts.Add(1) <= 4 {
			_, _ = w.Write(state(1)[:20])
			return
		}
		_, _ = w.Write(state(1))
	}))+"&token="+fixtures.Canary)
	_, err := stateClient.Read(t.Context())
	requireFault(t, fault.Unavailable, err)
	object, err := stateClient.Read(t.Context())
	require.NoError(t, err)
	require.Equal(t, state(1), object.Data)
}

func TestAnOversizedStateIsRefusedUnread(t *testing.T) {
	_, err := stateClientAt(t, serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "3000000000")
	})).Read(t.Context())
	requireFault(t, fault.TooLarge, err)
}

func TestCredentialsAreSentButNotInTheLocation(t *testing.T) {
	address := parse(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		_, _ = io.WriteString(w, user+" "+password+" "+r.Header.Get("X-Team")+" "+r.URL.RawQuery)
	}))
	clean := address.String() + "?name=a%20b"
	address.User = url.UserPassword("me", "p@ss")
	stateClient := stateClientAt(t, address.String()+"?name=a%20b&headers.X-Team=ops&api_key=k&Access_Token=t&key=one")
	require.Equal(t, clean, stateClient.Location())
	object, err := stateClient.Read(t.Context())
	require.NoError(t, err)
	require.Equal(t, "me p@ss ops name=a%20b&api_key=k&Access_Token=t&key=one", string(object.Data))
	require.NotEqual(t, backendAt(t, clean+"&key=one").Traits().Server, backendAt(t, clean+"&key=two").Traits().Server)
}

func TestAURLNeverTakesAnotherStatesLock(t *testing.T) {
	address := "http://127.0.0.1/state"
	site.Env{"TF_HTTP_ADDRESS": address, "TF_HTTP_LOCK_ADDRESS": address, "TF_HTTP_UNLOCK_ADDRESS": address}.Apply(t)
	require.True(t, backendAt(t, address).Traits().Locks)
	require.False(t, backendAt(t, address+"-2").Traits().Locks)
}

func TestALockThatCannotBeReleasedIsNotTaken(t *testing.T) {
	server := &plainServer{}
	stateClient := stateClientAt(t, server.store(t).URL+"&unlock_address=")
	requireFault(t, fault.Config, stateClient.Lock(t.Context(), backendtest.NewLock()))
	require.Empty(t, server.TakeOperations())
}

func TestOnlyGitLabHasHistoryAndListings(t *testing.T) {
	address := new(plainServer).store(t).URL
	_, err := stateClientAt(t, address).(backends.Versioned).Versions(t.Context())
	requireFault(t, fault.Unsupported, err)
	_, err = httpstate.Kind().Under(t.Context(), parse(t, address), &memo.Cache{})
	requireFault(t, fault.Unsupported, err)
}

func TestMutualTLS(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	defer server.Close()
	query := url.Values{"retry_max": {"0"}}
	for name, path := range map[string]string{"client_certificate_pem": gateway.Get(t).CertFile, "client_private_key_pem": gateway.Get(t).KeyFile} {
		content, err := text.ReadFile(path)
		require.NoError(t, err)
		query.Set(name, string(content))
	}
	read := func(extra string) error {
		_, err := stateClientAt(t, server.URL+"?"+query.Encode()+extra).Read(t.Context())
		return err
	}
	require.ErrorContains(t, read(""), "certificate")
	require.NoError(t, read("&skip_cert_verification=true"))
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	require.NoError(t, read("&client_ca_certificate_pem="+url.QueryEscape(string(authority))))
}

func TestBadArgumentsAreNamed(t *testing.T) {
	for name, pairs := range map[string]map[string]string{
		"address":                   {"address": "ftp://me:CANARY-@host"},
		"lock_address":              {"lock_address": "/lock"},
		"lock_method":               {"lock_method": ""},
		"retry_max":                 {"retry_max": "-1"},
		"Content-MD5":               {"headers.content-md5": "x"},
		"Authorization":             {"headers.authorization": "CANARY-", "username": "me"},
		"client_ca_certificate_pem": {"client_ca_certificate_pem": "ca.pem"},
		"client_certificate_pem":    {"client_private_key_pem": "CANARY-"},
	} {
		values := hclargs.Strings(map[string]string{"address": "http://127.0.0.1/state"}).With(hclargs.Strings(pairs))
		_, err := httpstate.Kind().Open(backends.Settings{Args: values, Cache: &memo.Cache{}})
		require.ErrorContains(t, err, name)
		requireFault(t, fault.Config, err)
	}
}
