// Package backendtest is the conformance suite that every backend passes.
package backendtest

import (
	"context"
	"net/url"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/memo"
)

// Subject is a backend under test.
type Subject struct {
	Kind backends.Kind
	// NewStore returns an empty location, with locking on.
	NewStore func(testing.TB) site.Store
	// SingleWorkspace is for backends that hold the default workspace alone.
	SingleWorkspace bool
	// EndsWithProcess is for locks that no other process can free.
	EndsWithProcess bool
	// NoHolder is for stores that cannot be asked who holds a lock.
	NoHolder bool
	// Versioned is for stores that NewStore sets up to keep versions.
	Versioned bool
}

// Bench is one store, opened.
type Bench struct {
	T       *testing.T
	Store   site.Store
	Backend backends.Backend
	Dir     string
}

// Open opens a new store.
func (s Subject) Open(t *testing.T) Bench {
	t.Helper()
	store, dir := s.NewStore(t), t.TempDir()
	store.Env.Apply(t)
	backend, err := s.Kind.Open(backends.Settings{Args: store.Args, Dir: dir, Cache: &memo.Cache{}})
	require.NoError(t, err)
	return Bench{t, store, backend, dir}
}

// StateClient returns a new contender for a workspace.
func (b Bench) StateClient(workspace string) backends.StateClient {
	b.T.Helper()
	stateClient, err := b.Backend.StateClient(workspace)
	require.NoError(b.T, err)
	return stateClient
}

// Read returns what the client finds stored.
func (b Bench) Read(stateClient backends.StateClient) backends.Object {
	b.T.Helper()
	object, err := stateClient.Read(b.T.Context())
	require.NoError(b.T, err)
	require.NoError(b.T, object.Suspect)
	return object
}

// Put writes data as a step does: lock, read, write, read back, unlock.
func (b Bench) Put(stateClient backends.StateClient, data []byte) {
	b.T.Helper()
	ctx := b.T.Context()
	require.NoError(b.T, stateClient.Lock(ctx, NewLock()))
	require.NoError(b.T, stateClient.Write(ctx, data, b.Read(stateClient)))
	require.Equal(b.T, string(data), string(b.Read(stateClient).Data))
	require.NoError(b.T, stateClient.Unlock(ctx))
}

// NewLock returns a payload with text that needs escaping.
func NewLock() backends.LockInfo {
	return backends.LockInfo{
		ID: uuid.NewString(), Operation: "tofuseal test", Info: `https://ci.example.test/?a=1&b=<"é">`,
		Who: "tester@example", Version: "1.0.0", Created: time.Now().UTC(),
	}
}

// Run checks the contract.
func Run(t *testing.T, s Subject) {
	checks := map[string]func(Bench){
		"a missing state is absent": s.absent,
		"bytes come back unchanged": s.roundTrip,
		"a stale write is refused":  s.staleWrite,
		"two contenders exclude":    s.exclusion,
		"unknown arguments fail":    s.unknownArgument,
		"cancelled calls end":       s.cancelled,
		"workspaces":                s.workspaces,
	}
	if s.Kind.ParseURL != nil {
		checks["URLs reach the same state"] = s.urls
	}
	if !s.EndsWithProcess {
		checks["force-unlock needs the ID"] = s.forceUnlock
	}
	if s.Versioned {
		checks["history"] = s.history
	}
	for name, check := range checks {
		t.Run(name, func(t *testing.T) { check(s.Open(t)) })
	}
}

func (s Subject) absent(b Bench) {
	stateClient := b.StateClient(backends.DefaultWorkspace)
	require.False(b.T, b.Read(stateClient).Exists)
	require.NoError(b.T, stateClient.Lock(b.T.Context(), NewLock()))
	require.NoError(b.T, stateClient.Unlock(b.T.Context()))
	require.Empty(b.T, b.Read(stateClient).Data)
}

func (s Subject) roundTrip(b Bench) {
	for serial, padding := range []int{10, 700_000, 0} {
		data := fixtures.State("lineage", uint64(serial+1), padding)
		b.Put(b.StateClient(backends.DefaultWorkspace), data)
		object := b.Read(b.StateClient(backends.DefaultWorkspace))
		require.True(b.T, object.Exists)
		require.Equal(b.T, string(data), string(object.Data))
	}
}

