//go:build interop

package consul

import (
	"crypto/rand"
	"encoding/base64"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/harness/calls"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
	"github.com/tofuseal/tofuseal/fixtures/harness/relay"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/fixtures/servers/consul"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backends/backendtest"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/memo"
)

func TestMain(m *testing.M) { programs.Main(m) }

var subject = backendtest.Subject{Kind: Kind(), NewStore: consul.Store}

func TestInteropContract(t *testing.T) { backendtest.Run(t, subject) }
func TestInteropTofu(t *testing.T)     { backendtest.RunWithTofu(t, subject, "tofu") }

func pathOf(b backendtest.Bench) string { return b.Store.Args["path"].AsString() }

func keysOf(b backendtest.Bench) []string {
	keys, _, err := consul.Client(b.T).KV().Keys(pathOf(b), "", nil)
	require.NoError(b.T, err)
	return keys
}

func relayed(t *testing.T) (backendtest.Bench, *calls.Log) {
	address, log := relay.New(t, "http://"+consul.Address(t), nil)
	return subject.Open(t).With(Kind(), map[string]string{"address": address}), log
}

func TestInteropChunksWithTofu(t *testing.T) {
	for _, gzip := range []string{"false", "true"} {
		t.Run("gzip="+gzip, func(t *testing.T) {
			b := subject.Open(t).With(Kind(), map[string]string{"gzip": gzip})
			tofu := programs.New(t, "tofu", b.Dir, b.Store.Env)
			noise := make([]byte, 600_000)
			rand.Read(noise)
			tofu.Write("noise", base64.StdEncoding.EncodeToString(noise))
			tofu.Write("main.tf", programs.Resources+"output \"noise\" {\nvalue = sensitive(file(\"noise\"))\nsensitive = true\n}\nterraform {\n"+b.Store.Block()+"}\n")
			tofu.Run("init")
			tofu.Run("apply", "-auto-approve")

			stateClient := b.StateClient(backends.DefaultWorkspace)
			edited := []byte(strings.ReplaceAll(string(b.Read(stateClient).Data), fixtures.Canary, "EDITED-"))
			b.Put(stateClient, edited)
			b.Put(stateClient, edited)
			tree := treeOf(pathOf(b), hashOf(edited))
			require.Equal(t, []string{pathOf(b), tree + "0", tree + "1"}, keysOf(b))
			require.Equal(t, "EDITED-default-1", tofu.Run("output", "-raw", "token"))
		})
	}
}

func TestInteropSizesAroundTheLimits(t *testing.T) {
	b := subject.Open(t)
	for _, size := range []int{inlineBytes + 1, chunkBytes, 11*chunkBytes + 1, inlineBytes} {
		b.Put(b.StateClient(backends.DefaultWorkspace), fixtures.State("lineage", 1, size-len(fixtures.State("lineage", 1, 0))))
	}
	require.Equal(t, []string{pathOf(b)}, keysOf(b))
}

func TestInteropRequests(t *testing.T) {
	b, log := relayed(t)
	b.Put(b.StateClient(backends.DefaultWorkspace), fixtures.State("lineage", 1, 0))
	require.Equal(t, []string{"PUT", "PUT", "GET", "PUT", "GET", "PUT", "PUT"}, log.Calls())
}

func TestInteropALostReplyChangesNothing(t *testing.T) {
	b, log := relayed(t)
	stateClient := b.StateClient(backends.DefaultWorkspace)
	b.Put(stateClient, fixtures.State("lineage", 0, chunkBytes))
	for n := range 13 {
		log.Plan(n+1, calls.Garbled)
		b.Put(stateClient, fixtures.State("lineage", uint64(n+1), chunkBytes))
		require.Len(t, keysOf(b), 3)
	}
}

