package estate

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/state"
)

// User is a writer or reader of a state, in the checkout or on the default branch.
type User struct {
	// Name is a writer's directory, or a reader's file and line.
	Name string
	// Dir is the directory of its stack in the checkout.
	Dir              string
	OnBranch, Writes bool
	// Chain is what it opens the state with. An empty one takes plaintext alone.
	Chain encryption.Chain
	// Backend is a writer's, as far as it can be evaluated.
	Backend stack.Backend

	// id is the same in both versions.
	id string
	// config is its stack, in its version.
	config *stack.Stack
	// follows is set for another target of the run, which gets its own edit in its own turn.
	follows bool
}

// own returns the methods that a reader has for its own state.
func (u User) own() []string {
	if u.Writes {
		return nil
	}
	return u.config.Encryption.Targets[encryption.State].Methods()
}

// Unknown may be a reader or writer of a state.
type Unknown struct {
	// Position is a file and line, or a location.
	Position, Cause string
	// Remedy says what would settle it.
	Remedy string
	// chain is what it opens states with, where that is known.
	chain encryption.Chain
}

func (u Unknown) String() string {
	return u.Position + ": " + strings.TrimPrefix(u.Cause, u.Position+": ")
}

// Users are all that use one state.
type Users struct {
	Known    []User
	Unknowns []Unknown
	// Branch names the default branch. It is empty if there is none to consider.
	Branch string
}

// Users returns who writes and reads a state, with the stack's own edits in the checkout.
func (s *Stack) Users(ctx context.Context, h *state.Handle) (Users, error) {
	users, err := s.checkoutUsers(ctx, s.files, s.Config(), placeOf(h))
	if err != nil {
		return users, err
	}
	theirs, err := s.branchUsers(ctx, placeOf(h), time.Time{})
	s.markNewer(ctx, &theirs, users)
	return users.with(theirs), err
}

// inCheckout reports whether the checkout has a user, or a version of it that a merge would keep.
func (u Users) inCheckout(user User) bool {
	return slices.ContainsFunc(u.Known, func(ours User) bool { return !ours.OnBranch && ours.id == user.id })
}

func (u Users) with(other Users) Users {
	unknowns := slices.Clone(u.Unknowns)
	for _, unknown := range other.Unknowns {
		if !slices.ContainsFunc(unknowns, func(known Unknown) bool { return known.String() == unknown.String() }) {
			unknowns = append(unknowns, unknown)
		}
	}
	return Users{slices.Concat(u.Known, other.Known), unknowns, cmp.Or(u.Branch, other.Branch)}
}

// checkoutUsers takes the files as a change leaves them, and own as the stack is in those.
func (s *Stack) checkoutUsers(ctx context.Context, files *stack.Files, own *stack.Stack, at place) (users Users, err error) {
	if !s.Detached() {
		if err := users.addWriter(s, writer{config: own, store: at.store, workspace: at.workspace}, s.Target.Dir, false); err != nil {
			return users, err
		}
	}
	if root := s.workTree(); root != "" {
		err = s.addOthers(&users, s.Estate.checkoutAt(ctx, root), files, at, false)
	}
	users.Unknowns = append(users.Unknowns, s.Estate.foreignReaders(ctx, at)...)
	return users, err
}

// branchUsers is empty where there is no default branch to consider.
func (s *Stack) branchUsers(ctx context.Context, at place, notBefore time.Time) (users Users, _ error) {
	root, has := s.hasBranch(at.store)
	if !has {
		return users, nil
	}
	b, err := s.Estate.defaultBranch(ctx, root, notBefore)
	if err != nil {
		return users, err
	}
	users.Branch = b.Name()
	if !s.Detached() {
		if err := s.addOwnOnBranch(ctx, &users, b, at); err != nil {
			return users, err
		}
	}
	return users, s.addOthers(&users, b.version, b.version.files, at, true)
}

