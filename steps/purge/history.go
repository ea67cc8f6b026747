package purge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/audit"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/leftovers"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/state"
)

// whose says what a location with old versions is to the live state.
type whose int

const (
	liveLocation whose = iota
	formerLocation
	deletedWorkspace
)

var errRetained = fault.New(fault.Retained, "the store retains it")

const unreadHint = "They may be plaintext. Run purge again once they are readable or gone, or accept them with `--ignore unread-copy`."

// purgeHistory removes the old versions at a location.
func (p *purger) purgeHistory(ctx context.Context, at *state.Handle, kind whose) []*report.Result {
	owner := p.owner
	if kind == deletedWorkspace {
		owner.State = at
	}
	kept := &keptVersions{of: map[*leftovers.OldVersion]state.KeptVersion{}}
	history, failure := leftovers.ReadHistory(ctx, p.run.estate.Pool, at, func(ctx context.Context, at *state.Handle, old *leftovers.OldVersion, data []byte) error {
		if !old.Exposes() {
			return nil
		}
		// No live state shows that a deleted workspace's copies are obsolete.
		if kind == deletedWorkspace && !slices.Contains(p.run.Where.Adopt, old.Lineage) {
			return fault.New(fault.LineageMismatch, "its workspace was deleted; if that was meant, --adopt %q purges its copies", old.Lineage)
		}
		return p.keepVersion(ctx, owner.State, at, old, data, kept)
	})
	failure = p.deleteVersions(ctx, at, kept, failure)
	var rows []*report.Result
	for _, b := range leftovers.Batches(history, func(old *leftovers.OldVersion) string {
		switch {
		case old.Form == "" || !old.Exposes() || failure != nil && old.Err != nil:
			return ""
		case fault.Is(old.Err, fault.LineageMismatch) && kind == formerLocation:
			return "" // Somebody else has used that location.
		case fault.Is(old.Err, fault.LineageMismatch), errors.Is(old.Err, errRetained):
			return old.Kind + old.Retention + old.Err.Error()
		case fault.Is(old.Err, fault.PermissionDenied):
			return old.Kind + string(fault.PermissionDenied)
		}
		return old.ID
	}) {
		what, err := fmt.Sprintf("%s %s of %s", b[0].Kind, b[0].ID, at), b[0].Err
		if len(b) > 1 {
			what = fmt.Sprintf("%s of %s", b, at)
		}
		if b[0].Retention != "" && fault.Is(err, fault.Retained) {
			err = fault.New(fault.Retained, "%s", b.Retention()).
				WithHint("Rotate the secrets that `tofuseal audit` lists. Run purge again when the retention has ended.")
		}
		row := p.run.accept(audit.PlaintextHistory, p.run.row(owner, at.Location(), what, b[0].Copy, err))
		row.Backup = kept.of[b[0]].Backup
		rows = append(rows, row)
	}
	if failure != nil {
		rows = append(rows, p.run.row(owner, at.Location(), "the history of "+at.String(), audit.Copy{}, failure))
	}
	for _, b := range leftovers.Unread(history) {
		if why := b.WhyUnread(); b.Unreadable() || failure == nil {
			if b.Unreadable() {
				why = fault.New(fault.Retained, "%w", why).WithHint("%s", strings.TrimSpace(fault.HintOf(why)+" "+unreadHint))
			}
			row := p.run.row(owner, at.Location(), "part of the history of "+at.String(), audit.Copy{}, why)
			rows = append(rows, p.run.accept(audit.UnreadCopy, row))
		}
	}
	if how := at.Snapshot().Replicated; how != "" {
		why := fault.New(fault.Retained, "%s", how).WithHint("%s", audit.ReplicaRemedy)
		rows = append(rows, p.run.accept(audit.ReplicatedState, p.run.row(owner, at.Location(), "the replica of "+at.String(), audit.Copy{}, why)))
	}
	return rows
}

// purgeDeletedWorkspaces keeps their copies among the live state's backups.
func (p *purger) purgeDeletedWorkspaces(ctx context.Context) (rows []*report.Result) {
	deleted, err := leftovers.DeletedWorkspaces(ctx, p.owner.Stack)
	if err != nil {
		return append(rows, p.run.row(p.owner, p.owner.State.Location(), "the history of other workspaces", audit.Copy{}, err))
	}
	for _, h := range deleted {
		rows = append(rows, p.purgeHistory(ctx, h, deletedWorkspace)...)
	}
	return rows
}
