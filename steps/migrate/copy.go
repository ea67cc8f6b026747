package migrate

import (
	"context"
	"fmt"
	"slices"

	"github.com/tofuseal/tofuseal/internal/fence"
	"github.com/tofuseal/tofuseal/internal/keys"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/state"
)

// copyAndFence decides again with both locks held, and then backs up, copies and fences.
func (m *migration) copyAndFence(ctx context.Context, mv *move, row *report.Result) error {
	if mv.fences {
		row.Outcome = report.Changed
	}
	return mv.pair().Update(ctx, m.Name(), m.stack, func(tx *state.MoveTx) (err error) {
		if err := m.judge(ctx, mv); err != nil {
			return err
		}
		var content state.Replacement
		if mv.copies {
			if content, err = newContent(ctx, mv); err != nil {
				return err
			}
		}
		if mv.from.Snapshot().MovedTo == "" || mv.from.Store.Traits.FencedByLock {
			if err := tx.BackUpSource(ctx, content.Sealer); err != nil {
				return err
			}
		}
		if mv.copies {
			row.Outcome = report.Changed
			err = tx.Copy(ctx, content)
			for _, backup := range mv.to.Taken() {
				row.Backup = backup.Path
			}
		}
		if err != nil || !mv.fences {
			return err
		}
		return tx.FenceSource(ctx)
	})
}

// newContent is the source's payload under the primary. Nothing is ever decrypted on the way.
func newContent(ctx context.Context, mv *move) (state.Replacement, error) {
	content := state.Replacement{Displaces: mv.displaces}
	source, err := mv.from.Load(ctx)
	if err != nil {
		return content, err
	}
	there, err := mv.to.Load(ctx)
	if err != nil {
		return content, err
	}
	if !mv.displaces {
		_, noKey := mv.to.Keys.BackupMethod()
		content.NothingToKeep = !mv.lifts || !there.Encrypted && noKey != nil
	}
	primary, err := mv.to.Keys.Primary()
	if err != nil {
		return content, err
	}
	serial := source.Serial
	if mv.to.Store.Traits.RisingSerials && there.Size > 0 {
		serial = max(serial, there.Stored.Serial+1)
	}
	opened, _ := mv.from.Opened()
	if source.Encrypted && (primary.Plain() || serial == source.Serial && keys.Same(opened.Method, primary)) {
		if serial != source.Serial {
			return content, fmt.Errorf("%s needs a higher serial, which takes the key: %w", mv.to, keys.ErrNoKey)
		}
		content.Verbatim, content.VerbatimMethod = fence.Lift(source.Stored, mv.from.Store.Traits), opened.Method
		return content, nil
	}
	if opened, err = mv.from.Decrypt(ctx); err != nil {
		return content, err
	}
	content.Payload, content.Serial = opened.Payload, serial
	content.Sealer, err = mv.to.Keys.NewSealer(ctx, primary)
	return content, err
}

func (m *migration) isRepeated(h *state.Handle) bool { return m.stack.DuplicateOf(h) != "" }

// holdSources leaves a state that two stacks have to the first of them.
func (m *migration) holdSources(ctx context.Context) error {
	own := slices.DeleteFunc(m.due(), func(mv *move) bool { return m.isRepeated(mv.from) })
	m.each(ctx, own, func(ctx context.Context, mv *move, _ *report.Result) (err error) {
		mv.held, err = mv.pair().Hold(ctx, m.Name())
		return err
	})
	return nil
}

// write does what is due for each state that is the stack's own.
func (m *migration) write(ctx context.Context) error {
	work := slices.DeleteFunc(slices.Clone(m.moves), func(mv *move) bool { return !mv.copies && !mv.fences && !mv.rewrites || m.isRepeated(mv.from) })
	m.each(ctx, work, func(ctx context.Context, mv *move, row *report.Result) error {
		if mv.rewrites {
			return m.rewrite(ctx, mv, row)
		}
		return m.copyAndFence(ctx, mv, row)
	})
	return nil
}

// writeRepeated looks again at the states that an earlier stack has too, and as a rule has just moved.
func (m *migration) writeRepeated(ctx context.Context) error {
	work := slices.DeleteFunc(m.due(), func(mv *move) bool { return !m.isRepeated(mv.from) })
	m.each(ctx, work, func(ctx context.Context, mv *move, row *report.Result) error {
		for _, h := range []*state.Handle{mv.from, mv.to} {
			if _, err := h.Reload(ctx); err != nil {
				return err
			}
		}
		if err := m.judge(ctx, mv); err != nil || !mv.copies && !mv.fences {
			return err
		}
		return m.copyAndFence(ctx, mv, row)
	})
	return nil
}
