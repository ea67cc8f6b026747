package steps

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/tofuseal/tofuseal/internal/audit"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/pins"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

// Purge seals the plaintext copies that audit finds into backups, and then deletes them.
var Purge = Step{Name: "purge", do: purge, after: purgeWorkTree, prepare: func(r *Run) error {
	r.DryRun, r.alone = r.DryRun || !r.Yes, len(r.Adopt) > 0
	if err := checkExclusions(r); err != nil || r.DryRun {
		return err
	}
	return r.requireLastingBackups("purge --yes")
}}

func purge(ctx context.Context, p *pass) error {
	if err := verifyDecrypt(ctx, p); err != nil {
		return err
	}
	// A live state that has gone back or been swapped is when its old copies are needed.
	passed := func(st *State) bool { return !p.row(st).Stopped() && p.row(st).Outcome != report.Absent }
	p.each(ctx, slices.DeleteFunc(slices.Clone(p.states), func(st *State) bool { return !passed(st) }), checkPins)
	var verified []*State
	for _, st := range p.states {
		if passed(st) {
			st.sweeper = &sweeper{live: st, lineage: st.seen.lineage, serial: st.seen.serial}
		}
		if passed(st) && p.target.twin == nil {
			verified = append(verified, st)
		}
	}
	var mutex sync.Mutex
	rows := map[*State][]*report.Result{}
	sideBySide(verified, p.Parallel, func(st *State) {
		own := st.sweeper.sweepHistory(ctx, st)
		for _, source := range st.sources() {
			own = append(own, st.sweeper.sweepSource(ctx, source)...)
		}
		mutex.Lock()
		defer mutex.Unlock()
		rows[st] = own
	})
	for _, st := range verified {
		p.rows = append(p.rows, rows[st]...)
	}
	if len(verified) > 0 {
		p.rows = append(p.rows, verified[0].sweeper.sweepDeleted(ctx)...)
	}
	if p.Former == "" {
		return nil
	}
	// Locking a fence that was set aside has put it back in the way.
	return p.setAsideFences(ctx, p.store)
}

// purgeRow reports on a copy at a location. err is why it stays, if it does.
func (r *Run) purgeRow(owner *State, location, what string, c audit.Copy, err error) *report.Result {
	row := &report.Result{Step: "purge", Location: location, Outcome: r.changed(), Keys: []string{}, Lineage: c.Lineage, Serial: c.Serial, Message: what}
	if owner != nil {
		row.Stack, row.Workspace = owner.subject.target.Name, owner.workspace
	}
	switch {
	case isLeft(err), fault.Is(err, fault.Unsupported):
		row.Outcome, row.Reason, row.Message = report.Unchanged, fault.ReasonOf(err), fmt.Sprintf("left %s: %v", what, err)
	case err != nil:
		row.Stop(fmt.Errorf("%s: %w", what, err))
	case r.DryRun:
		row.Message = "would purge " + what
	default:
		row.Message = "purged " + what
	}
	return row
}

// sweepHistory removes the old versions at the live state's location, or at a former one.
func (w *sweeper) sweepHistory(ctx context.Context, at *State) []*report.Result {
	s, owner, location := w.live.subject, w.live, at.stateClient.Location()
	if at.deleted {
		owner = at
	}
	var backupOf sync.Map
	copies, failure := at.readHistory(ctx, func(ctx context.Context, versioned backends.Versioned, old *oldCopy, data []byte) error {
		if old.MovedTo != "" && at.store.traits.RisingSerials {
			// The fence itself took a serial, which must not make the copy look newer.
			if fence, err := statefile.Parse(data); err == nil {
				old.Serial, data = fence.Serial-1, fence.WithSerial(fence.Serial-1).Bytes
			}
		}
		if err := at.checkAdopted(old.Lineage); err != nil {
			return err
		}
		if err := w.judge(ctx, old.Copy, data); err != nil {
			return err
		}
		if old.Retention != "" {
			return errRetained
		}
		backup, err := w.keep(ctx, owner, old.Kind+" "+old.ID+" of "+at.pinLocation(), old.Copy, data)
		if err != nil || s.DryRun {
			return err
		}
		backupOf.Store(old, backup)
		s.touched.Store(true)
		return versioned.DeleteVersion(ctx, old.Version)
	})
	var rows []*report.Result
	for _, b := range batches(copies, func(old *oldCopy) string {
		switch {
		case old.Form == "" || !old.Exposes() || failure != nil && old.err != nil:
			return ""
		case fault.Is(old.err, fault.LineageMismatch) && at != owner:
			return "" // Somebody else has used that location.
		case fault.Is(old.err, fault.LineageMismatch), old.err == errRetained: //nolint:errorlint // It is never wrapped.
			return old.Kind + old.Retention + old.err.Error()
		}
		return old.ID
	}) {
		what, err := fmt.Sprintf("%s %s of %s", b[0].Kind, b[0].ID, at.shown()), b[0].err
		if len(b) > 1 {
			what = fmt.Sprintf("%s of %s", b, at.shown())
		}
		if b[0].Retention != "" && fault.Is(err, fault.Retained) {
			err = fault.New(fault.Retained, "%s", b.retention()[len("; "):]).WithHint("Rotate the secrets that `tofuseal audit` lists, and purge again once the store lets go.")
		}
		row := s.purgeRow(owner, location, what, b[0].Copy, err)
		if backup, taken := backupOf.Load(b[0]); taken {
			row.Backup = backup.(string)
		}
		rows = append(rows, row)
	}
	if failure != nil {
		return append(rows, s.purgeRow(owner, location, "the history of "+at.shown(), audit.Copy{}, failure))
	}
	for _, b := range unread(copies) {
		row := s.purgeRow(owner, location, "part of the history of "+at.shown(), audit.Copy{}, b.whyUnread())
		if fault.Is(b[0].err, fault.Retained) {
			row.Reason = fault.Retained
		}
		rows = append(rows, row)
	}
	return rows
}

