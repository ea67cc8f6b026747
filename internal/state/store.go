package state

import (
	"context"
	"slices"
	"sync"

	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/stack"
)

// Store is an open backend, with the settings that it came from.
type Store struct {
	// Kind describes the backend's arguments. Its functions that open a store are nil.
	Kind   backends.Kind
	Config stack.Backend
	Traits backends.Traits
	// Named is the --to or --from that led here, if one did.
	Named string
	// LockingUnknown is as in backends.Address.
	LockingUnknown string

	backend  backends.Backend
	services *Services
	isBucket bool
	// ids has a backups.StateID for each workspace that was asked about.
	ids sync.Map
}

// Open contacts nothing. Relative paths start in dir.
func (s *Services) Open(config stack.Backend, dir string) (*Store, error) {
	return s.open(config, backends.Settings{Dir: dir})
}

// OpenWithAlternate is Open with backends.Settings.Alternate.
func (s *Services) OpenWithAlternate(config stack.Backend, dir string, alternate hclargs.Values) (*Store, error) {
	return s.open(config, backends.Settings{Dir: dir, Alternate: alternate})
}

func (s *Services) open(config stack.Backend, settings backends.Settings) (*Store, error) {
	kind, err := s.Backends.ByType(config.Type)
	if err != nil {
		return nil, err
	}
	settings.Args, settings.Cache = config.Args, s.Cache
	backend, err := kind.Open(settings)
	if err != nil && config.Position != "" {
		wrapped := fault.New(fault.ReasonOf(err), "%s: backend %q: %w", config.Position, config.Type, err)
		if fault.HintOf(err) == "" && !config.Spells(kind) {
			wrapped = wrapped.WithHint("If the block is partial, pass the rest with --backend-config, as you do to `tofu init`.")
		}
		err = wrapped
	}
	if err != nil {
		return nil, err
	}
	store := &Store{Kind: kind, Config: config, Traits: backend.Traits(), backend: backend, services: s, isBucket: kind.OpenBucket != nil}
	store.Kind.Open, store.Kind.OpenBucket = nil, nil
	return store, nil
}

// OpenAddress opens what a URL stands for.
func (s *Services) OpenAddress(address backends.Address, dir string) (*Store, error) {
	store, err := s.open(stack.Backend{Type: address.Type, Args: address.Defaults.With(address.Args)}, backends.Settings{Dir: dir, FromURL: true})
	if err == nil {
		store.LockingUnknown = address.LockingUnknown
	}
	return store, err
}

// ParseLocation reads a URL or a path.
func (s *Services) ParseLocation(location string) (backends.Address, error) {
	kind, u, err := s.Backends.Resolve(location)
	if err != nil {
		return backends.Address{}, err
	}
	return kind.ParseURL(u)
}

// Workspaces lists what tofu would.
func (s *Store) Workspaces(ctx context.Context) ([]string, error) { return s.backend.Workspaces(ctx) }

// KeepsDeletedWorkspaces reports whether the store has the history of a workspace that was deleted.
func (s *Store) KeepsDeletedWorkspaces() bool {
	_, keeps := s.backend.(backends.DeletedWorkspaceLister)
	return keeps
}

// RecordedWorkspaces includes those that have only old versions. It is empty unless KeepsDeletedWorkspaces.
func (s *Store) RecordedWorkspaces(ctx context.Context) ([]string, error) {
	if lister, ok := s.backend.(backends.DeletedWorkspaceLister); ok {
		return lister.RecordedWorkspaces(ctx)
	}
	return nil, nil
}

// Neighbours returns the locations of what may be states in the same bucket or organization. It is empty where the store has no such list.
func (s *Store) Neighbours(ctx context.Context) ([]string, error) {
	if lister, ok := s.backend.(backends.NeighbourLister); ok {
		return lister.Neighbours(ctx)
	}
	return nil, nil
}

// Locks returns the arguments that each make tofu take a lock, where a backend has a choice of them.
func Locks(kind backends.Kind, args hclargs.Values) hclargs.Values {
	locks := hclargs.Values{}
	for _, name := range kind.LockArgs {
		value, _ := args[name].Unmark()
		if !value.IsNull() && !slices.ContainsFunc([]cty.Value{cty.False, cty.StringVal("false"), cty.StringVal("")}, value.RawEquals) {
			locks[name] = value
		}
	}
	return locks
}

// ID returns where a workspace's state is, or would be.
func (s *Store) ID(workspace string) (backups.StateID, error) {
	if id, known := s.ids.Load(workspace); known {
		return id.(backups.StateID), nil
	}
	client, err := s.backend.StateClient(workspace)
	if err != nil {
		return backups.StateID{}, err
	}
	id := backups.StateID{Location: client.Location(), Server: s.Traits.Server}
	s.ids.Store(workspace, id)
	return id, nil
}

// SameState reports whether both stores keep a workspace in one place.
func (s *Store) SameState(other *Store, workspace string) bool {
	first, firstErr := s.ID(workspace)
	second, secondErr := other.ID(workspace)
	return firstErr == nil && secondErr == nil && first == second
}

// Fixed reports whether the stack's directory serves this location alone.
func (s *Store) Fixed() bool { return s.Config.Fixed(s.Kind) }
