package steps

import (
	"context"
	"fmt"
	"slices"

	"github.com/tofuseal/tofuseal/internal/audit"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backups"
)

// auditHistory reports the old versions at a location, which is the state's own or a former one.
func (st *State) auditHistory(ctx context.Context, at *State) []*oldCopy {
	s, lineage := st.subject, st.seen.lineage
	concerns := func(old *oldCopy) bool {
		return old.Form != "" && old.Exposes() && (at == st || old.Lineage == lineage)
	}
	copies, err := at.readHistory(ctx, func(_ context.Context, _ backends.Versioned, old *oldCopy, _ []byte) error {
		if concerns(old) {
			s.ledger.Expose(st.shown(), old.Secrets)
		}
		return nil
	})
	if err != nil {
		s.miss(at.shown(), err)
	} else {
		for _, b := range unread(copies) {
			s.miss(at.shown(), b.whyUnread())
		}
	}
	for _, b := range batches(copies, func(old *oldCopy) string {
		if !concerns(old) {
			return ""
		}
		return old.Kind + "\n" + old.Retention + "\n" + old.Lineage
	}) {
		f := audit.Finding{Rule: audit.PlaintextHistory, Location: at.shown(), Message: b.String() + b.retention(), Versions: b.ids(), RetainedUntil: b.retainedUntil()}
		if st.deleted {
			f.Message, f.Names = f.Message+"; of a deleted workspace, with the lineage", []string{b[0].Lineage}
		} else if b[0].Lineage != lineage {
			f.Message, f.Names = f.Message+"; of a lineage that is not live", []string{b[0].Lineage}
		}
		st.find(f)
	}
	return copies
}

// auditRetiredKeys goes by the names of keys, and so asks no key service. A key
// is retired if the state has been under it and is not now; a recovery key never was.
func (st *State) auditRetiredKeys(ctx context.Context, history []*oldCopy) {
	if !st.seen.exists || st.seen.problem != nil {
		return
	}
	retired := map[string]bool{}
	nameOf := func(keys []string, wasLive bool) string {
		name := fmt.Sprintf("%q", keys)
		if retired[name] = retired[name] || wasLive && len(keys) > 0 && !slices.Equal(keys, st.seen.keyNames); retired[name] {
			return name
		}
		return ""
	}
	for _, b := range batches(history, func(old *oldCopy) string { return nameOf(old.KeyNames, true) }) {
		st.find(audit.Finding{Rule: audit.RetiredKey, Message: b.String() + " under", Names: b[0].KeyNames, Versions: b.ids()})
	}
	listed, err := st.earlierBackups(ctx)
	if err != nil {
		st.subject.miss(st.subject.backups.Root(), err)
	}
	for _, backup := range listed {
		nameOf(backup.Keys, backup.Form == backups.AsStored)
	}
	findings := map[string]audit.Finding{}
	for _, backup := range listed {
		if name := nameOf(backup.Keys, false); name != "" {
			paths := append(findings[name].Versions, backup.Path)
			findings[name] = audit.Finding{Rule: audit.RetiredKey, Message: audit.Count(len(paths), "backup", "backups") + " under", Names: backup.Keys, Versions: paths}
		}
	}
	for _, f := range findings {
		st.find(f)
	}
}
