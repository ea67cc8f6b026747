package steps

import (
	"cmp"
	"strings"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
)

// planMoves pairs each state with its place at the destination. whole is the
// backend that has them all, or nil if each goes to one of its own.
func (s *Subject) planMoves(present []*State) (moves []*move, whole *store, err error) {
	var only string
	switch {
	case s.To == "":
		whole, err = s.configuredStore()
	case !strings.Contains(s.To, workspaceHolder):
		whole, only, err = s.namedStore(s.To, s.store)
	}
	if err != nil {
		return nil, nil, err
	}
	taken := map[string]bool{}
	for _, from := range present {
		to, err := s.arrivalOf(from, whole, only)
		if err != nil {
			return nil, nil, err
		}
		if taken[to.stateClient.Location()] {
			return nil, nil, severalIntoOne(present)
		}
		taken[to.stateClient.Location()] = true
		moves = append(moves, &move{from: from, to: to})
	}
	return moves, whole, nil
}

func (s *Subject) arrivalOf(from *State, whole *store, only string) (*State, error) {
	switch {
	case whole == nil:
		return s.ownState(s.To, from.name())
	case s.stack.Detached && backends.IsURL(s.To):
		return s.newState(whole, cmp.Or(only, backends.DefaultWorkspace))
	case only != "":
		to, err := s.newState(whole, only)
		if err == nil && from.isDefault() && !to.isDefault() {
			return nil, fault.New(fault.Usage, "%s is the workspace %q, so tofu would find the stack's default workspace empty", to.shown(), only).
				WithHint("Nothing was changed. Give the backend's own URL, with no workspace in it, as in gs://BUCKET/PREFIX.")
		}
		return to, err
	}
	// The only state of a backend has whatever name its server needs.
	if from.isDefault() {
		if to, err := s.newState(whole, backends.DefaultWorkspace); err == nil || from.name() == backends.DefaultWorkspace {
			return to, err
		}
	}
	to, err := s.newState(whole, from.name())
	if !fault.Is(err, fault.Unsupported) {
		return to, err
	}
	// A backend that has other workspaces is refusing this one's name.
	if _, otherErr := whole.StateClient("other"); otherErr == nil {
		return nil, err
	}
	if len(s.states) > 1 {
		return nil, severalIntoOne(s.states)
	}
	return s.newState(whole, backends.DefaultWorkspace)
}

// isDefault reports whether tofu uses the state when no workspace is selected.
func (st *State) isDefault() bool {
	if st.alias != "" {
		return st.alias == backends.DefaultWorkspace
	}
	stateClient, err := st.store.StateClient(backends.DefaultWorkspace)
	return err == nil && stateClient.Location() == st.stateClient.Location()
}

func severalIntoOne(states []*State) error {
	return fault.New(fault.Usage, "the destination holds one state, and the stack has the workspaces %s", workspaceNames(states)).
		WithHint("Nothing was changed. Put %s in --to, or move one with --workspace.", workspaceHolder)
}

// checkVersionFor refuses a backend block that required_version rules out.
func (s *Subject) checkVersionFor(to *store) error {
	for name, since := range to.kind.ArgumentsSince {
		if value := to.config.Args[name]; value.IsNull() || sameValue(value, s.store.config.Args[name]) {
			continue
		}
		warning, err := s.stack.CheckVersion(encryption.NewFeature("the backend argument "+name, since))
		if err != nil {
			return err
		}
		if warning != "" {
			s.warn("%s.", warning)
		}
	}
	return nil
}
