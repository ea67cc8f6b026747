package kubernetes

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backends/backendtest"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/memo"
)

const twoClusters = `apiVersion: v1
kind: Config
current-context: a
contexts: [{name: a, context: {cluster: a, user: me}}, {name: b, context: {cluster: b, user: me}}]
clusters: [{name: a, cluster: {server: "https://127.0.0.1:1"}}, {name: b, cluster: {server: "https://127.0.0.1:2/"}}]
users: [{name: me, user: {token: ` + fixtures.Canary + `}}]
`

// openWith keeps the developer's own cluster out of reach.
func openWith(t *testing.T, kubeconfig string, pairs map[string]string) (*backend, error) {
	clearVariables(t)
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "config"), []byte(kubeconfig), 0o600))
	values := hclargs.Strings(map[string]string{"secret_suffix": "app", "config_path": "config"}).With(hclargs.Strings(pairs))
	return open(backends.Settings{Args: values, Dir: dir, Cache: &memo.Cache{}})
}

func clearVariables(t *testing.T) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "KUBE") {
			t.Setenv(name, "")
		}
	}
}

func noise(size int) []byte {
	data := make([]byte, size)
	rand.Read(data)
	return data
}

func TestKubeconfigsAsPeopleSaveThem(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(twoClusters)
	require.NoError(t, err)
	for _, kubeconfig := range []string{twoClusters, "\ufeff" + strings.ReplaceAll(twoClusters, "\n", "\r\n"), utf16} {
		b, err := openWith(t, kubeconfig, nil)
		require.NoError(t, err)
		require.Equal(t, "https://127.0.0.1:1", b.Traits().Server)
	}
}

func TestArgumentsChooseTheServer(t *testing.T) {
	for _, pairs := range []map[string]string{
		{"config_context": "b"}, {"config_context_cluster": "b"}, {"host": "https://127.0.0.1:2"}, {"host": "https://127.0.0.1:2", "config_path": "missing"},
	} {
		b, err := openWith(t, twoClusters, pairs)
		require.NoError(t, err)
		require.Equal(t, "https://127.0.0.1:2", b.Traits().Server)
	}
}

func TestBadSettings(t *testing.T) {
	for _, pairs := range []map[string]string{
		{"secret_suffix": "App"}, {"secret_suffix": "a,b"}, {"namespace": "../x"}, {"config_path": "missing"}, {"config_context": "c"},
		{"config_path": "", "host": "https://127.0.0.1:2"}, {"in_cluster_config": "true"}, {"host": "https://me:" + fixtures.Canary + "@127.0.0.1"},
	} {
		_, err := openWith(t, twoClusters, pairs)
		require.Equal(t, fault.Config, fault.ReasonOf(err), "%v", pairs)
		require.NotContains(t, err.Error(), fixtures.Canary)
	}
	_, err := openWith(t, "users: *"+fixtures.Canary, nil)
	backendtest.RequireReason(t, fault.Config, err)
	require.NotContains(t, err.Error(), fixtures.Canary)

	b, err := openWith(t, twoClusters, nil)
	require.NoError(t, err)
	_, err = b.StateClient("Prod_EU")
	backendtest.RequireReason(t, fault.Unsupported, err)
}

func TestURLs(t *testing.T) {
	clearVariables(t)
	decode := func(given string) (config, string) {
		u, err := url.Parse(given)
		require.NoError(t, err)
		address, err := parseURL(u)
		require.NoError(t, err)
		config, err := hclargs.Decode[config](address.Defaults.With(address.Args))
		require.NoError(t, err)
		return config, locate(config.Namespace, config.Suffix, address.Workspace, nil)
	}
	config, location := decode("kubernetes://infra/app?workspace=dev&labels.app.kubernetes.io/name=x")
	require.Equal(t, "kubernetes://infra/app?workspace=dev", location)
	require.Equal(t, map[string]string{"app.kubernetes.io/name": "x"}, config.Labels)
	require.Equal(t, []string{"~/.kube/config"}, config.ConfigPaths)

	paths := []string{filepath.Join(t.TempDir(), "a"), filepath.Join(t.TempDir(), "b")}
	t.Setenv("KUBECONFIG", strings.Join(paths, string(filepath.ListSeparator)))
	config, _ = decode("kubernetes://infra/app")
	require.Equal(t, paths, config.ConfigPaths)

	t.Setenv("KUBE_CONFIG_PATHS", "c")
	config, _ = decode("kubernetes://infra/app")
	require.Empty(t, config.ConfigPaths)
}

func TestFitsGoesByTheSizeAfterGzip(t *testing.T) {
	s := &stateClient{}
	require.NoError(t, s.Fits(fixtures.State("lineage", 1, 3*secretBytes)))
	require.NoError(t, s.Fits(noise(secretBytes-1024)))
	backendtest.RequireReason(t, fault.TooLarge, s.Fits(noise(secretBytes)))
}

func serving(t *testing.T, handler http.HandlerFunc) *backend {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	b, err := openWith(t, twoClusters, map[string]string{"host": server.URL})
	require.NoError(t, err)
	return b
}

func TestListingsFollowEveryPage(t *testing.T) {
	b := serving(t, func(w http.ResponseWriter, r *http.Request) {
		at := r.URL.Query().Get("continue")
		fmt.Fprintf(w, `{"metadata":{"continue":%q},"items":[{"metadata":{"labels":{"tfstateWorkspace":"w%s"}}}]}`, map[string]string{"": "2", "2": "3"}[at], at)
	})
	listed, err := b.Workspaces(t.Context())
	require.NoError(t, err)
	require.Equal(t, []string{"default", "w", "w2", "w3"}, listed)
}

func TestAnotherServersNotFoundIsNoMissingState(t *testing.T) {
	stateClient, err := serving(t, http.NotFound).StateClient(backends.DefaultWorkspace)
	require.NoError(t, err)
	_, err = stateClient.Read(t.Context())
	backendtest.RequireReason(t, fault.Unavailable, err)
}
