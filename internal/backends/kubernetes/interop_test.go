//go:build interop

package kubernetes

import (
	"encoding/base64"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/harness/calls"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
	"github.com/tofuseal/tofuseal/fixtures/harness/relay"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/fixtures/servers/kube"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backends/backendtest"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/memo"
)

func TestMain(m *testing.M) { programs.Main(m) }

var subject = backendtest.Subject{Kind: Kind(), NewStore: kube.Store}

func TestInteropContract(t *testing.T) { backendtest.Run(t, subject) }
func TestInteropTofu(t *testing.T)     { backendtest.RunWithTofu(t, subject, "tofu") }

func TestInteropTerraformWithLabels(t *testing.T) {
	backendtest.RunWithTofu(t, backendtest.Subject{Kind: Kind(), NewStore: func(t testing.TB) site.Store {
		store := kube.Store(t)
		store.Args = store.Args.With(hclargs.Strings(map[string]string{"labels.team": "payments"}))
		return store
	}}, "terraform")
}

func home(b backendtest.Bench) *stateClient {
	return b.StateClient(backends.DefaultWorkspace).(*stateClient)
}

func relayed(b backendtest.Bench) (backendtest.Bench, *calls.Log) {
	server := kube.Get(b.T)
	address, log := relay.New(b.T, server.URL, server.Client.Transport)
	return b.With(Kind(), map[string]string{"host": address}), log
}

func secretCount(b backendtest.Bench) int {
	secrets, err := home(b).listSecrets(b.T.Context(), "")
	require.NoError(b.T, err)
	return len(secrets)
}

func TestInteropTerraformsParts(t *testing.T) {
	direct, ctx := subject.Open(t), t.Context()
	b, log := relayed(direct)
	terraform := programs.New(t, "terraform", b.Dir)
	text := base64.StdEncoding.EncodeToString(noise(secretBytes * 9 / 4))
	terraform.Write("noise", text)
	terraform.Write("main.tf", "output \"noise\" {\nvalue = file(\"noise\")\nsensitive = true\n}\nterraform {\n"+direct.Store.Block()+"}\n")
	terraform.Run("init")
	terraform.Run("apply", "-auto-approve")
	require.Equal(t, 3, secretCount(b))

	large, small := b.Read(home(b)), fixtures.State("small", 9, 0)
	require.True(t, strings.Contains(string(large.Data), text))
	backendtest.RequireReason(t, fault.TooLarge, home(b).Write(ctx, large.Data, large))

	// Each attempt stops one deletion later than the one before.
	writer := home(b)
	over := b.Read(writer)
	log.Plan(5, calls.Failed)
	require.Error(t, writer.Write(ctx, small, over))
	for left := 3; left > 1; left-- {
		require.Equal(t, left, secretCount(b))
		require.Contains(t, terraform.Run("output", "-raw", "token"), "small")
		object := b.Read(home(b))
		require.True(t, object.Unfinished)
		require.Equal(t, small, object.Data)

		next := home(b)
		if left == 3 {
			log.Plan(9, calls.Failed)
		}
		require.Equal(t, left == 3, next.Lock(ctx, backendtest.NewLock()) != nil)
		require.NoError(t, next.Unlock(ctx))
	}
	require.Equal(t, 1, secretCount(b))
	require.False(t, b.Read(home(b)).Unfinished)
	require.Equal(t, small, b.Read(home(b)).Data)
}

func TestInteropADamagedStateSparesItsNamesake(t *testing.T) {
	b := subject.Open(t)
	neighbour := b.With(Kind(), map[string]string{"secret_suffix": "app-part-1"})
	b.Put(home(neighbour), fixtures.State("neighbour", 1, 0))
	kube.Get(t).Create(t, home(b).secrets().path, `{"metadata":{"name":"tfstate-default-app"},"stringData":{"tfstate":"junk"}}`)
	stateClient := home(b)
	object, err := stateClient.Read(t.Context())
	require.NoError(t, err)
	backendtest.RequireReason(t, fault.Damaged, object.Suspect)
	require.Equal(t, "junk", string(object.Data))
	require.NoError(t, stateClient.Write(t.Context(), fixtures.State("lineage", 1, 0), object))
	require.Equal(t, fixtures.State("neighbour", 1, 0), b.Read(home(neighbour)).Data)
}

func TestInteropAWriteKeepsWhatElseTheSecretHas(t *testing.T) {
	b := subject.Open(t).With(Kind(), map[string]string{"labels.team": "payments"})
	kube.Get(t).Create(t, home(b).secrets().path, `{"stringData":{"note":"kept"},
		"metadata":{"name":"tfstate-default-app","annotations":{"a":"kept"},"labels":{"app.kubernetes.io/managed-by":"kept"}}}`)
	b.Put(home(b), noise(secretBytes-1024))
	secret, err := home(b).secrets().get(t.Context(), home(b).name)
	require.NoError(t, err)
	require.Equal(t, "kept", string(secret.Data["note"]))
	require.Equal(t, map[string]string{"a": "kept", "encoding": "gzip"}, secret.Metadata.Annotations)
	require.Equal(t, map[string]string{
		"app.kubernetes.io/managed-by": "kept", "team": "payments", "tfstate": "true", "tfstateSecretSuffix": "app", "tfstateWorkspace": "default",
	}, secret.Metadata.Labels)
	require.WithinDuration(t, time.Now(), b.Read(home(b)).Modified, time.Hour)
}

