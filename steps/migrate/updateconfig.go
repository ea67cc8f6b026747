package migrate

import (
	"cmp"
	"context"
	"slices"

	"github.com/tofuseal/tofuseal/internal/configedit"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/pins"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/state"
)

// updatePins comes before the backend's settings: with the pins alone, a rerun still finds the fenced source and redoes those.
func (m *migration) updatePins(ctx context.Context) error {
	s, arrivals := m.stack, m.arrivals(ctx)
	if err := ctx.Err(); err != nil {
		return err
	}
	if !s.Detached() {
		noted := s.EditLockFile(func(file *pins.File) { m.recordSources(file, arrivals) })
		if err := m.apply(noted, "old location noted in "+pins.FileName); err != nil {
			return err
		}
		if err := m.apply(s.EditLockFile(m.movePins), "pins updated"); err != nil {
			return err
		}
	}
	var arrived []*state.Handle
	seen := map[string]bool{}
	for _, mv := range m.moves {
		if !seen[mv.to.Location()] {
			seen[mv.to.Location()], arrived = true, append(arrived, mv.to)
		}
	}
	m.results.Next = s.MovedTo(arrived, arrivals)
	return nil
}

// planEdit decides whether the backend's settings follow the states. If they cannot, the stack is left pointing at a fence.
func (m *migration) planEdit(ctx context.Context) {
	s, to := m.stack, m.moves[0].to.Store
	switch {
	case m.To == "" || s.Detached():
	case m.destination == nil:
		if slices.ContainsFunc(m.moves, func(mv *move) bool { return !mv.inPlace() }) && !m.KeepSource && m.From == "" {
			m.unfinished = fault.New(fault.ManualEdit, "each workspace now has a backend of its own, which no one block can name").
				WithHint("Give each a backend config file, run `tofu init -reconfigure`, and check with `tofuseal status`. The settings of %s are:\n\n%s",
					m.moves[0].from.Name, stack.BackendText(to.Kind, to.Config.Args))
		}
	case len(m.changes) > 0:
		m.edits = true
	case estate.SameBackend(m.configured, to) || m.filesName(to):
	default:
		left := m.leftBehind(ctx)
		if m.edits = len(left) == 0; !m.edits && !m.KeepSource {
			m.unfinished = errLeftBehind(left)
		}
	}
}

func errLeftBehind(left []*state.Handle) error {
	return fault.New(fault.OtherLocations, "the backend was not edited, since the source still has the workspaces %s", state.Names(left)).
		WithHint("Until it is, tofu stops at the fence in those that have moved. Run the same command without --workspace.")
}

// filesName reports whether the files name a store already, and only what "tofu init" saved is behind.
func (m *migration) filesName(store *state.Store) bool {
	named, err := m.stack.WrittenStore(m.stack.Files())
	return err == nil && estate.SameBackend(named, store)
}

// leftBehind returns the workspaces that were not selected, and may still be live at
// the source. The placeholder that some backends make of the default one is not.
func (m *migration) leftBehind(ctx context.Context) []*state.Handle {
	return slices.DeleteFunc(slices.Clone(m.stack.All), func(h *state.Handle) bool {
		if m.results.Has(h) {
			return true
		}
		defer h.Close()
		snapshot, err := h.Read(ctx)
		return err == nil && (snapshot.MovedTo != "" || snapshot.Vacant())
	})
}

// apply saves an edit, and lets the stack go on with it.
func (m *migration) apply(change configedit.Func, what string) error {
	edit, err := m.stack.PlanEdit(change)
	if err == nil {
		err = edit.Save()
	}
	if edit.Saved() {
		m.results.NoteEdit(what)
	}
	return err
}

// conclude says what is left for a person, once the backend has been edited or has proved not to be editable.
func (m *migration) conclude(ctx context.Context) error {
	s, to := m.stack, m.moves[0].to.Store
	if m.unfinished != nil {
		return m.unfinished
	}
	block, moved := stack.BackendText(to.Kind, to.Config.Args), len(m.results.Next.Arrivals) > 0
	switch {
	case s.Detached() && (moved || len(m.changes) > 0):
		s.Estate.Console.Say("%s: its owner's backend block has to say this, followed by `tofu init -reconfigure`:\n\n%s", s.Name(), block)
	case m.KeepSource && moved && m.To != "" && !m.edits && !m.moves[0].renames():
		s.Estate.Console.Say("%s: the backend was not edited. The block for the copy of %s is:\n\n%s", s.Label(), m.moves[0].from.Name, block)
	}
	if m.destination == nil {
		return nil
	}
	if err := s.HideFences(ctx, to); err != nil || !m.edits {
		return err
	}
	_, withheld := stack.PublicArgs(to.Kind, to.Config.Args)
	for _, name := range withheld {
		if to.Kind.Type != m.configured.Kind.Type || !hclargs.Same(to.Config.Args[name], m.configured.Config.Args[name]) {
			s.Estate.Console.Warn("the backend's new settings leave out the secret %s. Give it to tofu and tofuseal through %s.", name, secretSource(to, name))
		}
	}
	return m.checkStorageKeyIsSet()
}

func secretSource(store *state.Store, name string) string {
	return cmp.Or(store.Kind.SecretVariables[name], "a backend config file")
}
