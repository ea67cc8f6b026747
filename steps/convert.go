package steps

import (
	"cmp"
	"context"
	"slices"

	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/report"
)

// conversion brings the configuration to a desired configuration, and then the states under its
// primary. encrypt-with-fallback, re-encrypt and decrypt differ only in its fields.
type conversion struct {
	// desired configuration is nil if the configuration stays as it is.
	desired wishFunc
	// primary returns what a state is written with.
	primary func(*State) (*encryption.Method, error)
	// due says why an opened state has to be rewritten, or "" if it does not. It may leave a note in row.
	due func(ctx context.Context, st *State, primary *encryption.Method, row *report.Result) (why string, err error)
}

// convert changes nothing until every state has opened and the key has proved usable.
func (p *pass) convert(ctx context.Context, present []*State, c conversion) error {
	pending, err := p.planWish(ctx, c.desired, present[0])
	if err != nil {
		return err
	}
	p.each(ctx, present, func(ctx context.Context, st *State, row *report.Result) error {
		_, err := st.open(ctx)
		return err
	})
	if p.holdBack() {
		return nil
	}
	isDue := make([]bool, len(present))
	p.each(ctx, present, func(ctx context.Context, st *State, row *report.Result) (err error) {
		isDue[slices.Index(present, st)], err = c.examine(ctx, st, row, pending != nil)
		return err
	})
	if p.holdBack() {
		return nil
	}
	var due []*State
	for i, st := range present {
		if isDue[i] {
			due = append(due, st)
		}
	}
	if pending == nil && len(due) > 0 {
		due[0].warnOfVersion()
	}
	save := func() error { return nil }
	if pending != nil {
		save = pending.save
	}
	var gate error
	if len(due) > 0 && !p.ConfigOnly {
		if gate = p.checkMerged(ctx, p.store); gate == nil {
			p.each(ctx, due, func(ctx context.Context, st *State, row *report.Result) error { return c.rewrite(ctx, st, row, save) })
		} else if !fault.Is(gate, fault.Unmerged) && !fault.Is(gate, fault.Readers) {
			return gate
		}
	}
	if pending != nil && (gate != nil || p.ConfigOnly) {
		p.each(ctx, due, c.warnEarly)
	}
	if !p.stopped() {
		if err := save(); err != nil {
			return err
		}
	}
	for _, st := range due {
		if gate != nil {
			p.row(st).Stop(gate)
		} else if p.ConfigOnly {
			p.halted = true
			p.row(st).Note("the state was left alone (--config-only)")
		}
	}
	if pending != nil && pending.saved {
		p.noteEdit("configuration edited")
	}
	return nil
}

// planWish tries the edit, to the stack and its readers. A state with no configuration has its block printed instead.
func (p *pass) planWish(ctx context.Context, desired wishFunc, sample *State) (*edit, error) {
	if p.stack.Detached {
		if desired == nil {
			return nil, nil
		}
		return nil, p.printWish(desired)
	}
	if err := cmp.Or(p.findReaders(ctx), p.checkOwnKey()); err != nil {
		return nil, err
	}
	pending, err := p.planEdit(p.withReaders(desired))
	if fault.Is(err, fault.ManualEdit) {
		return nil, p.grantAhead(ctx, desired, err)
	}
	if pending == nil || err != nil {
		return nil, err
	}
	primary, err := sample.primary()
	if err != nil || primary.Plain() {
		return pending, err
	}
	warning, err := p.stack.CheckVersion(primary.NewestFeature())
	if warning != "" {
		p.warn("%s.", warning)
	}
	return pending, err
}

// warnOfVersion is for a key that its owner configured, which is not ours to refuse.
func (st *State) warnOfVersion() {
	if primary, _ := st.primary(); !primary.Plain() {
		if warning, err := st.subject.stack.CheckVersion(primary.NewestFeature()); err != nil {
			st.subject.warn("%v.", err)
		} else if warning != "" {
			st.subject.warn("%s.", warning)
		}
	}
}

func (s *Subject) printWish(desired wishFunc) error {
	wished, err := desired(s.stack)
	if err == nil && !wished.HoldsIn(s.stack.Encryption) {
		s.sayOnce("A file or URL has no configuration to edit. Its owner's encryption block has to say:\n\n%s\n", wished.Text(s.stack.Encryption))
	}
	return err
}

// examine reports whether there is anything to write for a state.
func (c conversion) examine(ctx context.Context, st *State, row *report.Result, editing bool) (bool, error) {
	primary, err := c.primary(st)
	if err != nil {
		return false, err
	}
	why, err := c.due(ctx, st, primary, row)
	if err != nil {
		return false, err
	}
	backupFiles, err := st.staleCompanions(ctx, primary)
	due := why != "" || len(backupFiles) > 0
	if err == nil && !due {
		err = st.awaitEarlierRun(ctx)
	}
	if err != nil || !due && !editing {
		return false, err
	}
	if reason := st.store.traits.RefusesEncryption; reason != "" && !primary.Plain() {
		return false, refusesEncryption(st, reason)
	}
	if err := st.checkWritable(primary); err != nil || !editing || primary.Plain() {
		return due, err
	}
	if err := st.checkFitsSealed(ctx, primary); err != nil {
		return false, err
	}
	// Once it is merged, a key that cannot be used stops every tofu command.
	return due, primary.Prove(ctx)
}

func refusesEncryption(st *State, reason string) error {
	return fault.New(fault.Unsupported, "a state at %s cannot be encrypted: %s", st.shown(), reason).
		WithHint("Nothing was changed. Move it to another backend with `tofuseal run migrate --to DEST --key KEY`.")
}

// rewrite stores the same payload under the primary, with the next serial.
func (c conversion) rewrite(ctx context.Context, st *State, row *report.Result, saveEdit func() error) error {
	primary, err := c.primary(st)
	if err != nil {
		return err
	}
	// The key service is asked first, so that the lock is not held while it answers.
	sealer, err := st.newSealer(ctx, primary)
	if err != nil {
		return withDefaultHint(err, "Nothing was changed.")
	}
	lineage := st.seen.lineage
	return st.locked(ctx, row.Step, func(ctx context.Context, seen *sight) error {
		if err := st.checkWhole(seen); err != nil {
			return err
		}
		opened, err := st.open(ctx)
		if err != nil {
			return err
		}
		if seen.lineage != lineage {
			return fault.New(fault.Conflict, "another state took the place of %s just now", st.shown()).WithHint("Nothing was changed. Check it, then run the same command again.")
		}
		row.Message = ""
		why, err := c.due(ctx, st, primary, row)
		if err == nil && why != "" {
			row.Note(why)
			err = st.replace(ctx, seen, replacement{payload: opened.Payload, serial: opened.Payload.Serial + 1, sealer: sealer, sameContent: true, before: saveEdit}, row)
		}
		if err != nil {
			return err
		}
		return st.sealCompanions(ctx, sealer, row, saveEdit)
	})
}