func (s Subject) staleWrite(b Bench) {
	ctx, stateClient := b.T.Context(), b.StateClient(backends.DefaultWorkspace)
	b.Put(stateClient, fixtures.State("lineage", 1, 0))
	stale := b.Read(stateClient)
	b.Put(b.StateClient(backends.DefaultWorkspace), fixtures.State("lineage", 2, 0))
	require.NoError(b.T, stateClient.Lock(ctx, NewLock()))
	err := stateClient.Write(ctx, fixtures.State("lineage", 3, 0), stale)
	require.NoError(b.T, stateClient.Unlock(ctx))
	if !b.Backend.Traits().ConditionalWrites {
		require.NoError(b.T, err, "the backend has conditional writes but does not say so")
		return
	}
	require.Equal(b.T, fault.Conflict, fault.ReasonOf(err), "%v", err)
	require.Equal(b.T, fixtures.State("lineage", 2, 0), b.Read(stateClient).Data)
}

func (s Subject) exclusion(b Bench) {
	ctx, first, second := b.T.Context(), b.StateClient(backends.DefaultWorkspace), b.StateClient(backends.DefaultWorkspace)
	require.True(b.T, b.Backend.Traits().Locks)
	// Some stores lock differently before there is a state.
	for serial := range uint64(2) {
		require.NoError(b.T, first.Lock(ctx, NewLock()))
		for range 2 {
			err := second.Lock(ctx, NewLock())
			require.Equal(b.T, fault.Locked, fault.ReasonOf(err), "%v", err)
			require.NoError(b.T, second.Unlock(ctx), "the loser's Unlock must leave the winner's lock alone")
		}
		s.requireHeld(b, true)
		require.NoError(b.T, first.Unlock(ctx))
		s.requireHeld(b, false)
		b.Put(second, fixtures.State("lineage", serial+1, 0))
	}
}

func (s Subject) requireHeld(b Bench, held bool) {
	holder, err := b.StateClient(backends.DefaultWorkspace).Holder(b.T.Context())
	if s.NoHolder {
		require.Equal(b.T, fault.Unsupported, fault.ReasonOf(err))
		return
	}
	require.NoError(b.T, err)
	require.Equal(b.T, held, holder != nil)
}

// heldID returns the ID that a refused contender is told.
func heldID(b Bench) string {
	holder, held := backends.HolderIn(b.StateClient(backends.DefaultWorkspace).Lock(b.T.Context(), NewLock()))
	require.True(b.T, held)
	require.NotEmpty(b.T, holder.ID)
	return holder.ID
}

func (s Subject) forceUnlock(b Bench) {
	ctx, other := b.T.Context(), b.StateClient(backends.DefaultWorkspace)
	b.Put(other, fixtures.State("lineage", 1, 0))
	require.NoError(b.T, b.StateClient(backends.DefaultWorkspace).Lock(ctx, NewLock()))
	err := other.ForceUnlock(ctx, "12345")
	require.Equal(b.T, fault.Locked, fault.ReasonOf(err), "%v", err)
	id := heldID(b)
	require.NoError(b.T, other.ForceUnlock(ctx, id))
	err = other.ForceUnlock(ctx, id)
	require.Equal(b.T, fault.NotFound, fault.ReasonOf(err), "%v", err)
	s.requireHeld(b, false)
}

func (s Subject) unknownArgument(b Bench) {
	values := b.Store.Args.With(hclargs.Strings(map[string]string{"made_up": "x"}))
	_, err := s.Kind.Open(backends.Settings{Args: values, Dir: b.Dir, Cache: &memo.Cache{}})
	require.ErrorContains(b.T, err, "made_up")
	require.Equal(b.T, fault.Config, fault.ReasonOf(err))
}

func (s Subject) cancelled(b Bench) {
	ctx, cancel := context.WithCancel(b.T.Context())
	cancel()
	stateClient := b.StateClient(backends.DefaultWorkspace)
	err := stateClient.Lock(ctx, NewLock())
	require.Equal(b.T, fault.Interrupted, fault.ReasonOf(err), "%v", err)
	require.NoError(b.T, stateClient.Unlock(b.T.Context()))
	b.Put(b.StateClient(backends.DefaultWorkspace), fixtures.State("lineage", 1, 0))
}

