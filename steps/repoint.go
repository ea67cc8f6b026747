package steps

import (
	"cmp"
	"context"
	"slices"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/pins"
	"github.com/tofuseal/tofuseal/internal/stack"
)

// repoint makes the pins and the backend block name the destination, and the
// subject go on there. The pins come first: with them alone, a rerun still finds
// the fenced source and redoes the block.
func (p *pass) repoint(ctx context.Context, moves []*move, whole *store) error {
	source, left := p.store, p.leftBehind(ctx)
	if err := p.recordSources(ctx, moves); err != nil {
		return err
	}
	if err := p.applyEdit(p.movePins(moves), "pins updated"); err != nil {
		return err
	}
	var err error
	if p.pins, err = p.readPins(p.files); err != nil {
		return err
	}
	p.all = nil
	for _, m := range moves {
		p.all = append(p.all, m.to)
	}
	p.states, p.store = p.all, moves[0].to.store
	switch block := stack.BackendText(p.store.kind, p.store.config.Args); {
	case p.To == "" || !slices.ContainsFunc(moves, func(m *move) bool { return m.to != m.from }):
		return p.setAsideFences(ctx, p.store)
	case whole == nil:
		p.say("%s: each workspace now has a backend of its own, so the block was not edited. That of %s is:\n\n%s", p.target.Name, moves[0].from.name(), block)
	case p.stack.Detached:
		p.say("%s: its owner's backend block has to say this, followed by `tofu init -reconfigure`:\n\n%s", p.target.Name, block)
	case len(left) > 0:
		p.warn("%s: the backend block was not edited, since the source still has the workspaces %s. The block for the destination is:\n\n%s", p.target.Name, workspaceNames(left), block)
	default:
		return p.editBackend(ctx, source, whole)
	}
	return nil
}

// leftBehind returns the workspaces that were not selected, and may still be live at
// the source. The placeholder that some backends make of the default one is not.
func (p *pass) leftBehind(ctx context.Context) []*State {
	return slices.DeleteFunc(slices.Clone(p.all), func(st *State) bool {
		if slices.Contains(p.states, st) {
			return true
		}
		seen, err := st.look(ctx)
		st.dropContent()
		return err == nil && (!seen.exists || seen.movedTo != "" || seen.blank && seen.serial <= 1)
	})
}

func (p *pass) movePins(moves []*move) editFunc {
	return p.editPins(func(all pins.Pins) pins.Pins {
		if len(all) == 0 {
			return all
		}
		for _, m := range moves {
			if m.to == m.from {
				continue
			}
			if old, pinned := all.Find(m.from.pinLocation(), m.from.store.traits.Server); pinned && old.Server == m.from.store.traits.Server && !p.KeepSource {
				all = all.Without(old)
			}
			if now, pinned := all.Find(m.to.pinLocation(), m.to.store.traits.Server); !pinned || now.Lineage != m.to.seen.lineage || m.displaces {
				all = all.With(m.to.newPin())
			}
		}
		return all
	})
}

func (p *pass) applyEdit(apply editFunc, what string) error {
	pending, err := p.planEdit(apply)
	if pending == nil || err != nil {
		return err
	}
	if err = pending.save(); err == nil {
		p.noteEdit(what)
	}
	return err
}

func (p *pass) editBackend(ctx context.Context, source, to *store) error {
	if p.Source != "" {
		configured, err := p.configuredStore()
		if err != nil {
			return err
		}
		if sameStore(configured, to, p.states[0].workspace) {
			return p.setAsideFences(ctx, to)
		}
		source = configured
	}
	next := "Commit the configuration, and run `tofu init -reconfigure` in every checkout."
	err := p.applyEdit(func(draft *stack.Files, in *stack.Stack) (*stack.Stack, error) {
		// With a block that names them, "tofu init" would ask to move these states onto themselves.
		if p.isImplicit(to) {
			if edited, err := in.RemoveBackend(draft, source.config, source.kind); edited != nil || err != nil {
				next = "Commit the configuration. In every checkout, delete .terraform/terraform.tfstate, where tofu remembers the old backend, and run `tofu init`."
				return edited, err
			}
		}
		return in.EditBackend(draft, source.config, source.kind, to.kind, to.config.Args)
	}, "backend block edited")
	if fault.Is(err, fault.ManualEdit) {
		p.say("%s: %v\n%s", p.target.Name, err, fault.HintOf(err))
		for _, row := range p.open() {
			row.Reason, row.Hint = fault.ManualEdit, fault.HintOf(err)
			row.Note("the backend's settings have to be changed by hand")
		}
		return nil
	}
	if err != nil || p.DryRun {
		return err
	}
	_, withheld := stack.PublicArgs(to.kind, to.config.Args)
	for _, name := range withheld {
		p.warn("the new backend block leaves out the secret %s. Give it to tofu and tofuseal through %s.", name, cmp.Or(to.kind.SecretVariables[name], "a backend config file"))
	}
	if err := p.setAsideFences(ctx, to); err != nil {
		return err
	}
	p.sayOnce("%s", next)
	return nil
}

func sameStore(a, b *store, workspace string) bool {
	first, firstErr := a.StateClient(workspace)
	second, secondErr := b.StateClient(workspace)
	return firstErr == nil && secondErr == nil && first.Location() == second.Location() && a.traits.Server == b.traits.Server
}