func TestInteropAStoppedWriteLeavesTheOldState(t *testing.T) {
	b, log := relayed(t)
	stateClient, old := b.StateClient(backends.DefaultWorkspace), fixtures.State("lineage", 1, chunkBytes)
	b.Put(stateClient, old)
	for n := range 3 {
		over := b.Read(stateClient)
		log.Plan(n+1, calls.Failed)
		require.Error(t, stateClient.Write(t.Context(), fixtures.State("lineage", 2, chunkBytes), over))
		require.Equal(t, hashOf(old), hashOf(b.Read(stateClient).Data))
	}
}

func TestInteropALostSessionWritesNothing(t *testing.T) {
	b := subject.Open(t)
	held, rival := b.StateClient(backends.DefaultWorkspace).(*stateClient), b.StateClient(backends.DefaultWorkspace)
	require.NoError(t, held.Lock(t.Context(), backendtest.NewLock()))
	require.NoError(t, rival.ForceUnlock(t.Context(), held.session.id))
	require.NoError(t, rival.Lock(t.Context(), backendtest.NewLock()))
	for _, padding := range []int{0, chunkBytes} {
		backendtest.RequireReason(t, fault.Conflict, held.Write(t.Context(), fixtures.State("lineage", 1, padding), b.Read(held)))
	}
	require.NoError(t, held.Unlock(t.Context()))
	require.Equal(t, []string{held.lockKey(), held.lockInfoKey()}, keysOf(b))
	require.NoError(t, rival.Unlock(t.Context()))
}

func TestInteropWithoutLocking(t *testing.T) {
	b := subject.Open(t).With(Kind(), map[string]string{"lock": "false"})
	require.False(t, b.Backend.Traits().Locks)
	require.NoError(t, b.StateClient(backends.DefaultWorkspace).Lock(t.Context(), backendtest.NewLock()))
	require.Empty(t, keysOf(b))
}

func TestInteropDamagedChunksCanBeReplaced(t *testing.T) {
	b, kv := subject.Open(t), consul.Client(t).KV()
	stateClient, state := b.StateClient(backends.DefaultWorkspace), fixtures.State("lineage", 1, chunkBytes)
	last := treeOf(pathOf(b), hashOf(state)) + "1"
	b.Put(stateClient, state)
	for _, damage := range []func() (*api.WriteMeta, error){
		func() (*api.WriteMeta, error) { return kv.Delete(last, nil) },
		func() (*api.WriteMeta, error) { return kv.Put(&api.KVPair{Key: last, Value: []byte("x")}, nil) },
	} {
		_, err := damage()
		require.NoError(t, err)
		object, err := stateClient.Read(t.Context())
		require.NoError(t, err)
		backendtest.RequireReason(t, fault.Damaged, object.Suspect)
		require.NotEmpty(t, object.Data)
		require.NoError(t, stateClient.Write(t.Context(), state, object))
		require.Equal(t, hashOf(state), hashOf(b.Read(stateClient).Data))
	}
}

func TestInteropOrphanedChunks(t *testing.T) {
	b, ctx := subject.Open(t), t.Context()
	home := b.StateClient(backends.DefaultWorkspace).(*stateClient)
	orphans := [][]byte{fixtures.State("own", 1, 11*chunkBytes), fixtures.State("gone", 1, chunkBytes)}
	for n, workspace := range []string{backends.DefaultWorkspace, "gone"} {
		deleted := b.StateClient(workspace).(*stateClient)
		b.Put(deleted, orphans[n])
		require.NoError(t, home.transact(ctx, deleteKey(deleted.key)))
	}
	live := fixtures.State("live", 1, chunkBytes)
	b.Put(home, live)
	b.Put(b.StateClient("dev"), live)

	versions, err := home.Versions(ctx)
	require.NoError(t, err)
	require.Len(t, versions, 2)
	rival := b.StateClient(backends.DefaultWorkspace)
	require.NoError(t, rival.Lock(ctx, backendtest.NewLock()))
	backendtest.RequireReason(t, fault.Locked, home.DeleteVersion(ctx, versions[1]))
	require.NoError(t, rival.Unlock(ctx))
	slices.Reverse(orphans)
	for n, version := range versions {
		data, err := home.ReadVersion(ctx, version)
		require.NoError(t, err)
		require.Equal(t, hashOf(orphans[n]), hashOf(data))
		require.NoError(t, home.DeleteVersion(ctx, version))
	}
	backendtest.RequireReason(t, fault.Conflict, home.DeleteVersion(ctx, backends.Version{ID: treeOf(home.key, hashOf(live))}))
	backendtest.RequireReason(t, fault.NotFound, home.DeleteVersion(ctx, backends.Version{ID: home.key}))
	require.Len(t, keysOf(b), 6, "two live states of two chunks each")
}

