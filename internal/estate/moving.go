package estate

import (
	"cmp"
	"context"
	"slices"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/keys"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/internal/targets"
)

// Displaced names the stacks and environments whose backend an edit would change, although they are not among those
// that move. One that has no state yet loses nothing by that. One that cannot be evaluated counts if it may use the files.
func Displaced(ctx context.Context, moving []*Stack, draft *stack.Files) (names []string, _ error) {
	first, changed := moving[0], draft.Paths()
	e := first.Estate
	var dirs []string
	for _, s := range moving {
		dirs = append(dirs, s.Target.Dir)
	}
	// Any stack may be given a file that is in none of these.
	isOutside := func(path string) bool {
		return !slices.ContainsFunc(dirs, func(dir string) bool { return disk.Within(dir, path) })
	}
	passedAround := slices.ContainsFunc(changed, func(path string) bool { return isOutside(path) && !stack.IsConfigFile(path) })
	tree, err := e.Tree(first.tree())
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(changed, func(path string) bool { return isOutside(path) || len(tree.Sharers(path)) > 1 }) {
		all, _ := tree.Stacks()
		dirs = append(dirs, slices.DeleteFunc(all, stack.IsUnit)...)
	}
	slices.Sort(dirs)
	for _, dir := range slices.Compact(dirs) {
		for _, other := range first.everyEnvironmentIn(ctx, dir, moving) {
			isOther := func(s *Stack) bool { return s.Target.Dir == dir && s.Environment == other.Environment }
			if !slices.ContainsFunc(moving, isOther) && other.isDisplaced(ctx, draft, passedAround) {
				names = append(names, other.Label())
			}
		}
	}
	return names, ctx.Err()
}

// everyEnvironmentIn returns stacks that have not been located. It is empty for a directory that tofu could not load either.
func (s *Stack) everyEnvironmentIn(ctx context.Context, dir string, known []*Stack) (all []*Stack) {
	e, target := s.Estate, s.targetInTree(dir)
	var d *Directory
	if i := slices.IndexFunc(known, func(other *Stack) bool { return other.Target.Dir == dir }); i >= 0 {
		d = known[i].Directory
	} else if d, _ = memo.Get(e.Cache, target, func() (*Directory, error) { return e.findEnvironments(ctx, e.Editor.Original, target) }); d == nil {
		return nil
	}
	for _, env := range d.List {
		if !env.OnlySaved {
			other := e.NewStack(target)
			other.Directory, other.env, other.Environment = d, env, env.Name
			all = append(all, other)
		}
	}
	return all
}

func (s *Stack) isDisplaced(ctx context.Context, draft *stack.Files, passedAround bool) bool {
	current := s.Estate.Editor.Current
	config, err := s.Directory.load(current, s.env)
	if err != nil {
		config = s.Directory.config
	}
	usesFiles := slices.ContainsFunc(config.BackendFiles(current), draft.Overlays)
	before, beforeErr := config.WrittenBackend(current)
	var store *state.Store
	if err = cmp.Or(err, beforeErr); err == nil {
		store, err = s.Estate.states.Open(before, config.Dir())
	}
	if err != nil || !usesFiles {
		return usesFiles || err != nil && passedAround
	}
	if config, err = config.Reload(draft); err != nil {
		return true
	}
	after, err := config.WrittenBackend(draft)
	if err == nil && after.Type == before.Type && len(stack.ChangedArgs(before.Args, after.Args)) == 0 {
		return false
	}
	return s.mayHaveLiveState(ctx, store)
}

func (s *Stack) mayHaveLiveState(ctx context.Context, store *state.Store) bool {
	workspaces, err := store.Workspaces(ctx)
	return err != nil || slices.ContainsFunc(workspaces, func(workspace string) bool {
		h, err := s.NewHandle(store, workspace)
		if err != nil {
			return true
		}
		defer h.Close()
		// A fence counts: it tells that stack's users to edit, where an empty place would let them apply.
		snapshot, err := h.Read(ctx)
		return err != nil || !snapshot.Vacant()
	})
}

// FormerStates returns where a state may have been before it moved: the locations that the lock file has
// noted, and what the default branch and "tofu init" still name. It reads none of them.
func (s *Stack) FormerStates(ctx context.Context, h *state.Handle) (formers []*state.Handle) {
	for _, record := range s.Sources() {
		if former, err := s.OpenSource(record); err == nil {
			formers = append(formers, former)
		}
	}
	var named []stack.Backend
	if saved, ok := s.Config().SavedBackend(); ok {
		named = append(named, saved)
	}
	writers, _, _ := s.BackendsOf(ctx, h) // Without the branch, the other traces have to do.
	for _, w := range writers {
		if w.OnBranch && w.Dir == s.Target.Dir {
			named = append(named, w.Backend)
		}
	}
	for _, backend := range named {
		if store, err := s.Estate.states.Open(backend, s.Config().Dir()); err == nil {
			if former, err := s.NewHandle(store, h.Workspace); err == nil {
				formers = append(formers, former)
			}
		}
	}
	return formers
}

// OpenNeighbour opens a location that a store has listed, with that store's settings.
func (s *Stack) OpenNeighbour(location string, like *state.Store) (*state.Handle, error) {
	store, only, err := s.openURL(location, like, false)
	if err != nil {
		return nil, err
	}
	return s.NewHandle(store, cmp.Or(only, backends.DefaultWorkspace))
}

// NamedBackend is the backend of one stack that writes a state.
type NamedBackend struct {
	Name, Dir string
	OnBranch  bool
	Backend   stack.Backend
}

// BackendsOf returns the backends of a state's writers, and the name of the default branch, if there is one to consider.
func (s *Stack) BackendsOf(ctx context.Context, h *state.Handle) (writers []NamedBackend, branch string, _ error) {
	users, err := s.Users(ctx, h)
	for _, user := range users.Known {
		if user.Writes {
			writers = append(writers, NamedBackend{user.Name, user.Dir, user.OnBranch, user.Backend})
		}
	}
	return writers, users.Branch, err
}

// WrittenStore opens what the stack names in files, whatever "tofu init" has saved.
func (s *Stack) WrittenStore(files *stack.Files) (*state.Store, error) {
	config, err := s.Config().Reload(files)
	if err != nil {
		return nil, err
	}
	written, err := config.WrittenBackend(files)
	if err != nil {
		return nil, err
	}
	return s.Estate.states.Open(written, config.Dir())
}

// savedHasMoved reports whether a migration has left the location that "tofu init" saved: it holds nothing but fences,
// or a fence that names one of the directory's environments. migrate sees to a workspace that was created there since.
func (e *Estate) savedHasMoved(ctx context.Context, t targets.Target, d *Directory) bool {
	saved, _ := d.config.SavedBackend()
	store, err := e.states.Open(saved, t.Dir)
	if err != nil {
		return false
	}
	workspaces, err := store.Workspaces(ctx)
	fenced, live, writers := false, err != nil, e.writersOf(e.Editor.Original, d)
	for _, workspace := range workspaces {
		h, err := store.Handle(workspace, keys.Set{}, state.Target{})
		if err != nil {
			return false
		}
		snapshot, err := h.Read(ctx)
		h.Close()
		fenced, live = fenced || snapshot.MovedTo != "", live || err != nil || snapshot.Exists && snapshot.MovedTo == ""
		if snapshot.MovedTo != "" && slices.ContainsFunc(writers, func(w writer) bool {
			if w.store == nil || w.env.OnlySaved {
				return false
			}
			id, _ := w.store.ID(workspace)
			return id.Location == snapshot.MovedTo
		}) {
			return true
		}
	}
	return fenced && !live
}
