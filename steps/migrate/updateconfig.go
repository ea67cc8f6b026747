package migrate

import (
	"cmp"
	"context"
	"slices"

	"github.com/tofuseal/tofuseal/internal/configedit"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/pins"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/state"
)

// updateConfig makes the pins and the backend block name the destination. The pins
// come first: with them alone, a rerun still finds the fenced source and redoes the block.
func (m *migration) updateConfig(ctx context.Context) error {
	s, left, arrivals := m.stack, m.leftBehind(ctx), m.arrivals(ctx)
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
	for _, mv := range m.moves {
		arrived = append(arrived, mv.to)
	}
	defer func() { m.results.Next = s.MovedTo(arrived, arrivals) }()

	to, console := arrived[0].Store, s.Estate.Console
	switch block := stack.BackendText(to.Kind, to.Config.Args); {
	case m.To == "" || len(arrivals) == 0:
		return s.HideFences(ctx, to)
	case m.destination == nil:
		console.Say("%s: each workspace now has a backend of its own, so the block was not edited. That of %s is:\n\n%s", s.Name(), m.moves[0].from.Name, block)
	case s.Detached():
		console.Say("%s: its owner's backend block has to say this, followed by `tofu init -reconfigure`:\n\n%s", s.Name(), block)
	case len(left) > 0:
		console.Warn("%s: the backend block was not edited, since the source still has the workspaces %s. The block for the destination is:\n\n%s",
			s.Name(), state.Names(left), block)
	default:
		return m.editBackend(ctx)
	}
	return nil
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
		return err == nil && (!snapshot.Exists || snapshot.MovedTo != "" || snapshot.Blank && snapshot.Serial <= 1)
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

func (m *migration) editBackend(ctx context.Context) (err error) {
	s, now, to := m.stack, m.stack.Store, m.destination
	if m.From != "" {
		if now, err = s.ConfiguredStore(); err != nil {
			return err
		}
		if now.SameState(to, m.moves[0].to.Workspace) {
			return s.HideFences(ctx, to)
		}
	}
	next := "Commit the configuration, and run `tofu init -reconfigure` in every checkout."
	err = m.apply(func(draft *stack.Files, in *stack.Stack) (*stack.Stack, error) {
		// With a block that names them, "tofu init" would ask to move these states onto themselves.
		if s.IsImplicit(to) {
			if edited, err := in.RemoveBackend(draft, now.Config, now.Kind); edited != nil || err != nil {
				next = "Commit the configuration. In every checkout, delete .terraform/terraform.tfstate, " +
					"where tofu remembers the old backend, and run `tofu init`."
				return edited, err
			}
		}
		return in.EditBackend(draft, now.Config, now.Kind, to.Kind, to.Config.Args)
	}, "backend block edited")
	if fault.Is(err, fault.ManualEdit) {
		s.Estate.Console.Say("%s: %v\n%s", s.Name(), err, fault.HintOf(err))
		for _, row := range m.results.Open() {
			row.Reason, row.Hint = fault.ManualEdit, fault.HintOf(err)
			row.Note("the backend's settings have to be changed by hand")
		}
		return nil
	}
	if err != nil {
		return err
	}
	_, withheld := stack.PublicArgs(to.Kind, to.Config.Args)
	for _, name := range withheld {
		s.Estate.Console.Warn("the new backend block leaves out the secret %s. Give it to tofu and tofuseal through %s.",
			name, cmp.Or(to.Kind.SecretVariables[name], "a backend config file"))
	}
	if err := s.HideFences(ctx, to); err != nil {
		return err
	}
	if s.Estate.Touched() {
		s.Estate.Console.SayOnce("%s", next)
	}
	return nil
}
