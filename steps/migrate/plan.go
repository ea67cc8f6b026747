package migrate

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/state"
)

// move is one workspace on its way, and what is left to do for it.
type move struct {
	from, to *state.Handle
	action
	// rewrites is set for a state that stays in its place, and gets other settings.
	rewrites bool
	held     *state.Held
}

func (mv *move) renames() bool {
	return !mv.inPlace() && estate.SameBackend(mv.from.Store, mv.to.Store)
}

func (mv *move) inPlace() bool { return mv.from.ID() == mv.to.ID() }

func (mv *move) pair() state.Move {
	return state.Move{From: mv.from, To: mv.to, Fence: mv.fences, Held: mv.held}
}

func (mv *move) changesKey() bool {
	primary, _ := mv.to.Keys.Primary()
	return mv.copies && !primary.Plain() && !mv.from.IsUnder(primary)
}

// plan pairs each state with its place at the destination.
func (m *migration) plan(ctx context.Context, present []*state.Handle) (err error) {
	if m.configured = m.stack.Store; m.From != "" {
		if m.configured, err = m.stack.ConfiguredStore(); err != nil {
			return err
		}
	}
	var only string
	switch {
	case m.To == "":
		m.destination = m.configured
	case !strings.Contains(m.To, estate.WorkspacePlaceholder):
		if m.destination, only, err = m.stack.OpenNamed(m.To, m.stack.Store); err != nil {
			return err
		}
	}
	if only != "" && m.ToWorkspace != "" && only != m.ToWorkspace && !m.destination.Traits.FencedByLock {
		return fault.New(fault.Usage, "--to names the workspace %q, and --to-workspace %q", only, m.ToWorkspace)
	}
	if only == "" {
		if err := m.findRename(ctx, present[0]); err != nil {
			return err
		}
	}
	taken := map[string]bool{}
	for _, from := range present {
		to, err := m.destinationOf(from, only)
		if err != nil {
			return err
		}
		// A fence that points elsewhere is passed over, and takes no place.
		if movedTo := from.Snapshot().MovedTo; movedTo == "" || movedTo == (state.Move{From: from, To: to}).FenceText() {
			if taken[to.Location()] {
				return severalIntoOne(present)
			}
			taken[to.Location()] = true
		}
		m.moves = append(m.moves, &move{from: from, to: to})
	}
	if m.destination == nil && len(m.stack.All) == 1 && present[0].Name == backends.DefaultWorkspace && m.ToWorkspace == "" {
		m.destination = m.moves[0].to.Store
	}
	if m.destination == nil || m.From != "" || m.To == "" {
		return nil
	}
	return m.checkVersion()
}

// destinationOf takes the workspace that the destination's URL names, if it names one.
func (m *migration) destinationOf(from *state.Handle, only string) (*state.Handle, error) {
	s := m.stack
	switch {
	case m.destination == nil:
		return s.OpenOwnBackend(m.To, cmp.Or(m.ToWorkspace, from.Name))
	case m.ToWorkspace != "":
		return s.NewHandle(m.destination, m.ToWorkspace)
	case s.Detached() && backends.IsURL(m.To) && !strings.Contains(m.To, estate.KeyPlaceholder):
		return s.NewHandle(m.destination, cmp.Or(only, backends.DefaultWorkspace))
	case only != "":
		to, err := s.NewHandle(m.destination, only)
		renames := len(s.Estate.Options.Workspaces) == 1 && estate.SameBackend(m.destination, s.Store)
		if err == nil && isDefault(from) && !isDefault(to) && !renames {
			return nil, fault.New(fault.Usage, "%s is the workspace %q, so tofu would find the stack's default workspace empty", to, only).
				WithHint("Nothing was changed. Give the backend's own URL, with no workspace in it, as in gs://BUCKET/PREFIX. "+
					"To rename the workspace, pass --workspace default --to-workspace %s.", only)
		}
		return to, err
	}
	// The only state of a backend has whatever name its server needs.
	if isDefault(from) {
		if to, err := s.NewHandle(m.destination, backends.DefaultWorkspace); err == nil || from.Name == backends.DefaultWorkspace {
			return to, err
		}
	}
	to, err := s.NewHandle(m.destination, from.Name)
	if !fault.Is(err, fault.Unsupported) {
		return to, err
	}
	// A backend that has other workspaces is refusing this one's name.
	if _, otherErr := m.destination.ID("other"); otherErr == nil {
		return nil, err
	}
	if from.Snapshot().MovedTo == "" && slices.ContainsFunc(s.States, func(h *state.Handle) bool { return h != from && h.Snapshot().MovedTo == "" }) {
		return nil, severalIntoOne(s.States)
	}
	return s.NewHandle(m.destination, backends.DefaultWorkspace)
}

// isDefault reports whether tofu uses the state when no workspace is selected.
func isDefault(h *state.Handle) bool {
	if h.Name != h.Workspace {
		return h.Name == backends.DefaultWorkspace
	}
	id, err := h.Store.ID(backends.DefaultWorkspace)
	return err == nil && id == h.ID()
}

func severalIntoOne(states []*state.Handle) error {
	return fault.New(fault.Usage, "the destination holds one state, and the stack has the workspaces %s", state.Names(states)).
		WithHint("Nothing was changed. Put %s in --to, or move one with --workspace.", estate.WorkspacePlaceholder)
}

// checkVersion refuses a backend block that required_version rules out.
func (m *migration) checkVersion() error {
	for name, since := range m.destination.Kind.ArgumentsSince {
		if value := m.destination.Config.Args[name]; value.IsNull() || hclargs.Same(value, m.stack.Store.Config.Args[name]) {
			continue
		}
		warning, err := m.stack.Config().CheckVersion(encryption.NewFeature("the backend argument "+name, since))
		if err != nil {
			return err
		}
		if warning != "" {
			m.stack.Estate.Console.Warn("%s.", warning)
		}
	}
	return nil
}
