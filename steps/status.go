package steps

import (
	"context"
	"slices"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/keyproviders"
)

// Status says how each state is stored and who holds its lock. It needs no key.
var Status = Step{Name: "status", do: status}

func status(ctx context.Context, p *pass) error {
	if err := p.findReaders(ctx); err != nil {
		return err
	}
	if p.Graph {
		// The graph needs the locations, and no state.
		p.each(ctx, p.states, func(context.Context, *State, *report.Result) error { return nil })
		return nil
	}
	_, err := p.survey(ctx, p.states, func(ctx context.Context, st *State, row *report.Result) error {
		return st.noteEncryption(ctx, row)
	})
	// A state that is missing or unreadable can be locked too. A fence is not shown twice.
	read := slices.DeleteFunc(slices.Clone(p.states), func(st *State) bool {
		return st.seen == nil || st.seen.movedTo != "" || !st.seen.exists && !st.store.traits.Locks || p.target.found && p.row(st).Outcome == report.Absent
	})
	p.each(ctx, read, func(ctx context.Context, st *State, row *report.Result) error { return st.noteLock(ctx, row) })
	return err
}

func (st *State) noteEncryption(ctx context.Context, row *report.Result) error {
	chain, err := st.chain()
	if name := chain.RepeatedName(); name != "" {
		row.Note("two keys of the chain store their metadata as " + name + ", so tofu cannot use the fallback")
	}
	if !st.seen.encrypted {
		switch {
		case err != nil:
			row.Note("the configuration is incomplete: " + err.Error())
		case !chain.AcceptsPlaintext():
			row.Reason = fault.NotEncrypted
			row.Note("the configuration does not accept plaintext; run encrypt-with-fallback")
		case !chain.Primary().Plain():
			row.Note("a key is configured; run encrypt-with-fallback")
		}
		return nil
	}
	opened, err := st.open(ctx)
	switch reason := fault.ReasonOf(err); {
	case reason == fault.NoKey, reason == fault.Config, reason == fault.PermissionDenied, reason == fault.Unavailable:
		row.Reason = reason
		row.Note("decryption was not tested (" + string(reason) + ")")
		return nil
	case err != nil:
		return err
	case !st.seen.isUnder(chain.Primary()):
		row.Reason = fault.NeedsFallback
		row.Note("opens only with " + opened.Method.Address() + ", which is not the primary")
		return nil
	}
	row.Note("the primary opens it")
	// Learning the current version may take more than permission to decrypt.
	if status, _ := opened.VersionStatus(ctx); status == keyproviders.Outdated {
		row.Note("behind the key's current version or settings; run re-encrypt")
	}
	if len(chain) > 1 && !st.subject.stack.Detached {
		row.Note("a fallback is still configured")
	}
	return ctx.Err()
}

func (st *State) noteLock(ctx context.Context, row *report.Result) error {
	if !st.store.traits.Locks {
		row.Note("unlocked: no locking is configured")
		return nil
	}
	holder, err := st.stateClient.Holder(ctx)
	switch {
	case err != nil:
		row.Note("the lock was not checked (" + string(fault.ReasonOf(err)) + ")")
	case holder != nil:
		row.Lock = lockOf(*holder)
		row.Note("locked by " + holder.String())
	}
	return ctx.Err()
}
