package migrate

import (
	"context"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/stack"
)

// planSettings is for a destination that is the stack's own backend, with other settings.
func (m *migration) planSettings(ctx context.Context) error {
	s, from, to := m.stack, m.stack.Store, m.destination
	if m.To == "" || m.From != "" || to == nil {
		return nil
	}
	changes := m.changedSettings()
	if slices.ContainsFunc(changes, func(name string) bool {
		return strings.Contains(to.Traits.Ignored, name+" ") && !to.Config.Args[name].IsNull()
	}) {
		return fault.New(fault.Usage, "a setting in --to would have no effect: %s", to.Traits.Ignored)
	}
	if !estate.SameBackend(from, to) {
		return nil
	}
	if len(changes) == 0 {
		m.each(ctx, m.moves, findStraggler)
		return nil
	}
	rewrites := from.Traits.ObjectSettings != to.Traits.ObjectSettings
	switch names := strings.Join(changes, ", "); {
	case s.Detached() && !rewrites:
		return fault.New(fault.Usage, "a file or URL has no configuration in which to change %s", names).
			WithHint("Name the stack's directory as the target.")
	case s.Narrowed() || slices.ContainsFunc(m.moves, (*move).renames):
		return fault.New(fault.Usage, "%s would change for all the stack's workspaces", names).
			WithHint("Nothing was changed. Change the settings in a run of their own, without --workspace.")
	}
	if m.changes = changes; !s.Detached() {
		if err := m.planLocks(ctx); err != nil {
			return err
		}
	}
	if !rewrites {
		return nil
	}
	// It reads the objects under either key, and writes them under the new one.
	both, err := s.Reopen(m.destination, m.destination.Config.Args, from.Config.Args)
	for _, mv := range m.moves {
		if mv.rewrites = mv.from.Snapshot().MovedTo == ""; err == nil {
			mv.to, err = s.NewHandle(both, mv.from.Workspace)
		}
	}
	return err
}

// findStraggler has a state rewritten that was applied under the old storage key, between the edit and its merge.
func findStraggler(ctx context.Context, mv *move, _ *report.Result) (err error) {
	if mv.inPlace() && mv.from.Snapshot().MovedTo == "" {
		mv.rewrites, err = mv.from.UnderOtherStorageKey(ctx)
	}
	return err
}

// changedSettings leaves out logins, which no file is given, and other spellings of the same place.
func (m *migration) changedSettings() []string {
	from, to := m.stack.Store, m.destination
	isURL := backends.IsURL(m.To)
	if from.Kind.Type != to.Kind.Type && isURL && !strings.Contains(m.To, "?") {
		return nil
	}
	written, _ := m.stack.Config().WrittenBackend(m.stack.Files())
	changes := slices.DeleteFunc(stack.ChangedArgs(from.Config.Args, to.Config.Args), func(name string) bool {
		switch {
		case slices.Contains(to.Kind.Secrets, name):
			return from.Traits.ObjectSettings == to.Traits.ObjectSettings
		case isURL:
			return slices.Contains(to.Kind.LocationArgs, name)
		}
		// What only "tofu init" was given is no concern of a file that holds a block.
		return to.Config.Args[name].IsNull() && written.Args[name].IsNull()
	})
	if from.Kind.Type != to.Kind.Type {
		changes = append(changes, "the backend's type")
	}
	return changes
}

func (m *migration) rewrite(ctx context.Context, mv *move, row *report.Result) error {
	if _, err := mv.to.Read(ctx); err != nil {
		return err
	}
	err := mv.to.Rewrite(ctx, m.Name(), m.stack)
	for _, backup := range mv.to.Taken() {
		row.Backup = backup.Path
	}
	if err == nil {
		row.Outcome = report.Changed
		m.stack.Estate.Console.SayOnce("Old versions keep the old settings, and so does whatever an outdated checkout writes. " +
			"Once everybody has the new ones, run the same command again. Keep an old storage key until then.")
	}
	return err
}

// checkStorageKeyIsSet waits until tofu has the secret key that the objects are now under, since no file is given that.
func (m *migration) checkStorageKeyIsSet() error {
	s, to := m.stack, m.destination
	if len(m.changes) == 0 {
		return nil
	}
	if now, err := s.WrittenStore(s.Estate.Editor.Current); err == nil && now.Traits.ObjectSettings == to.Traits.ObjectSettings {
		return nil
	}
	for _, name := range m.changes {
		if slices.Contains(to.Kind.Secrets, name) {
			return fault.New(fault.ManualEdit, "the states are under the new %s, which tofuseal writes to no file", name).
				WithHint("Until they have it, nobody can read them. Set it through %s, for everybody and for their readers. "+
					"Then run `tofu init -reconfigure`, and the same command again.", secretSource(to, name))
		}
	}
	return nil
}
