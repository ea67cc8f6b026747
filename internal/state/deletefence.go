package state

import (
	"context"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/fence"
)

// CheckFence fails unless source is a fence that the live state has left, and that its store can delete.
func (d *Deleter) CheckFence(source *Handle) error {
	left, live := source.Snapshot(), d.live.Snapshot()
	_, deletable := source.raw.(backends.Deletable)
	switch {
	case left.MovedTo == "":
		return ErrChanged
	case left.Lineage != "" && left.Lineage != live.Lineage:
		return fault.New(fault.LineageMismatch, "%s has the lineage %q, and the fence %q", d.live, live.Lineage, left.Lineage)
	case left.Serial > live.Serial:
		return fault.New(fault.SerialRegressed, "%s has serial %d, and the fence %d", d.live, live.Serial, left.Serial)
	case !deletable || source.Store.Traits.FencedByLock:
		return fault.New(fault.Retained, "tofuseal deletes no workspace in this store").WithHint("Delete it with the server's own tools.")
	}
	return source.CheckLockingKnown()
}

// DeleteFence backs up a fenced state and deletes it, under its lock. An envelope is kept as it is, since its key may be gone from the configuration.
func (d *Deleter) DeleteFence(ctx context.Context, source *Handle) error {
	services := source.Store.services
	return source.Update(ctx, d.operation, withoutPins{}, func(*Tx) error {
		if err := d.CheckFence(source); err != nil {
			return err
		}
		defer source.forget()
		// A tombstone's content was backed up when it was emptied.
		if c := source.cache; !c.snapshot.Tombstone {
			c.file = fence.Lift(c.file, source.Store.Traits)
			if err := source.backUp(ctx, d.operation, nil, services.Backups.ContinueAt(d.live.ID())); err != nil {
				return err
			}
		}
		return services.Effects.Change(func() error { return source.raw.(backends.Deletable).Delete(ctx) })
	})
}
