//go:build interop

package pg

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/fixtures/servers/postgres"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backends/backendtest"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/memo"
)

func TestMain(m *testing.M) { programs.Main(m) }

var subject = backendtest.Subject{Kind: Kind(), NewStore: postgres.Store, EndsWithProcess: true}

func benchOn(t *testing.T, store site.Store, pairs map[string]string) backendtest.Bench {
	return backendtest.Bench{T: t, Store: store}.With(Kind(), pairs)
}

func TestInteropContract(t *testing.T)  { backendtest.Run(t, subject) }
func TestInteropTofu(t *testing.T)      { backendtest.RunWithTofu(t, subject, "tofu") }
func TestInteropTerraform(t *testing.T) { backendtest.RunWithTofu(t, subject, "terraform") }

func TestInteropFirstWriteExcludesEveryClient(t *testing.T) {
	for _, program := range []string{"tofu", "tofu-1.9", "terraform"} {
		t.Run(program, func(t *testing.T) {
			b := subject.Open(t)
			stateClient := b.StateClient(backends.DefaultWorkspace)
			require.NoError(t, stateClient.Lock(t.Context(), backendtest.NewLock()))
			require.NoError(t, stateClient.Write(t.Context(), fixtures.State("ours", 7, 0), b.Read(stateClient)))

			// The block leaves conn_str to its variable, as one that a migration wrote does.
			b.Store.Args = b.Store.Args.Without(Kind().Secrets...)
			tofu := programs.New(t, program, b.Dir, b.Store.Env)
			tofu.Write("main.tf", programs.Resources+"terraform {\n"+b.Store.Block()+"}\n")
			tofu.Run("init")
			require.Contains(t, tofu.Expect(1, "plan").Stderr, "Error acquiring the state lock")
			require.NoError(t, stateClient.Unlock(t.Context()))
			tofu.Run("apply", "-auto-approve")
			require.Contains(t, string(b.Read(stateClient).Data), `"ours"`)
		})
	}
}

func TestInteropOnlyAWriteCreatesAnything(t *testing.T) {
	schema := `Odd "é"; ` + site.Name()
	b := benchOn(t, postgres.Store(t), map[string]string{"schema_name": schema, "table_name": "a.b $1", "index_name": "By Name"})
	stateClient := b.StateClient("it's")
	_, err := b.Backend.Workspaces(t.Context())
	require.NoError(t, err)
	require.NoError(t, stateClient.Lock(t.Context(), backendtest.NewLock()))
	require.False(t, b.Read(stateClient).Exists)
	require.NoError(t, stateClient.Unlock(t.Context()))
	require.Empty(t, postgres.Query(t, b.Store, "SELECT 1 FROM pg_namespace WHERE nspname = '"+schema+"'"))

	id := func() []string { return postgres.Query(t, b.Store, "SELECT id FROM "+quote(schema)+`."a.b $1"`) }
	b.Put(stateClient, fixtures.State("lineage", 1, 0))
	first := id()
	b.Put(stateClient, fixtures.State("lineage", 2, 3*smallState))
	require.Equal(t, first, id())
	require.Contains(t, postgres.Query(t, b.Store, "SELECT indexname FROM pg_indexes WHERE schemaname = '"+schema+"'"), "By Name")
	backendtest.RequireReason(t, fault.Conflict, stateClient.Write(t.Context(), fixtures.State("other", 1, 0), backends.Object{}))
}

func TestInteropSkippedCreation(t *testing.T) {
	for _, skip := range []string{"skip_schema_creation", "skip_table_creation"} {
		stateClient := benchOn(t, postgres.Store(t), map[string]string{skip: "true"}).StateClient(backends.DefaultWorkspace)
		backendtest.RequireReason(t, fault.NotFound, stateClient.Write(t.Context(), fixtures.State("lineage", 1, 0), backends.Object{}))
	}
}

