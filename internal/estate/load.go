package estate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/environments"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/internal/targets"
)

// Locate reads the configuration and the pins, and lists the workspaces, once. It reads no state.
func (s *Stack) Locate(ctx context.Context) error {
	if !s.located {
		s.located, s.err = true, cmp.Or(ctx.Err(), s.locate(ctx))
	}
	return s.err
}

// Prepare makes the stack ready for its first step.
func (s *Stack) Prepare(ctx context.Context) error {
	if s.Locate(ctx) == nil && !s.ready {
		s.ready = true
		s.findDestination()
		if s.err = s.parseKeys(); s.err == nil {
			s.err = s.selectStates()
		}
	}
	return s.err
}

func (s *Stack) locate(ctx context.Context) error {
	list := s.locateStack
	if s.Detached() {
		list = s.locateDetached
	}
	workspaces, err := list(ctx)
	if err != nil || s.Store == nil {
		return err
	}
	if err := s.readLockFile(); err != nil {
		return err
	}
	// A pinned workspace that the listing lacks is gone, which must not go unseen.
	listed := map[string]bool{}
	for _, pin := range s.ownPins() {
		workspaces = append(workspaces, pin.Workspace)
	}
	for _, workspace := range workspaces {
		if !listed[workspace] {
			listed[workspace] = true
			if _, err := s.AddState(workspace); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Stack) locateDetached(context.Context) (workspaces []string, err error) {
	if s.Keys.Config, err = stack.Detach(s.files, disk.Real("."), environments.Shared(s.Estate.Options.Inputs)); err != nil {
		return nil, err
	}
	var workspace string
	s.Store, workspace, err = s.OpenLocation(s.Target.Location)
	if at := s.Estate.Scope.At; err == nil && at != "" && s.Estate.Scope.To == "" {
		s.Store, workspace, err = s.OpenNamed(at, s.Store)
	}
	if err == nil {
		err = s.expectNewStorageKey()
	}
	return []string{cmp.Or(workspace, backends.DefaultWorkspace)}, err
}

func (s *Stack) locateStack(ctx context.Context) (workspaces []string, err error) {
	if err := s.LoadConfig(ctx); err != nil {
		return nil, err
	}
	if s.Estate.Scope.NeedsNoState {
		return nil, nil
	}
	if s.Store, err = s.ConfiguredStore(); err != nil {
		return nil, err
	}
	at, named := s.Estate.Scope.At, s.Estate.Options.Workspaces
	if strings.Contains(at, WorkspacePlaceholder) {
		if len(named) == 0 {
			return nil, fault.New(fault.Usage, "with %s in --from, nothing lists the workspaces", WorkspacePlaceholder).
				WithHint("Name each with --workspace.")
		}
		return slices.Sorted(slices.Values(named)), nil
	}
	if at != "" {
		var only string
		if s.Store, only, err = s.OpenNamed(at, s.Store); err != nil || only != "" {
			return []string{only}, err
		}
	}
	if err := s.expectNewStorageKey(); err != nil {
		return nil, err
	}
	workspaces, err = s.Store.Workspaces(ctx)
	if s.unlisted = fault.Is(err, fault.PermissionDenied) && len(named) > 0; s.unlisted {
		return slices.Sorted(slices.Values(named)), nil
	}
	if err != nil {
		return nil, fmt.Errorf("cannot list the workspaces: %w", err)
	}
	return workspaces, nil
}

// LoadConfig reads the stack's configuration, and contacts no backend.
func (s *Stack) LoadConfig(ctx context.Context) (err error) {
	if s.Directory == nil {
		if s.Directory, err = s.Estate.findEnvironments(ctx, s.files, s.Target); err != nil {
			return err
		}
		chosen, err := s.Directory.only(s.Estate.Options.Environments)
		if err != nil {
			return err
		}
		s.env, s.Environment = chosen, chosen.Name
	}
	// Most stacks have one environment, for which the directory is loaded already.
	if len(s.Directory.List) == 1 && s.env.Inputs.Saved == stack.SavedIfAlone {
		s.original = s.Directory.config
	} else {
		s.original, err = s.Directory.load(s.files, s.env)
	}
	// A step needs the key before it makes the edit that writes it.
	if s.Keys.Config = s.original; err == nil && s.Estate.Options.Inputs.WriteKey {
		s.Keys.Config, _, err = s.original.WriteKey(s.files.Draft())
	}
	return err
}

// ConfiguredStore opens what the backend block names.
func (s *Stack) ConfiguredStore() (*state.Store, error) {
	config, err := s.Config().Backend(s.files)
	if err != nil {
		return nil, err
	}
	return s.Estate.states.Open(config, s.Config().Dir())
}

func (s *Stack) parseKeys() (err error) {
	hasOwn := len(s.duplicates) < len(s.All)
	if s.follows != nil && hasOwn && strings.Contains(s.Estate.Options.Keys.Key+s.Estate.Scope.To, targets.StackPlaceholder) {
		return fault.New(fault.Usage, "%s has no one meaning here, because %s has some of these states and not all", targets.StackPlaceholder, s.follows.Name).
			WithHint("Nothing was changed here. Give the two stacks a key and a location without %s.", targets.StackPlaceholder)
	}
	var workspaces []string
	for _, h := range s.All {
		workspaces = append(workspaces, h.Name)
	}
	s.Keys.Given, err = s.Estate.Options.Keys.Parse(s.Keys.Keyring, s.placeholder(), workspaces)
	return err
}

func (s *Stack) selectStates() error {
	named := s.Estate.Options.Workspaces
	s.States = slices.DeleteFunc(slices.Clone(s.All), func(h *state.Handle) bool { return len(named) > 0 && !slices.Contains(named, h.Name) })
	for _, name := range named {
		if s.State(name) != nil || s.mayBeNew {
			continue
		}
		if !s.Estate.Scope.AddsWorkspaces {
			return fault.New(fault.NotFound, "there is no workspace %q", name).WithHint("The workspaces are: %s.", state.Names(s.All))
		}
		h, err := s.AddState(name)
		if err != nil {
			return err
		}
		s.States = append(s.States, h)
	}
	return nil
}