// addOwnOnBranch takes the stack for a writer of its own states, even if the branch spells their location otherwise.
func (s *Stack) addOwnOnBranch(ctx context.Context, users *Users, b branch, at place) error {
	config, err := s.onBranch(ctx, b)
	w := writer{config: config, workspace: at.workspace}
	if err == nil {
		w.store = s.storeOn(b, config)
	}
	isOwn := at.store == s.Store && s.Estate.Scope.At == "" && s.Arrivals == nil
	names := w.store != nil && w.store.SameState(at.store, at.workspace)
	switch {
	case !isOwn && !names:
		return nil // The state is on its way here, and the branch still names its old location.
	case err == nil:
		err = users.addWriter(s, w, s.Target.Dir, true)
	}
	if err == nil || fault.Is(err, fault.Unmerged) || fault.Is(err, fault.Interrupted) {
		return err
	}
	return fault.New(fault.Unmerged, "%s does not have this stack in a form that can be run: %s", b.Name(), b.version.shown(err.Error())).WithHint(mergeHint)
}

func (u *Users) addWriter(s *Stack, w writer, dir string, onBranch bool) error {
	chain, err := w.chain(s.Keys.Keyring)
	user := User{Name: disk.Display(dir), Dir: dir, OnBranch: onBranch, Writes: true, Chain: chain, id: dir, config: w.config}
	if w.store != nil {
		user.Backend = w.store.Config
	}
	if err == nil {
		u.Known = append(u.Known, user)
	}
	return err
}

func (u *Users) addUnknown(v *version, position string, cause error) {
	remedy := cmp.Or(fault.HintOf(cause), "Make it evaluate before a plan.") + " Or apply that stack once, so that its state records what it reads."
	u.Unknowns = append(u.Unknowns, Unknown{Position: v.shown(position), Cause: v.shown(cause.Error()), Remedy: remedy})
}

// addWriters adds those of one version, but for one directory.
func (s *Stack) addWriters(users *Users, v *version, files *stack.Files, at place, onBranch bool, skip string) error {
	writers, err := v.writersAt(at)
	for _, w := range writers {
		dir := v.inCheckout(w.config.Dir())
		if dir == skip {
			continue
		}
		var err error
		follows := !onBranch && skip != "" && s.Estate.targetDirs[dir]
		if !onBranch && !follows {
			w.config, err = w.config.Reload(files)
			w.chains = nil
		}
		if err == nil {
			err = users.addWriter(s, w, dir, onBranch)
		}
		if err == nil {
			users.Known[len(users.Known)-1].follows = follows
		} else if !follows {
			users.addUnknown(v, disk.Display(dir), err)
		}
	}
	return err
}

// addOthers adds the writers in other directories, the readers and the unknowns of one version.
func (s *Stack) addOthers(users *Users, v *version, files *stack.Files, at place, onBranch bool) error {
	if err := s.addWriters(users, v, files, at, onBranch, s.Target.Dir); err != nil {
		return err
	}
	index, err := v.readers()
	if err != nil {
		return err
	}
	for _, read := range index.Of(at.asRead()) {
		chain, config, err := index.ChainOf(files, read)
		if err != nil {
			users.addUnknown(v, read.Position, err)
			continue
		}
		dir := v.inCheckout(read.Stack)
		id := strings.Join([]string{dir, read.Name, read.In}, "\n")
		users.Known = append(users.Known, User{Name: v.shown(read.Position), Dir: dir, OnBranch: onBranch, Chain: chain, id: id, config: config})
	}
	for _, u := range index.Unresolved {
		if u.MayBe(at.asRead(), at.store.Kind, at.store.Config.Args) {
			users.addUnknown(v, u.Position, u.Err)
			users.Unknowns[len(users.Unknowns)-1].chain = index.ChainOfUnresolved(files, u)
		}
	}
	for _, u := range index.Unseen {
		// A fetched module cannot know where on this disk a state lies.
		if v.inCheckout(u.Stack) != s.Target.Dir && !at.store.Traits.Local {
			users.Unknowns = append(users.Unknowns, Unknown{
				Position: v.shown(u.Position), Cause: "it calls fetched modules, and its state, which records what they read, cannot be opened (" + string(fault.ReasonOf(u.Err)) + ")",
				Remedy: "Use a login and variables that open that stack's state too. The command `status`, run in that stack, says what is missing.",
			})
		}
	}
	return nil
}
