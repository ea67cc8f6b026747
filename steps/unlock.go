package steps

import (
	"context"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/report"
)

// Unlock frees the lock that has the given ID, and no other.
var Unlock = Step{Name: "unlock", do: unlock, prepare: func(r *Run) error {
	if r.LockID == "" {
		return fault.New(fault.Usage, "unlock needs the lock's ID").WithHint("`tofuseal status` shows it.")
	}
	return nil
}}

func unlock(ctx context.Context, p *pass) error {
	free := func(ctx context.Context, st *State, row *report.Result) error {
		err := st.forceUnlock(ctx)
		holder, held := backends.HolderIn(err)
		switch {
		case err == nil:
			row.Outcome, row.Message = p.changed(), "unlocked"
		case held:
			row.Lock, row.Message = lockOf(holder), "locked by "+holder.String()
		case fault.Is(err, fault.NotFound):
			row.Message = "not locked"
		default:
			return err
		}
		return nil
	}
	freed := func() bool {
		return slices.ContainsFunc(p.rows, func(row *report.Result) bool { return row.Outcome == p.changed() })
	}
	p.each(ctx, p.states, free)
	// purge locks the old locations too. One that cannot be reached is no failure here.
	for _, record := range p.recordedSources() {
		if source, err := p.openSource(record); err == nil && !freed() {
			if holder, _ := source.stateClient.Holder(ctx); holder != nil && !strings.HasPrefix(holder.Info, movedNote) {
				p.each(ctx, []*State{source}, free)
			}
		}
	}
	if freed() || p.target.found {
		return nil
	}
	for _, row := range p.rows {
		if row.Lock != nil {
			row.Outcome, row.Reason, row.Hint = report.Failed, fault.Locked, "That lock has another ID, so it was left alone."
		}
	}
	return nil
}

func (st *State) forceUnlock(ctx context.Context) error {
	s := st.subject
	if s.DryRun {
		holder, err := st.stateClient.Holder(ctx)
		if err != nil {
			return err
		}
		return backends.CheckHolder(holder, s.LockID)
	}
	return st.stateClient.ForceUnlock(ctx, s.LockID)
}