func TestInteropNewWorkspacesMeetOnTheCreationKey(t *testing.T) {
	b := subject.Open(t)
	first := b.StateClient("first")
	require.NoError(t, first.Lock(t.Context(), backendtest.NewLock()))
	err := b.With(Kind(), nil).StateClient("second").Lock(t.Context(), backendtest.NewLock())
	backendtest.RequireReason(t, fault.Locked, err)
	require.ErrorContains(t, err, "tofuseal at 127.0.0.1, creating a workspace, PostgreSQL process")
	backendtest.RequireReason(t, fault.Unsupported, b.StateClient("first").ForceUnlock(t.Context(), "1"))
	require.NoError(t, first.Unlock(t.Context()))
	backendtest.RequireReason(t, fault.NotFound, first.ForceUnlock(t.Context(), "1"))
}

func TestInteropManyStacksShareAFewConnections(t *testing.T) {
	store, cache, ctx := postgres.IsolatedStore(t), &memo.Cache{}, t.Context()
	stack := func(n int) backends.StateClient {
		b, err := open(backends.Settings{Args: store.Args.With(hclargs.Strings(map[string]string{"schema_name": fmt.Sprint("stack", n)})), Cache: cache})
		require.NoError(t, err)
		return &stateClient{backend: b, workspace: backends.DefaultWorkspace}
	}
	var group errgroup.Group
	stateClients := make([]backends.StateClient, 40)
	for n := range stateClients {
		stateClients[n] = stack(n)
		group.Go(func() error {
			if err := stateClients[n].Lock(ctx, backendtest.NewLock()); err != nil {
				return err
			}
			return stateClients[n].Write(ctx, fixtures.State("lineage", 1, 0), backends.Object{})
		})
	}
	require.NoError(t, group.Wait())
	require.Equal(t, []string{fmt.Sprint(sessionsPerDatabase)},
		postgres.Query(t, store, "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'tofuseal'"))
	// Some of these contenders share the holder's connection.
	for n := range stateClients {
		backendtest.RequireReason(t, fault.Locked, stack(n).Lock(ctx, backendtest.NewLock()))
	}
	for _, stateClient := range stateClients {
		require.NoError(t, stateClient.Unlock(ctx))
	}
	require.Empty(t, postgres.Query(t, store, "SELECT 1 FROM pg_locks JOIN pg_database d ON d.oid = database WHERE locktype = 'advisory' AND datname = current_database()"))
}

func TestInteropOneRunMovesManyWorkspacesWithinAServer(t *testing.T) {
	store, cache, ctx := postgres.IsolatedStore(t), &memo.Cache{}, t.Context()
	var sides [2]*backend
	for n := range sides {
		var err error
		sides[n], err = open(backends.Settings{Args: store.Args.With(hclargs.Strings(map[string]string{"schema_name": fmt.Sprint("side", n)})), Cache: cache})
		require.NoError(t, err)
	}
	const workspaces = 2 * sessionsPerDatabase
	for n := range workspaces {
		backendtest.Bench{T: t}.Put(&stateClient{backend: sides[0], workspace: fmt.Sprint(n)}, fixtures.State("lineage", 1, 0))
	}
	var group errgroup.Group
	var allLocked sync.WaitGroup
	allLocked.Add(workspaces)
	for n := range workspaces {
		group.Go(func() error {
			source, destination := &stateClient{backend: sides[0], workspace: fmt.Sprint(n)}, &stateClient{backend: sides[1], workspace: fmt.Sprint(n)}
			err := errors.Join(source.Lock(ctx, backendtest.NewLock()), destination.Lock(ctx, backendtest.NewLock()))
			allLocked.Done()
			allLocked.Wait()
			object, readErr := source.Read(ctx)
			return errors.Join(err, readErr, destination.Write(ctx, object.Data, backends.Object{}), destination.Unlock(ctx), source.Unlock(ctx))
		})
	}
	require.NoError(t, group.Wait())
	require.Equal(t, []string{fmt.Sprint(workspaces)}, postgres.Query(t, store, "SELECT count(*) FROM side1.states"))
	require.Empty(t, postgres.Query(t, store, "SELECT 1 FROM pg_locks JOIN pg_database d ON d.oid = database WHERE locktype = 'advisory' AND datname = current_database()"))
}

