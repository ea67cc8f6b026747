package retire

import (
	"bytes"
	"context"
	"slices"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/leftovers"
	"github.com/tofuseal/tofuseal/internal/state"
)

// formerLocations adds those that only a migration's backup tells of.
func (o *owner) formerLocations(l *list) []leftovers.FormerLocation {
	if !o.state.Snapshot().Exists {
		return nil
	}
	formers := leftovers.FormerLocations(o.stack, o.state, o.run.Where.From)
	known := []backups.StateID{o.state.ID()}
	for _, former := range formers {
		if former.State != nil {
			known = append(known, former.State.ID())
		}
	}
	for _, backup := range o.backups {
		id := backups.StateID{Location: backup.Location, Server: backup.Server}
		// A file that is not there was another machine's, or has been set aside where the search for files finds it.
		isHere := backends.IsURL(id.Location) || disk.Exists(id.Location)
		if !backup.EndsLocation() || !isHere || slices.Contains(known, id) {
			continue
		}
		known = append(known, id)
		if h := o.openFormer(backup); h != nil {
			formers = append(formers, leftovers.FormerLocation{State: h, Name: id.Location})
		} else if !o.run.estate.Options.LastLocation {
			l.miss("the old location "+id.Location, fault.New(fault.OtherLocations, "nothing here says how to reach it").WithHint(formerHint))
		}
	}
	return formers
}

const formerHint = "Name it with --from. If nothing there matters any more, pass --last-location."

// openFormer is nil unless the manifest leads to that very location. Others may write a
// manifest in a bucket, so that one may not send credentials to another server.
func (o *owner) openFormer(backup backups.Backup) *state.Handle {
	live := o.state.Store
	store, workspace, err := o.stack.OpenLocation(backup.Location)
	if backends.IsURL(backup.Location) {
		store, workspace, err = o.stack.OpenNamed(backup.Location, live)
	}
	if err != nil || backup.InBucket && !store.Traits.Local && (store.Kind.Type != live.Kind.Type || store.Traits.Server != live.Traits.Server) {
		return nil
	}
	for _, name := range []string{workspace, backends.DefaultWorkspace, backup.Workspace} {
		if h, err := o.stack.NewHandle(store, name); name != "" && err == nil && h.ID() == (backups.StateID{Location: backup.Location, Server: backup.Server}) {
			h.Keys = o.state.Keys
			return h
		}
	}
	return nil
}

// checkFormerLocation empties the fence first, since a store with versions keeps what that replaces.
func (o *owner) checkFormerLocation(ctx context.Context, l *list, former leftovers.FormerLocation) {
	err := former.Read(ctx, o.run.estate.Pool, func(ctx context.Context, content state.Content) error {
		if content.Tombstone {
			return former.State.AwaitEarlierRun(ctx)
		}
		if content.Encrypted && (content.Lineage == "" || content.Lineage == o.state.Snapshot().Lineage) {
			o.checkFence(ctx, l, former.State, content)
		}
		return nil
	})
	switch {
	case former.IsGone(err), err != nil && former.Record == nil && former.Name != o.run.Where.From && o.run.estate.Options.LastLocation:
	case err != nil:
		l.miss("the old location "+former.Name, fault.WithDefaultHint(err, formerHint))
	default:
		o.checkHistory(ctx, l, former.State)
		o.checkBackupFiles(ctx, l, former.State)
	}
}

// checkFence leaves a fence with no content in place of one that needs an old key.
func (o *owner) checkFence(ctx context.Context, l *list, source *state.Handle, content state.Content) {
	origin, byLock := o.stack.PinLocation(source), source.Store.Traits.FencedByLock
	kept := func(b backups.Backup) bool { return b.Origin == origin && b.Serial == content.Serial }
	if !o.run.claim(backups.Digest(content.Stored.Bytes)+content.MovedTo) || byLock && slices.ContainsFunc(o.backups, kept) {
		return
	}
	found, err := o.keys.ofFile(ctx, content.Stored, nil)
	l.add(formerKind, disk.Display(source.Location()), found, err, func() (string, error) {
		if content.MovedTo == "" {
			return "", fault.New(fault.MayBeLive, "it is not fenced, so it may be in use").WithHint("`tofuseal migrate --from` fences it.")
		}
		m, err := o.allow(ctx, found.payload)
		if err != nil || !o.run.Yes {
			return "", err
		}
		c := copyOf(origin, content.Stored.Bytes, found)
		if byLock {
			return m.Keep(ctx, c)
		}
		return m.EmptyFence(ctx, source, func(now state.Content) (state.Copy, error) {
			if !now.Exists || !bytes.Equal(now.Stored.Bytes, c.Data) {
				return c, state.ErrChanged
			}
			return c, nil
		})
	})
}
