package purge

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/tofuseal/tofuseal/internal/fence"
	"github.com/tofuseal/tofuseal/internal/leftovers"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

// keptVersions are the old versions of one location that have their backups.
type keptVersions struct {
	mutex sync.Mutex
	of    map[*leftovers.OldVersion]state.KeptVersion
}

// keepVersion judges an old version and, with --yes, backs it up.
func (p *purger) keepVersion(ctx context.Context, of, at *state.Handle, old *leftovers.OldVersion, data []byte, kept *keptVersions) error {
	if old.MovedTo != "" {
		// A serial that the fence itself took must not make the copy look newer.
		if stored, err := statefile.Parse(data); err == nil {
			lifted := fence.Lift(stored, at.Store.Traits)
			old.Serial, data = lifted.Serial, lifted.Bytes
		}
	}
	if err := p.judge.Check(ctx, old.Copy, data, false); err != nil {
		return err
	}
	if old.Retention != "" {
		return errRetained
	}
	origin := old.Origin(p.owner.Stack.PinLocation(at))
	_, err := p.remove(of, old.Copy, func() (string, error) {
		old.Secrets = nil // They are recorded, and a large state's take much memory.
		version, err := p.deleter.KeepVersion(ctx, old.Version, state.Copy{Origin: origin, Lineage: old.Lineage, Serial: old.Serial, Data: data})
		if err == nil {
			kept.mutex.Lock()
			defer kept.mutex.Unlock()
			kept.of[old] = version
		}
		return version.Backup, err
	})
	return err
}

// deleteVersions deletes those that are kept, unless reading the history has failed. It returns the failure of either.
func (p *purger) deleteVersions(ctx context.Context, at *state.Handle, kept *keptVersions, failure error) error {
	pool, left := p.run.estate.Pool, slices.SortedFunc(maps.Keys(kept.of), func(a, b *leftovers.OldVersion) int { return b.Modified.Compare(a.Modified) })
	if failure != nil {
		for _, old := range left {
			old.Err = failure
		}
		return failure
	}
	var gone map[string]bool
	_ = pool.Do(ctx, func(ctx context.Context) error {
		gone = p.deleter.DeleteTogether(ctx, at, slices.Collect(maps.Values(kept.of)))
		return nil
	})
	left = slices.DeleteFunc(left, func(old *leftovers.OldVersion) bool { return gone[old.ID] })
	return leftovers.EachVersion(ctx, pool, left, func(ctx context.Context, old *leftovers.OldVersion) error {
		return p.deleter.DeleteVersion(ctx, at.Another(), kept.of[old])
	})
}