// sweepDeleted keeps the copies of deleted workspaces among the live state's backups.
func (w *sweeper) sweepDeleted(ctx context.Context) (rows []*report.Result) {
	s := w.live.subject
	deleted, err := s.deletedWorkspaces(ctx)
	if err != nil {
		return append(rows, s.purgeRow(w.live, w.live.stateClient.Location(), "the history of other workspaces", audit.Copy{}, err))
	}
	for _, st := range deleted {
		rows = append(rows, w.sweepHistory(ctx, st)...)
	}
	return rows
}

var errRetained = fault.New(fault.Retained, "the store retains it")

// sweepSource empties the fence first, since a store with versions keeps what that replaces.
func (w *sweeper) sweepSource(ctx context.Context, source formerPlace) []*report.Result {
	s := w.live.subject
	var rows []*report.Result
	var unfenced bool
	err := source.with(ctx, func(ctx context.Context, seen *sight) error {
		if unfenced = seen.lineage == w.lineage && seen.movedTo == ""; seen.lineage == w.lineage && seen.exposes() {
			rows = append(rows, w.hollow(ctx, source.State))
		} else if seen.hollow {
			return source.awaitEarlierRun(ctx)
		}
		return nil
	})
	switch {
	case source.isGone(err):
	case err != nil:
		return append(rows, s.purgeRow(w.live, source.name, "the old location", audit.Copy{}, err))
	case !unfenced || len(rows) == 0:
		rows = append(rows, w.sweepHistory(ctx, source.State)...)
	}
	remains := slices.ContainsFunc(rows, func(row *report.Result) bool { return row.Outcome != s.changed() && row.Reason != fault.Unsupported })
	if record := source.record; record != nil && !remains && !s.DryRun {
		_, err := s.saveEdit(s.editLockFile(func(file *pins.File) { file.Sources = file.Sources.Without(record.Location, record.Server) }))
		rows = append(rows, s.purgeRow(w.live, source.name, "the note of "+source.name+" in "+pins.FileName, audit.Copy{}, err))
	}
	return rows
}

// tombstone replaces a fenced plaintext state by a fence with no content.
func (w *sweeper) hollow(ctx context.Context, source *State) *report.Result {
	var found audit.Copy
	var backup string
	judge := func(ctx context.Context, seen *sight) error {
		switch {
		case !seen.exposes():
			return fault.New(fault.Conflict, "it changed just now")
		case seen.movedTo == "":
			return fault.New(fault.MayBeLive, "it is not fenced, so it may be in use; `tofuseal migrate --from` fences it")
		case source.store.traits.FencedByLock:
			return fault.New(fault.Retained, "cannot be removed: its lock is the fence").WithHint("Delete that workspace, once nobody needs its fence.")
		}
		found = audit.Describe(seen.content())
		return w.judge(ctx, found, seen.file.Bytes)
	}
	err := judge(ctx, source.seen)
	if err == nil {
		err = source.locked(ctx, "purge", func(ctx context.Context, seen *sight) (err error) {
			if err := judge(ctx, seen); err != nil {
				return err
			}
			if backup, err = w.keep(ctx, w.live, source.pinLocation(), found, seen.content().Bytes); err != nil {
				return err
			}
			fence := seen.file
			if source.store.traits.RisingSerials {
				fence = fence.WithSerial(fence.Serial + 1)
			}
			if fence, err = fence.AsTombstone(seen.serial); err != nil {
				return err
			}
			return source.put(ctx, seen, fence)
		})
	}
	row := w.live.subject.purgeRow(w.live, source.stateClient.Location(), "the content at the old location "+source.shown(), found, err)
	row.Backup = backup
	noteHolder(row, err)
	return row
}
