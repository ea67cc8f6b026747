package state

import (
	"bytes"
	"cmp"
	"context"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/fence"
	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/statefile"
	"github.com/tofuseal/tofuseal/keyproviders"
)

// Deleter deletes the copies of one live state, which has passed the guard. It
// keeps each in a backup first. It is safe for concurrent use.
type Deleter struct {
	live      *Handle
	operation string
	// earlier has the backups of copies that an earlier run took, by origin.
	earlier map[string][]backups.Backup
	// shared has the sealer, and lets equal copies share a backup.
	shared memo.Cache
}

// Copy is an old version, a file, or the content behind a fence.
type Copy struct {
	// Origin says which, in the backup's manifest.
	Origin  string
	Lineage string
	Serial  uint64
	Data    []byte
	// Payload is set if Data is encrypted. It is what the backup then holds.
	Payload *statefile.File
}

func (c Copy) content() *statefile.File {
	if c.Payload != nil {
		return c.Payload
	}
	payload, err := statefile.Parse(c.Data)
	if err != nil {
		return statefile.NewOpaque(c.Data)
	}
	return payload.Unfenced()
}

// NewDeleter fails if the live state has gone back or been swapped, which is when its copies are needed.
func (h *Handle) NewDeleter(ctx context.Context, operation string, guard Guard) (*Deleter, error) {
	if _, err := h.Read(ctx); err != nil {
		return nil, err
	}
	if err := cmp.Or(h.CheckUsable(), guard.CheckPins(ctx, h)); err != nil {
		return nil, err
	}
	listed, err := h.EarlierBackups(ctx)
	d := &Deleter{live: h, operation: operation, earlier: map[string][]backups.Backup{}}
	for _, backup := range listed {
		d.earlier[backup.Origin] = append(d.earlier[backup.Origin], backup)
	}
	return d, err
}

// DeleteBackup deletes one of the live state's backups.
func (d *Deleter) DeleteBackup(ctx context.Context, backup backups.Backup) error {
	services := d.live.Store.services
	return services.Effects.Change(func() error { return services.Backups.Delete(ctx, backup) })
}

// KeptVersion is an old version that has a backup, and so may be deleted. Only KeepVersion makes one.
type KeptVersion struct {
	// Backup is that backup's path.
	Backup  string
	version backends.Version
}

// KeepVersion is Keep for an old version.
func (d *Deleter) KeepVersion(ctx context.Context, version backends.Version, c Copy) (KeptVersion, error) {
	backup, err := d.Keep(ctx, c)
	if err != nil {
		return KeptVersion{}, err
	}
	return KeptVersion{backup, version}, nil
}

// DeleteVersion deletes an old version at a location.
func (d *Deleter) DeleteVersion(ctx context.Context, at *Handle, kept KeptVersion) error {
	return at.Store.services.Effects.Change(func() error { return at.raw.(backends.Versioned).DeleteVersion(ctx, kept.version) })
}

// DeleteTogether deletes as many as the store takes in batches, and returns their IDs.
func (d *Deleter) DeleteTogether(ctx context.Context, at *Handle, kept []KeptVersion) (gone map[string]bool) {
	var versions []backends.Version
	for _, one := range kept {
		versions = append(versions, one.version)
	}
	gone = map[string]bool{}
	if store, ok := at.raw.(backends.BatchDeleter); ok && len(versions) > 1 {
		_ = at.Store.services.Effects.Change(func() error {
			for _, id := range store.DeleteVersions(ctx, versions) {
				gone[id] = true
			}
			return nil
		})
	}
	return gone
}

// ErrChanged is for a copy that is no longer what was judged.
var ErrChanged = fault.New(fault.Conflict, "it changed just now").WithHint("It was not deleted. Run the same command again.")

// DeleteFile deletes a file that still holds the copy, and returns the path of its backup.
func (d *Deleter) DeleteFile(ctx context.Context, path string, c Copy) (backup string, err error) {
	if backup, err = d.Keep(ctx, c); err != nil {
		return "", err
	}
	now, err := limits.ReadFile(ctx, path)
	if err != nil {
		return backup, err
	}
	if !bytes.Equal(now, c.Data) {
		return backup, ErrChanged
	}
	return backup, backups.RemoveFile(path, d.live.Store.services.Effects.RemoveFile)
}

// EmptyFence replaces a fenced state by a fence with no content, and returns the
// path of its backup. judge is asked under the source's lock.
func (d *Deleter) EmptyFence(ctx context.Context, source *Handle, judge func(Content) (Copy, error)) (backup string, err error) {
	err = source.update(ctx, d.operation, withoutPins{}, lockRequest{info: source.Store.services.newLock(d.operation)}, func(*Tx) error {
		content := source.content()
		c, err := judge(content)
		if err != nil {
			return err
		}
		if content.MovedTo == "" {
			return ErrChanged
		}
		if backup, err = d.Keep(ctx, c); err != nil {
			return err
		}
		tombstone, err := fence.Tombstone(content.Stored, source.Store.Traits)
		if err != nil {
			return err
		}
		return source.put(ctx, tombstone)
	})
	return backup, err
}

// Keep returns the path of a backup of the copy that has been read back.
func (d *Deleter) Keep(ctx context.Context, c Copy) (string, error) {
	// Other tasks may wait for this one while they hold memory, so it must not wait for memory.
	ctx = limits.Unbudgeted(ctx)
	sealer, err := d.sealer(ctx)
	if err != nil {
		return "", err
	}
	id := backups.Digest(c.Data)
	if c.Payload != nil {
		// Where the store retains the copy, only a backup with its own origin shows that its key may go.
		id += c.Origin
		c.Data = nil // This frees it.
	}
	return memo.Get(&d.shared, id, func() (string, error) {
		payload := c.content()
		for _, backup := range d.earlier[c.Origin] {
			if d.holds(ctx, backup, sealer.Method, payload) {
				return backup.Path, nil
			}
		}
		manifest := d.live.newManifest(d.operation, c.Lineage, c.Serial)
		manifest.Origin = c.Origin
		file, err := d.live.sealBackup(ctx, &manifest, payload, sealer)
		if err != nil {
			return "", err
		}
		backup, err := d.live.saveBackup(ctx, manifest, file.Bytes, nil)
		return backup.Path, err
	})
}

func (d *Deleter) sealer(ctx context.Context) (*encryption.Sealer, error) {
	return memo.Get(&d.shared, "sealer", func() (*encryption.Sealer, error) {
		method, err := d.live.Keys.BackupMethod()
		if err != nil {
			return nil, err
		}
		return d.live.Keys.NewSealer(ctx, method)
	})
}

// holds reports whether an earlier run, which could not delete the copy, left a backup that will do.
func (d *Deleter) holds(ctx context.Context, backup backups.Backup, method *encryption.Method, payload *statefile.File) bool {
	file, err := d.live.ReadBackup(ctx, backup)
	if err != nil || file.Kind != statefile.Envelope {
		return false
	}
	opened, err := encryption.Chain{method}.Open(ctx, file)
	if err != nil || !bytes.Equal(opened.Payload.Bytes, payload.Bytes) {
		return false
	}
	// An older version of the key may be about to go.
	status, err := opened.VersionStatus(ctx)
	return err == nil && status != keyproviders.Outdated
}