func TestInteropRequests(t *testing.T) {
	b, log := relayed(subject.Open(t))
	b.Put(home(b), fixtures.State("lineage", 1, 0))
	before := len(log.Calls())
	b.Put(home(b), fixtures.State("lineage", 2, 0))
	require.Equal(t, []string{"GET", "PUT", "GET", "PUT", "GET", "PUT"}, log.Calls()[before:])
}

func TestInteropALostReplyChangesNothing(t *testing.T) {
	b, log := relayed(subject.Open(t))
	// The first three lose a reply while they create, the others while they update.
	for serial, n := range []int{2, 5, 7, 2, 4, 6} {
		stateClient := b.StateClient([]string{"a", "b", "c"}[serial%3])
		log.Plan(n, calls.Garbled)
		b.Put(stateClient, fixtures.State("lineage", uint64(serial), 0))
		holder, err := stateClient.Holder(t.Context())
		require.NoError(t, err)
		require.Nil(t, holder)
	}
}

func TestInteropUnlockLeavesTheNextHolderAlone(t *testing.T) {
	b, ctx := subject.Open(t), t.Context()
	first, second, next := home(b), home(b), backendtest.NewLock()
	require.NoError(t, first.Lock(ctx, backendtest.NewLock()))
	require.NoError(t, second.ForceUnlock(ctx, first.lockID))
	require.NoError(t, second.Lock(ctx, next))
	require.NoError(t, first.Unlock(ctx))
	holder, err := first.Holder(ctx)
	require.NoError(t, err)
	require.Equal(t, &next, holder)
}

func TestInteropAMissingNamespace(t *testing.T) {
	stateClient := home(subject.Open(t).With(Kind(), map[string]string{"namespace": site.Name()}))
	_, err := stateClient.Read(t.Context())
	backendtest.RequireReason(t, fault.NotFound, err)
}

func TestInteropLeastPermissions(t *testing.T) {
	b, server := subject.Open(t), kube.Get(t)
	_, err := b.With(Kind(), map[string]string{"token": fixtures.Canary}).Backend.Workspaces(t.Context())
	backendtest.RequireReason(t, fault.PermissionDenied, err)
	guest := b.With(Kind(), map[string]string{"token": kube.GuestToken})
	_, err = home(guest).Read(t.Context())
	backendtest.RequireReason(t, fault.PermissionDenied, err)

	rbac := "/apis/rbac.authorization.k8s.io/v1/namespaces/" + home(b).config.Namespace
	server.Create(t, rbac+"/roles", `{"metadata":{"name":"state"},"rules":[
		{"apiGroups":[""],"resources":["secrets"],"verbs":["get","create","update"]},
		{"apiGroups":["coordination.k8s.io"],"resources":["leases"],"verbs":["get","create","update"]}]}`)
	server.Create(t, rbac+"/rolebindings", `{"metadata":{"name":"state"},"roleRef":{"kind":"Role","name":"state"},"subjects":[{"kind":"User","name":"guest"}]}`)
	require.Eventually(t, func() bool {
		_, err := home(guest).Read(t.Context())
		return err == nil
	}, time.Minute, 10*time.Millisecond)
	b.Put(guest.StateClient("dev"), fixtures.State("lineage", 1, 0))
	backendtest.RunUnlisted(guest, "dev")
}

func TestInteropLoginPlugin(t *testing.T) {
	store, dir := kube.Store(t), t.TempDir()
	script := `#!/bin/sh
echo '{"apiVersion":"client.authentication.k8s.io/v1","kind":"'$KIND'","status":{"token":"` + kube.Token + `"}}'`
	require.NoError(t, os.WriteFile(filepath.Join(dir, "login"), []byte(script), 0o700))
	list := func(kind string) error {
		b, err := open(backends.Settings{Dir: dir, Cache: &memo.Cache{}, Args: store.Args.With(hclargs.Strings(map[string]string{
			"config_context_auth_info": "nobody", "exec.api_version": "client.authentication.k8s.io/v1", "exec.command": "./login", "exec.env.KIND": kind,
		}))})
		require.NoError(t, err)
		_, err = b.Workspaces(t.Context())
		return err
	}
	require.NoError(t, list("ExecCredential"))
	err := list(`"`)
	backendtest.RequireReason(t, fault.PermissionDenied, err)
	require.NotContains(t, err.Error(), kube.Token)
}

func TestInteropUnder(t *testing.T) {
	b := subject.Open(t)
	b.Put(b.StateClient("dev"), fixtures.State("lineage", 1, 0))
	b.Put(home(b.With(Kind(), map[string]string{"secret_suffix": "db"})), fixtures.State("lineage", 1, 0))
	kube.Get(t).Create(t, home(b).secrets().path, `{"metadata":{"name":"unrelated"}}`)
	prefix, err := url.Parse(strings.Replace(b.Store.URL, "/app?", "/?", 1))
	require.NoError(t, err)
	found, err := under(t.Context(), prefix, &memo.Cache{})
	require.NoError(t, err)
	require.Equal(t, []string{b.Store.URL + "&workspace=dev", strings.Replace(b.Store.URL, "/app?", "/db?", 1)}, found)
}
