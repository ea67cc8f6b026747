package sweep

import (
	"os"
	"path/filepath"

	"github.com/stretchr/testify/require"
)

// requireWhole checks that each state is wholly old or wholly new, or new if the command is done.
func (s scenario) requireWhole(w *world, done bool) {
	if s.whole != nil {
		s.whole(w, done)
		return
	}
	t := w.t
	store, chain := w.configured()
	backedUp := w.backedUp()
	for _, workspace := range w.workspaces {
		before := view{payload: string(s.before.payload(workspace)), method: s.before.method}
		after := view{payload: string(s.after.payload(workspace)), method: s.after.method}
		live := w.see(store, workspace, chain)
		if s.moves != stays {
			s.requireMoved(w, workspace, before, after, done)
		}
		if done {
			require.Equal(t, after, live)
		}
		live.locked, live.fenced = false, false
		require.Contains(t, []view{before, after}, live)
		if live.payload != before.payload && w.purgeable == nil && w.retirable == nil {
			require.Contains(t, backedUp, before.payload, "the state was replaced with no backup")
		}
	}
	if path := s.backupFile(w); path != "" {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		kept := w.open(w.chain(newKey, oldKey, plain), content)
		require.Equal(t, string(earlier.payload("default")), kept.payload)
		if done && s.moves == stays && s.after.method != plain {
			require.Equal(t, s.after.method, kept.method)
		}
		if s.moves == stays && s.after.method != plain && (done || s.before.method != plain) {
			w.requireNoSecretIn(filepath.Dir(path))
		}
	}
	if s.isRead(w) {
		s.requireReaderWorks(w, chain, done)
	}
	if w.purgeable != nil {
		w.requirePurgedIntoBackups(done)
	}
	if w.retirable != nil {
		w.requireNothingLost(done)
	}
	w.requireNoSecretIn(w.dir)
	if !done {
		return
	}
	var methods []string
	for _, method := range chain {
		methods = append(methods, method.Address())
	}
	require.Equal(t, s.after.chain, methods)
	if s.check != nil {
		s.check(w)
	}
}

func (s scenario) requireMoved(w *world, workspace string, before, after view, done bool) {
	keys := w.chain(newKey, oldKey, plain)
	source, destination := w.see(w.store, workspace, keys), w.see(w.destination, workspace, keys)
	require.Equal(w.t, before.payload, source.payload)
	if done {
		require.Equal(w.t, view{before.payload, before.method, true, false}, source)
		listed, err := w.backend(w.destination.Type, w.destination.Args).Workspaces(w.t.Context())
		require.NoError(w.t, err)
		require.Equal(w.t, w.workspaces, listed)
	}
	var former view
	if s.occupant != nil {
		former = view{payload: string(s.occupant.payload(workspace)), method: s.occupant.method}
		require.Contains(w.t, append(w.backedUp(), destination.payload), former.payload, "the destination was replaced with no backup")
	}
	// A lock that is a fence is taken before the copy.
	if destination.locked = false; destination != former || source.fenced && !w.backend(w.store.Type, w.store.Args).Traits().FencedByLock {
		require.Equal(w.t, after, destination)
	}
}
