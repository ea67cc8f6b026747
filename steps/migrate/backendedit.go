package migrate

import (
	"context"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/stack"
)

// editFunc is Stack.EditBackend or Stack.OverrideBackend.
type editFunc func(in *stack.Stack, draft *stack.Files, from stack.Backend, fromKind, kind backends.Kind, values hclargs.Values) (*stack.Stack, error)

// backendEdit is one edit that makes all of a group's stacks name their destinations.
type backendEdit struct {
	// members are the stacks whose settings change.
	members group
	how     editFunc
	// stateless stacks may go wherever a shared file takes them.
	stateless []*estate.Stack
	// removesBlock is set once a stack is back on the implicit local backend.
	removesBlock bool
}

// planBackendEdit finds an edit that leaves every other stack where it is. Settings that only a person can change do
// not stop the move. Sharing them with a stack that stays does: no edit afterwards would work for both.
func (g group) planBackendEdit(ctx context.Context, stateless []*estate.Stack) (*backendEdit, error) {
	edit := &backendEdit{stateless: stateless}
	for _, m := range g {
		if m.planEdit(ctx); m.edits {
			edit.members = append(edit.members, m)
		}
	}
	if len(edit.members) == 0 {
		return edit, nil
	}
	ways, e := []editFunc{(*stack.Stack).EditBackend, (*stack.Stack).OverrideBackend}, g[0].stack.Estate
	// A file that was passed by name may have fellows that nothing here tells of.
	if slices.ContainsFunc(e.Options.Inputs.BackendConfig, func(item string) bool { return !strings.Contains(item, "{env}") }) {
		slices.Reverse(ways)
	}
	var byHand, inTheWay error
	for _, edit.how = range ways {
		draft := e.Editor.Current.Draft()
		err := edit.apply(draft)
		if err == nil {
			err = edit.checkOthersStay(ctx, draft)
		}
		switch {
		case fault.Is(err, fault.ManualEdit):
			byHand = err
		case fault.Is(err, fault.OtherLocations):
			inTheWay = err
		default:
			return edit, err
		}
	}
	if inTheWay != nil {
		return nil, inTheWay
	}
	for _, m := range edit.members {
		m.edits, m.unfinished = false, m.byHand(byHand)
	}
	return &backendEdit{}, nil
}

// byHand gives each stack of a group its own settings to write, whichever of them was the obstacle.
func (m *migration) byHand(obstacle error) error {
	if m.stack.Config().Wrapped() {
		return obstacle
	}
	hint := fault.HintOf(stack.ErrBackendByHand("", m.destination.Kind, m.destination.Config.Args))
	return fault.New(fault.ManualEdit, "%w", obstacle).WithHint("%s", hint)
}

// apply makes the edit, and checks that each stack then comes to its destination.
func (edit *backendEdit) apply(draft *stack.Files) error {
	if err := edit.applyToUnits(draft); err != nil {
		return err
	}
	for _, m := range edit.members {
		if m.stack.Config().GeneratesBackend() {
			continue
		}
		if err := m.checkSettingsAreWritten(); err != nil {
			return err
		}
		in, err := m.stack.Config().Reload(draft)
		if err != nil {
			return err
		}
		from, to := m.configured, m.destination
		// With a block that names them, "tofu init" would ask to move these states onto themselves.
		if m.stack.IsImplicit(to) {
			if edited, err := in.RemoveBackend(draft, from.Config, from.Kind); err != nil {
				return err
			} else if edited != nil {
				edit.removesBlock = true
				continue
			}
		}
		if _, err := edit.how(in, draft, from.Config, from.Kind, to.Kind, to.Config.Args); err != nil {
			return err
		}
	}
	for _, m := range edit.members {
		if err := m.checkArrives(draft); err != nil {
			return err
		}
	}
	return nil
}

// applyToUnits edits Terragrunt's files once for all the units, so that a setting which they share stays one setting.
func (edit *backendEdit) applyToUnits(draft *stack.Files) error {
	var unit *stack.Stack
	var moves []stack.BackendMove
	for _, m := range edit.members {
		if config := m.stack.Config(); config.GeneratesBackend() {
			unit, moves = config, append(moves, config.BackendMove(m.configured.Config, m.destination.Kind, m.destination.Config.Args))
		}
	}
	if unit == nil {
		return nil
	}
	for _, s := range edit.stateless {
		moves = append(moves, stack.BackendMove{Dir: s.Target.Dir, Free: true})
	}
	_, err := unit.EditBackends(draft, moves...)
	return err
}