func TestInteropUnder(t *testing.T) {
	b := subject.Open(t)
	b.Put(b.StateClient("dev"), fixtures.State("lineage", 1, chunkBytes))
	slashed := b.With(Kind(), map[string]string{"path": pathOf(b) + "/é ?/"}).StateClient(backends.DefaultWorkspace)
	b.Put(slashed, fixtures.State("lineage", 1, 0))
	require.NoError(t, slashed.Lock(t.Context(), backendtest.NewLock()))
	defer func() { require.NoError(t, slashed.Unlock(t.Context())) }()
	_, err := consul.Client(t).KV().Put(&api.KVPair{Key: pathOf(b) + "/folder/"}, nil)
	require.NoError(t, err)

	prefix, err := url.Parse(strings.TrimSuffix(b.Store.URL, "app"))
	require.NoError(t, err)
	found, err := under(t.Context(), prefix, &memo.Cache{})
	require.NoError(t, err)
	require.Equal(t, []string{b.StateClient("dev").Location(), slashed.Location()}, found)
}

func TestInteropLeastPermissions(t *testing.T) {
	b, acl := subject.Open(t), consul.Client(t).ACL()
	granting := func(rules string) backendtest.Bench {
		policy, _, err := acl.PolicyCreate(&api.ACLPolicy{Name: site.Name(), Rules: rules}, nil)
		require.NoError(t, err)
		token, _, err := acl.TokenCreate(&api.ACLToken{Policies: []*api.ACLTokenPolicyLink{{ID: policy.ID}}}, nil)
		require.NoError(t, err)
		return b.With(Kind(), map[string]string{"access_token": token.SecretID})
	}
	const sessions = `session_prefix "" { policy = "write" }` + "\n"
	writer := granting(sessions + `key_prefix "` + pathOf(b) + `" { policy = "write" }`)
	for serial := range uint64(2) {
		b.Put(writer.StateClient(backends.DefaultWorkspace), fixtures.State("lineage", serial, chunkBytes))
	}

	for _, workspace := range []string{"dev", "prod"} {
		b.Put(b.StateClient(workspace), fixtures.State("lineage", 1, 0))
	}
	backendtest.RunUnlisted(granting(sessions+`key_prefix "`+pathOf(b)+workspaceMark+`dev" { policy = "write" }`), "dev")

	reader := granting(sessions + `key_prefix "` + pathOf(b) + `" { policy = "read" }`).StateClient(backends.DefaultWorkspace)
	require.True(t, b.Read(reader).Exists)
	backendtest.RequireReason(t, fault.PermissionDenied, reader.Lock(t.Context(), backendtest.NewLock()))
	require.NoError(t, reader.Unlock(t.Context()))

	for _, stranger := range []backendtest.Bench{granting(sessions), b.With(Kind(), map[string]string{"access_token": fixtures.Canary})} {
		_, err := stranger.StateClient(backends.DefaultWorkspace).Read(t.Context())
		backendtest.RequireReason(t, fault.PermissionDenied, err)
		require.NotContains(t, err.Error(), fixtures.Canary)
	}
}
