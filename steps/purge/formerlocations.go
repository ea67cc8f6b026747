package purge

import (
	"context"
	"slices"

	"github.com/tofuseal/tofuseal/internal/audit"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/fence"
	"github.com/tofuseal/tofuseal/internal/leftovers"
	"github.com/tofuseal/tofuseal/internal/pins"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/state"
)

// purgeFormerLocation empties the fence first, since a store with versions keeps what that replaces.
func (p *purger) purgeFormerLocation(ctx context.Context, former leftovers.FormerLocation) (rows []*report.Result) {
	var unfenced bool
	err := former.Read(ctx, p.run.estate.Pool, func(ctx context.Context, content state.Content) error {
		own := content.Lineage == p.lineage
		unfenced = own && content.MovedTo == ""
		if own && content.Exposes() {
			rows = append(rows, p.emptyFence(ctx, former.State, content))
		} else if content.Tombstone {
			return former.State.AwaitEarlierRun(ctx)
		}
		return nil
	})
	switch {
	case former.IsGone(err):
	case err != nil:
		return append(rows, p.run.row(p.owner, former.Name, "the old location", audit.Copy{}, err))
	case !unfenced || len(rows) == 0:
		rows = append(rows, p.purgeHistory(ctx, former.State, formerLocation)...)
	}
	remains := slices.ContainsFunc(rows, func(row *report.Result) bool { return row.Outcome != report.Changed && row.Reason != fault.Unsupported })
	if record, s := former.Record, p.owner.Stack; record != nil && !remains && p.run.Yes {
		_, err := s.SaveEdit(s.EditLockFile(func(file *pins.File) { file.Sources = file.Sources.Without(record.Location, record.Server) }))
		rows = append(rows, p.run.row(p.owner, former.Name, "the note of "+former.Name+" in "+pins.FileName, audit.Copy{}, err))
	}
	return rows
}

// emptyFence replaces a fenced plaintext state by a fence with no content.
func (p *purger) emptyFence(ctx context.Context, source *state.Handle, content state.Content) *report.Result {
	var found audit.Copy
	judge := func(content state.Content) (none state.Copy, _ error) {
		switch {
		case !content.Exposes():
			return none, state.ErrChanged
		case content.MovedTo == "":
			return none, fault.New(fault.MayBeLive, "it is not fenced, so it may be in use; `tofuseal migrate --from` fences it")
		case source.Store.Traits.FencedByLock:
			return none, fault.New(fault.Retained, "cannot be removed: its lock is the fence").WithHint("Delete that workspace, once nobody needs its fence.")
		}
		lifted := fence.Lift(content.Stored, source.Store.Traits)
		found = audit.Describe(lifted)
		c := state.Copy{Origin: p.owner.Stack.PinLocation(source), Lineage: found.Lineage, Serial: found.Serial, Data: lifted.Bytes}
		return c, p.judge.Check(ctx, found, c.Data, false)
	}
	var backup string
	_, err := judge(content)
	if err == nil {
		backup, err = p.remove(p.owner.State, found, func() (string, error) { return p.deleter.EmptyFence(ctx, source, judge) })
	}
	row := p.run.row(p.owner, source.Location(), "the content at the old location "+source.String(), found, err)
	row.Backup = backup
	estate.NoteHolder(row, err)
	return row
}