// decisive returns the arguments that the edit has to get right.
func (m *migration) decisive() []string {
	from, to := m.configured, m.destination
	public, withheld := stack.PublicArgs(to.Kind, to.Config.Args)
	names := stack.ChangedArgs(nil, public)
	if from.Kind.Type == to.Kind.Type {
		names = stack.ChangedArgs(from.Config.Args, to.Config.Args)
	}
	return slices.DeleteFunc(append(names, to.Kind.LocationArgs...), func(name string) bool {
		return slices.Contains(withheld, name) || slices.Contains(to.Kind.Secrets, name)
	})
}

// checkSettingsAreWritten refuses what only "tofu init" was told, since everybody would go on telling it that.
func (m *migration) checkSettingsAreWritten() error {
	from, to := m.configured, m.destination
	written, err := m.stack.Config().WrittenBackend(m.stack.Files())
	if err != nil {
		return err
	}
	for _, name := range stack.ChangedArgs(written.Args, from.Config.Args) {
		if slices.Contains(from.Kind.LocationArgs, name) || slices.Contains(m.changes, name) && !slices.Contains(from.Kind.Secrets, name) {
			return stack.ErrBackendByHand(name+" comes from what was passed to `tofu init`", to.Kind, to.Config.Args)
		}
	}
	return nil
}

func (m *migration) checkArrives(draft *stack.Files) error {
	to := m.destination
	if m.stack.Config().GeneratesBackend() {
		return nil // That edit checks itself, for the units that stay too.
	}
	config, err := m.stack.Config().Reload(draft)
	if err != nil {
		return err
	}
	now, err := config.WrittenBackend(draft)
	if err != nil || now.Position == "" && m.stack.IsImplicit(to) {
		return err
	}
	for _, name := range stack.ChangedArgs(now.Args, to.Config.Args) {
		if now.Type != to.Kind.Type || slices.Contains(m.decisive(), name) {
			return stack.ErrBackendByHand("no one edit gives "+name+" the right value everywhere", to.Kind, to.Config.Args)
		}
	}
	return nil
}

// checkOthersStay fails if the edit would change the backend of a stack or environment that is not part of it.
func (edit *backendEdit) checkOthersStay(ctx context.Context, draft *stack.Files) error {
	var moving []*estate.Stack
	for _, m := range edit.members {
		if !m.stack.Config().GeneratesBackend() {
			moving = append(moving, m.stack)
		}
	}
	if len(moving) == 0 {
		return nil
	}
	others, err := estate.Displaced(ctx, moving, draft)
	if len(others) == 0 {
		return err
	}
	var paths []string
	for _, path := range draft.Paths() {
		paths = append(paths, disk.Display(path))
	}
	return fault.New(fault.OtherLocations, "the edit to %s would also change the backend of %s", report.Some(paths), report.Some(others)).
		WithHint("Nothing was changed. Move them all in one run, with all their environments and workspaces, or give this stack settings of its own.")
}

func (edit *backendEdit) save() error {
	if len(edit.members) == 0 {
		return nil
	}
	first := edit.members[0].stack
	changed, err := first.SaveEdit(func(draft *stack.Files, in *stack.Stack) (*stack.Stack, error) { return in, edit.apply(draft) })
	if !changed {
		return err
	}
	for _, m := range edit.members {
		m.results.NoteEdit("backend edited")
	}
	next := "With the new backend, every checkout needs `tofu init -reconfigure`."
	if edit.removesBlock {
		next = "In every checkout, delete .terraform/terraform.tfstate, " +
			"where tofu remembers the old backend, and run `tofu init`."
	}
	if first.Config().Wrapped() {
		next = "Commit the configuration, and run `terragrunt init -reconfigure` in every unit that has a cache."
	}
	if first.Estate.Touched() {
		first.Estate.Console.SayOnce("%s", next)
	}
	return nil
}
