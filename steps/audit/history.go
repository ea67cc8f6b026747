package audit

import (
	"context"

	"github.com/tofuseal/tofuseal/internal/audit"
	"github.com/tofuseal/tofuseal/internal/leftovers"
	"github.com/tofuseal/tofuseal/internal/state"
)

// history reports the old versions at a location, which is the owner's own or a former one.
// An owner that was never read is a deleted workspace.
func (a *auditor) history(ctx context.Context, owner leftovers.Owner, at *state.Handle) []*leftovers.OldVersion {
	live, lineage := owner.State, owner.State.Snapshot().Lineage
	concerns := func(old *leftovers.OldVersion) bool {
		return old.Form != "" && old.Exposes() && (at == live || old.Lineage == lineage)
	}
	history, err := leftovers.ReadHistory(ctx, a.estate.Pool, at, func(_ context.Context, _ *state.Handle, old *leftovers.OldVersion, _ []byte) error {
		if concerns(old) {
			a.ledger.Expose(live.String(), old.Secrets)
		}
		return nil
	})
	if err != nil {
		a.miss(at.String(), err)
	}
	a.cover(at, history)
	for _, b := range leftovers.Unread(history) {
		if b.Unreadable() {
			a.find(owner, audit.Finding{
				Rule: audit.UnreadCopy, Location: at.String(), Message: "not searched", Names: []string{explain(b.WhyUnread())},
				Versions: b.IDs(), RetainedUntil: b.RetainedUntil(),
			})
		} else if err == nil {
			a.miss(at.String(), b.WhyUnread())
		}
	}
	if how := at.Snapshot().Replicated; how != "" {
		a.find(owner, audit.Finding{Rule: audit.ReplicatedState, Location: at.String(), Message: "the store says", Names: []string{how}})
	}
	for _, b := range leftovers.Batches(history, func(old *leftovers.OldVersion) string {
		if !concerns(old) {
			return ""
		}
		return old.Kind + "\n" + old.Retention + "\n" + old.Lineage
	}) {
		f := audit.Finding{
			Rule: audit.PlaintextHistory, Location: at.String(), Message: b.WithRetention(b.String()),
			Versions: b.IDs(), RetainedUntil: b.RetainedUntil(),
		}
		if !live.WasRead() {
			f.Message, f.Names = f.Message+"; of a deleted workspace, with the lineage", []string{b[0].Lineage}
		} else if b[0].Lineage != lineage {
			f.Message, f.Names = f.Message+"; of a lineage that is not live", []string{b[0].Lineage}
		}
		a.find(owner, f)
	}
	return history
}