func TestInteropALostConnectionWritesNothing(t *testing.T) {
	b := subject.Open(t)
	held := b.StateClient(backends.DefaultWorkspace).(*stateClient)
	b.Put(held, fixtures.State("lineage", 1, 0))
	require.NoError(t, held.Lock(t.Context(), backendtest.NewLock()))
	postgres.Query(t, b.Store, fmt.Sprintf("SELECT pg_terminate_backend(%d, 5000)", held.lock.conn.PID()))
	backendtest.RequireReason(t, fault.Unavailable, held.Write(t.Context(), fixtures.State("lineage", 2, 0), b.Read(held)))
	require.NoError(t, held.Unlock(t.Context()))
	require.Equal(t, fixtures.State("lineage", 1, 0), b.Read(held).Data)
	b.Put(held, fixtures.State("lineage", 2, 0))
}

func TestInteropRefusals(t *testing.T) {
	store := postgres.Store(t)
	connStr, reader := store.Args["conn_str"].AsString(), site.Name()
	benchOn(t, store, nil).Put(benchOn(t, store, nil).StateClient(backends.DefaultWorkspace), fixtures.State("lineage", 1, 0))
	postgres.Query(t, store, "CREATE USER "+reader+" PASSWORD '"+postgres.Password+"'")
	for changed, want := range map[string]fault.Reason{
		strings.Replace(connStr, postgres.Password, fixtures.Canary, 1): fault.PermissionDenied,
		strings.Replace(connStr, postgres.User, reader, 1):              fault.PermissionDenied,
		strings.Replace(connStr, "/postgres?", "/missing?", 1):          fault.NotFound,
		strings.Replace(connStr, "sslmode=disable", "", 1):              fault.Unavailable,
	} {
		_, err := benchOn(t, store, map[string]string{"conn_str": changed}).Backend.Workspaces(t.Context())
		backendtest.RequireReason(t, want, err)
		require.NotRegexp(t, strings.Join([]string{postgres.User, postgres.Password, reader, fixtures.Canary}, "|"), err.Error())
	}
}

func TestInteropUnder(t *testing.T) {
	store := postgres.IsolatedStore(t)
	for _, row := range [][2]string{{defaultSchema, "default"}, {"app", "default"}, {"app", "dev"}} {
		b := benchOn(t, store, map[string]string{"schema_name": row[0]})
		b.Put(b.StateClient(row[1]), fixtures.State(row[0]+row[1], 1, 0))
	}
	postgres.Query(t, store, "CREATE TABLE states (id int, name text); INSERT INTO states VALUES (1, 'Ohio')")
	for query, want := range map[string][]string{
		"":                 {"appdefault", "appdev", defaultSchema + "default"},
		"&schema_name=app": {"appdefault", "appdev"},
	} {
		prefix, err := url.Parse(strings.Replace(store.Args["conn_str"].AsString(), "?", "/?", 1) + query)
		require.NoError(t, err)
		found, err := under(t.Context(), prefix, &memo.Cache{})
		require.NoError(t, err)
		require.Len(t, found, len(want))
		for n, lineage := range want {
			_, stateClient := reach(t, found[n])
			require.Equal(t, fixtures.State(lineage, 1, 0), backendtest.Bench{T: t}.Read(stateClient).Data)
		}
	}
}

type countedConn struct {
	net.Conn
	writes *atomic.Int64
}

func (c countedConn) Write(data []byte) (int, error) {
	c.writes.Add(1)
	return c.Conn.Write(data)
}

func TestInteropRoundTrips(t *testing.T) {
	b := subject.Open(t)
	var writes atomic.Int64
	config := b.Backend.(*backend).database.config
	dial := config.DialFunc
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		return countedConn{conn, &writes}, err
	}
	b.Put(b.StateClient(backends.DefaultWorkspace), fixtures.State("lineage", 1, 0))
	writes.Store(0)
	b.Put(b.StateClient(backends.DefaultWorkspace), fixtures.State("lineage", 2, 0))
	require.EqualValues(t, 5, writes.Load(), "lock, read, write, read back and unlock")
}