func (s Subject) named() []string {
	if s.SingleWorkspace {
		return nil
	}
	return []string{"dev", "prod-eu"}
}

func (s Subject) workspaces(b Bench) {
	ctx := b.T.Context()
	if s.SingleWorkspace {
		_, err := b.Backend.StateClient("dev")
		require.Equal(b.T, fault.Unsupported, fault.ReasonOf(err))
	}
	for _, workspace := range s.named() {
		b.Put(b.StateClient(workspace), fixtures.State(workspace, 1, 0))
	}
	if scratcher, ok := b.Backend.(backends.Scratcher); ok {
		if scratch, err := scratcher.Scratch("tofuseal-check-" + site.Name()); !fault.Is(err, fault.Unsupported) {
			require.NoError(b.T, err)
			b.Put(scratch, fixtures.State("scratch", 1, 0))
			require.NoError(b.T, scratch.Remove(ctx))
			require.False(b.T, b.Read(scratch).Exists)
		}
	}
	listed, err := b.Backend.Workspaces(ctx)
	require.NoError(b.T, err)
	// A cloud block gives its only workspace a name, for which the default stands too.
	if len(listed) == 1 && b.StateClient(listed[0]).Location() == b.StateClient(backends.DefaultWorkspace).Location() {
		listed = backends.WithDefault(nil)
	}
	require.Equal(b.T, backends.WithDefault(s.named()), listed)
	for _, workspace := range s.named() {
		require.Equal(b.T, fixtures.State(workspace, 1, 0), b.Read(b.StateClient(workspace)).Data)
	}
	require.Empty(b.T, b.Read(b.StateClient(backends.DefaultWorkspace)).Data)
}

func (s Subject) urls(b Bench) {
	given, err := url.Parse(b.Store.URL)
	require.NoError(b.T, err)
	reach := func(u *url.URL) backends.StateClient {
		address, err := s.Kind.ParseURL(u)
		require.NoError(b.T, err)
		backend, err := s.Kind.Open(backends.Settings{Args: address.Defaults.With(address.Args), Dir: b.Dir, Cache: &memo.Cache{}})
		require.NoError(b.T, err)
		stateClient, err := backend.StateClient(address.Workspace)
		require.NoError(b.T, err)
		return stateClient
	}
	require.Equal(b.T, b.StateClient(backends.DefaultWorkspace).Location(), reach(given).Location())
	for _, workspace := range backends.WithDefault(s.named()) {
		stateClient := b.StateClient(workspace)
		b.Put(stateClient, fixtures.State(workspace, 1, 0))
		location, err := backends.ParseLocation(stateClient.Location())
		require.NoError(b.T, err)
		require.Nil(b.T, location.User)
		query := given.Query()
		for name, values := range location.Query() {
			query[name] = values
		}
		location.User, location.RawQuery = given.User, query.Encode()
		require.Equal(b.T, stateClient.Location(), reach(location).Location())
		require.Equal(b.T, fixtures.State(workspace, 1, 0), b.Read(reach(location)).Data)
	}
}

func (s Subject) history(b Bench) {
	ctx, stateClient := b.T.Context(), b.StateClient(backends.DefaultWorkspace)
	for serial := range uint64(3) {
		b.Put(stateClient, fixtures.State("lineage", serial+1, 0))
	}
	versioned := stateClient.(backends.Versioned)
	old := func() (contents []string, versions []backends.Version) {
		listed, err := versioned.Versions(ctx)
		require.NoError(b.T, err)
		for _, version := range listed {
			data, err := versioned.ReadVersion(ctx, version)
			require.NoError(b.T, err)
			if len(data) > 0 {
				contents, versions = append(contents, string(data)), append(versions, version)
			}
		}
		return contents, versions
	}
	contents, versions := old()
	require.Equal(b.T, []string{string(fixtures.State("lineage", 2, 0)), string(fixtures.State("lineage", 1, 0))}, contents)
	require.NoError(b.T, versioned.DeleteVersion(ctx, versions[0]))
	remaining, _ := old()
	require.Equal(b.T, contents[1:], remaining)
	require.Equal(b.T, fixtures.State("lineage", 3, 0), b.Read(stateClient).Data)
}
