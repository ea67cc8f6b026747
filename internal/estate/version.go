package estate

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/readers"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/internal/targets"
	"github.com/tofuseal/tofuseal/internal/workers"
)

// version is a work tree as the checkout has it, or as the default branch does.
type version struct {
	// root is where its files are, and checkout the work tree that it is a version of.
	root, checkout string
	files          *stack.Files
	// readers and writers are found once, when they are first asked for.
	readers func() (*readers.Index, error)
	writers func() (map[string][]writer, error)
}

func (e *Estate) newVersion(ctx context.Context, root, checkout string, files *stack.Files) *version {
	v := &version{root: root, checkout: checkout, files: files}
	v.readers = sync.OnceValues(func() (*readers.Index, error) { return e.indexReaders(ctx, v) })
	v.writers = sync.OnceValues(func() (map[string][]writer, error) { return e.indexWriters(ctx, v) })
	return v
}

// checkoutAt returns a work tree as the run found it.
func (e *Estate) checkoutAt(ctx context.Context, root string) *version {
	v, _ := memo.Get(e.Cache, root, func() (*version, error) {
		// The first to ask may hold memory or a lock, and everybody else waits for the answer.
		return e.newVersion(limits.Unbudgeted(ctx), root, root, e.Editor.Original), nil
	})
	return v
}

// inCheckout returns the checkout's path for one of this version's.
func (v *version) inCheckout(path string) string {
	return filepath.Join(v.checkout, disk.Relative(v.root, path))
}

// fromCheckout returns this version's path for one of the checkout's.
func (v *version) fromCheckout(path string) string {
	return filepath.Join(v.root, disk.Relative(v.checkout, path))
}

// targetFor returns this version's directory for a target in the checkout.
func (v *version) targetFor(t targets.Target) targets.Target {
	t.Dir, t.Base = v.fromCheckout(t.Dir), v.root
	return t
}

// pathsInCheckout returns the checkout's paths for files of this version, with symlinks followed.
func (v *version) pathsInCheckout(files []string) (paths []string) {
	for _, path := range stack.RealPaths(files) {
		if disk.Within(v.root, path) {
			path = v.inCheckout(path)
		}
		paths = append(paths, path)
	}
	return paths
}

// shown replaces the version's own paths in a message.
func (v *version) shown(text string) string {
	if v.root == v.checkout {
		return text
	}
	return strings.ReplaceAll(text, v.root+string(filepath.Separator), "")
}

// indexWriters maps locations to the stacks that name them: each stack by that of its default workspace,
// and by that of any other. Of the Terragrunt units, which take a process each, it has only the run's targets.
func (e *Estate) indexWriters(ctx context.Context, v *version) (map[string][]writer, error) {
	tree, err := e.Tree(v.root)
	if err != nil {
		return nil, err
	}
	dirs, _ := tree.Stacks()
	found := make([][]writer, len(dirs))
	workers.Each(dirs, e.Pool.Size(), func(i int, dir string) {
		if stack.IsUnit(dir) && (v.root != v.checkout || !e.targetDirs[dir]) {
			return
		}
		if d, err := e.findEnvironments(ctx, v.files, targets.Target{Dir: dir, Base: v.root, Found: true}); err == nil {
			found[i] = e.writersOf(v.files, d)
		}
	})
	index := map[string][]writer{}
	for _, w := range slices.Concat(found...) {
		if w.store == nil {
			continue
		}
		w.chains = &memo.Cache{}
		for _, id := range backendID(w.store) {
			if id.Location != "" {
				index[id.Location] = append(index[id.Location], w)
			}
		}
	}
	return index, ctx.Err()
}

// writersAt returns the stacks that keep a workspace in that very place.
func (v *version) writersAt(at place) (found []writer, _ error) {
	index, err := v.writers()
	for _, w := range slices.Concat(index[at.id.Location], index[at.family]) {
		for _, workspace := range slices.Compact([]string{at.workspace, backends.DefaultWorkspace}) {
			if id, err := w.store.ID(workspace); err == nil && id == at.id {
				w.workspace = workspace
				found = append(found, w)
			}
		}
	}
	return slices.CompactFunc(found, func(a, b writer) bool { return a.config == b.config }), err
}

func (w writer) chain(keyring *encryption.Keyring) (encryption.Chain, error) {
	return memo.Get(cmp.Or(w.chains, &memo.Cache{}), w.workspace, func() (encryption.Chain, error) {
		return keyring.Chain(w.config.Encryption, encryption.State, w.config.EvalScope(w.workspace))
	})
}

// place is where a state is, whether or not the run has read it.
type place struct {
	id        backups.StateID
	workspace string
	// family is where its backend would keep some other workspace.
	family string
	store  *state.Store
}

func placeIn(store *state.Store, workspace string) (at place, err error) {
	at = place{workspace: workspace, family: backendID(store)[1].Location, store: store}
	at.id, err = store.ID(workspace)
	return at, err
}

func placeOf(h *state.Handle) place {
	at, _ := placeIn(h.Store, h.Workspace) // The handle could be made.
	return at
}

func (at place) asRead() readers.State {
	return readers.State{Workspace: at.workspace, Location: at.id.Location, Server: at.id.Server}
}
