package migrate

import (
	"bytes"
	"cmp"
	"context"
	"strings"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

// judge sets a move's action from the two states as they were last read. It changes nothing.
func (m *migration) judge(ctx context.Context, mv *move) error {
	wasFence := mv.lifts
	mv.action = action{}
	source, err := mv.from.Load(ctx)
	switch {
	case err != nil:
		return err
	case !source.Exists:
		return mv.from.ErrMissing(ctx)
	case source.Problem != nil, source.MovedTo != "" && (mv.inPlace() || source.MovedTo != mv.pair().FenceText()):
		return mv.from.CheckUsable()
	case mv.inPlace():
		return nil
	}
	// With no configuration and no key, an envelope can still travel as it is.
	ours, err := mv.from.Decrypt(ctx)
	if err != nil && (!m.stack.Detached() || !fault.Is(err, fault.NoKey)) {
		return err
	}
	there, err := mv.to.Load(ctx)
	if err != nil {
		return err
	}
	f := facts{sourceName: mv.from.String(), destinationName: mv.to.String(), fenceIsLock: mv.from.Store.Traits.FencedByLock, wasFence: wasFence}
	if there.Size > 0 && there.Problem == nil {
		theirs, err := mv.to.Decrypt(ctx)
		if fault.Is(err, fault.Interrupted) || fault.Is(err, fault.Unavailable) {
			return err
		}
		f.destinationOpens = err == nil
		// A run that was stopped while it proved that the two are distinct may have left a line end.
		f.sameContent = bytes.Equal(bytes.TrimSpace(source.Stored.Bytes), bytes.TrimSpace(there.Stored.Bytes)) ||
			isCopy(ours.Payload, theirs.Payload, mv.to.Store.Traits)
	}
	f.source, f.destination = mv.from.Snapshot(), mv.to.Snapshot()
	mv.action, err = m.decide(f)
	return err
}

// isCopy compares two payloads, of which one that did not open is nil.
func isCopy(source, there *statefile.File, destination backends.Traits) bool {
	if source == nil || there == nil {
		return false
	}
	return (there.Serial == source.Serial || destination.RisingSerials && there.Serial > source.Serial) && there.SameButSerial(source)
}

// check finds what would stop a move, before any workspace is copied.
func (m *migration) check(ctx context.Context, mv *move, _ *report.Result) error {
	if err := m.judge(ctx, mv); err != nil {
		return err
	}
	if mv.rewrites && m.stack.Estate.Options.LockTimeout == 0 {
		return mv.from.CheckUnlocked(ctx)
	}
	if mv.inPlace() {
		return mv.from.AwaitEarlierRun(ctx)
	}
	// An earlier run may have had a key that was never merged.
	if there := mv.to.Snapshot(); !mv.copies && there.Encrypted && there.MovedTo == "" && !m.stack.Detached() && !mv.to.OpensWithChain(ctx) {
		return fault.New(fault.WrongKey, "the state is at %s already, under %s, which this configuration does not open", mv.to, strings.Join(there.KeyNames, ", ")).
			WithHint("Nothing was changed. Finish the migration in the checkout that started it, or pass the key that it had with --key.")
	}
	if !mv.copies && !mv.fences {
		return cmp.Or(mv.to.AwaitEarlierRun(ctx), mv.from.AwaitEarlierRun(ctx))
	}
	if err := mv.pair().Check(ctx); err != nil {
		return err
	}
	if mv.copies {
		if err := checkContent(ctx, mv); err != nil {
			return err
		}
	}
	if m.stack.Estate.Options.LockTimeout > 0 {
		return nil
	}
	for _, h := range []*state.Handle{mv.from, mv.to} {
		if err := h.CheckUnlocked(ctx); err != nil {
			return err
		}
	}
	return nil
}

func checkContent(ctx context.Context, mv *move) error {
	primary, err := mv.to.Keys.Primary()
	if err != nil {
		return err
	}
	encrypted := !primary.Plain() || mv.from.Snapshot().Encrypted
	if reason := mv.to.Store.Traits.RefusesEncryption; reason != "" && encrypted {
		return fault.New(fault.Unsupported, "%s cannot take an encrypted state: %s", mv.to, reason).
			WithHint("Nothing was changed. To go there all the same, run `tofuseal decrypt` first.")
	}
	// Any other destination will be locked as the URL says, since the new block is made from that.
	if mv.displaces {
		if err := mv.to.CheckLockingKnown(); err != nil {
			return err
		}
	}
	if mv.displaces && !mv.to.Snapshot().Encrypted {
		if _, err := mv.to.Keys.BackupMethod(); err != nil {
			return err
		}
	}
	if opened, err := mv.from.Decrypt(ctx); err == nil && mv.changesKey() {
		if err := mv.to.CheckOwnKey(ctx, opened.Payload, primary); err != nil {
			return err
		}
	}
	if !mv.to.Limited() {
		return mv.to.Keys.CheckWritable(primary)
	}
	content, err := newContent(ctx, mv)
	if err == nil && content.Verbatim == nil {
		content.Verbatim, err = content.Sealer.SealAs(ctx, content.Payload, content.Serial)
	}
	if err != nil {
		return err
	}
	return mv.to.CheckFits(content.Verbatim)
}
