package state

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/fence"
	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

var errSameObject = fault.New(fault.Usage, "the source and the destination are one object under two names").
	WithHint("The state is unchanged, and was not fenced. To reach it by the other name, edit the backend block.")

// Move is a state on its way to another location.
type Move struct {
	From, To *Handle
	// Fence says that the source is to be fenced, if it is not yet.
	Fence bool
	// Held is the source's lock, if Hold has taken it. Update gives it back.
	Held *Held
}

// MoveTx is a move with both locks held.
type MoveTx struct {
	move Move
	to   *Tx
}

// FenceText is how the fence names the destination. Between two local files it
// is relative, so that it holds in every checkout.
func (m Move) FenceText() string {
	if m.From.Store.Traits.Local && m.To.Store.Traits.Local {
		return disk.Relative(filepath.Dir(m.From.Location()), m.To.Location())
	}
	return m.To.Location()
}

// Check finds what would stop Update once it has begun to write.
func (m Move) Check(ctx context.Context) error {
	if !m.Fence || m.From.Store.Traits.FencedByLock {
		return nil
	}
	source, err := m.From.Load(ctx)
	if err == nil && m.From.Limited() {
		_, err = m.fenceFile(source)
	}
	return cmp.Or(err, m.From.CheckLockingKnown())
}

// Update takes both locks, and reports each that it cannot give back. The pins
// are checked at the source; what the destination may hold is for work to decide.
func (m Move) Update(ctx context.Context, operation string, guard Guard, work func(*MoveTx) error) (err error) {
	services := m.From.Store.services
	if movedTo := m.To.Snapshot().MovedTo; m.To.Store.Traits.FencedByLock && movedTo != "" {
		if err := m.To.liftLockFence(ctx); err != nil {
			return err
		}
		defer func() {
			if err != nil && !m.To.written {
				err = errors.Join(err, m.To.restoreLockFence(ctx, movedTo))
			}
		}()
	}
	source := m.sourceLock(operation)
	if m.Held != nil {
		source = m.Held.request
	}
	destination := lockRequest{info: services.newLock(operation), outer: &source.info}
	withSource := func(*Tx) error {
		return m.To.update(ctx, operation, WithoutPins(guard), destination, func(to *Tx) error {
			to.waited = to.waited || m.Held != nil && m.Held.waited
			return work(&MoveTx{m, to})
		})
	}
	if m.Held != nil {
		return m.Held.use(ctx, guard, func() error { return withSource(nil) })
	}
	if m.From.Snapshot().MovedTo != "" {
		return withSource(nil) // Nobody writes a fenced state.
	}
	if !m.Fence {
		return m.From.withLock(ctx, source, func(bool) error { return withSource(nil) })
	}
	return m.From.update(ctx, operation, guard, source, withSource)
}

func (m Move) sourceLock(operation string) lockRequest {
	request := lockRequest{info: m.From.Store.services.newLock(operation)}
	if m.Fence && m.From.Store.Traits.FencedByLock {
		request.info.Info, request.stays = fence.LockNote(m.FenceText()), true
	}
	return request
}

// BackUpSource takes a backup, unless there is no key for one: the source keeps everything.
func (tx *MoveTx) BackUpSource(ctx context.Context, ready *encryption.Sealer) error {
	err := tx.move.From.backUp(ctx, tx.to.operation, ready, tx.move.From.Store.services.Backups.ContinueAt(tx.move.To.ID()))
	if fault.Is(err, fault.NoKey) {
		return nil
	}
	return err
}

// Copy writes the destination.
func (tx *MoveTx) Copy(ctx context.Context, content Replacement) error {
	if from := tx.move.From; content.Verbatim == nil && from.cache.file != content.Payload {
		from.setAside()
	}
	return tx.to.Replace(ctx, content)
}

// FenceSource writes the fence, once the destination has proved to be another object.
func (tx *MoveTx) FenceSource(ctx context.Context) error {
	from, to := tx.move.From, tx.move.To
	if from.Store.Traits.FencedByLock {
		return nil
	}
	if err := from.takeBack(ctx); err != nil {
		return err
	}
	if err := tx.proveTwoObjects(ctx); err != nil {
		return err
	}
	source, arrived := from.content(), checksum(to.cache.object.Data)
	to.MakeRoom()
	marked, err := tx.move.fenceFile(source)
	if err == nil {
		err = from.put(ctx, marked)
	}
	if err != nil {
		return fault.New(fault.ReasonOf(err), "the state was copied, but its source may not be fenced: %w", err).
			WithHint("Both copies are whole. Run the same command again before anybody runs tofu.")
	}
	fenced := checksum(marked.Bytes)
	from.setAside()
	switch now, err := to.Reload(ctx); {
	case err != nil:
		return fault.WithDefaultHint(err, "The source is fenced. Run the same command again.")
	case now.Exists && checksum(to.cache.object.Data) == fenced:
		return errors.Join(errSameObject, from.put(ctx, source.Stored))
	case !now.Exists || checksum(to.cache.object.Data) != arrived:
		return fault.New(fault.Conflict, "%s changed while its source was fenced", to).
			WithHint("The fenced source still has the state. Check the destination, then run the same command again.")
	}
	return nil
}

// proveTwoObjects is needed only where the destination held the source's very
// bytes already. It adds a line end there, which tofu ignores, and looks at the source.
func (tx *MoveTx) proveTwoObjects(ctx context.Context) error {
	from, to := tx.move.From, tx.move.To
	original := to.cache.object.Data
	// A store with rising serials takes no such write, but always locks, and its lock was free.
	if to.written || to.Store.Traits.RisingSerials || !bytes.Equal(from.cache.object.Data, original) {
		return nil
	}
	probe, err := to.writeAndReadBack(ctx, to.cache.object, append(slices.Clip(original), '\n'))
	if err != nil {
		return err
	}
	ctx, cancel := limits.CleanupContext(ctx)
	defer cancel()
	source, err := from.client.Read(limits.Expecting(ctx, original))
	if err == nil && !bytes.Equal(source.Data, original) {
		err = errSameObject
	}
	restored, restoreErr := to.writeAndReadBack(ctx, probe, original)
	to.cache.object = restored
	return errors.Join(err, restoreErr)
}

// fenceFile returns what stays at the source. A state that its store cannot take
// back, as when Terraform has spread it over several Secrets, leaves its content
// to the backup.
func (m Move) fenceFile(source Content) (*statefile.File, error) {
	m.From.dropPayload()
	file := fence.Mark(source.Stored, m.From.Store.Traits, m.FenceText())
	err := m.From.CheckFits(file)
	if !fault.Is(err, fault.TooLarge) {
		return file, err
	}
	if source.Encrypted {
		return nil, fault.New(fault.TooLarge, "there is no room for a fence: %w", err).
			WithHint("Nothing was changed. Pass --keep-source, and delete the source once the backend block is merged.")
	}
	if _, err := m.From.Keys.BackupMethod(); err != nil {
		return nil, fmt.Errorf("the source is too large to keep its content behind a fence, so it needs a backup: %w", err)
	}
	return file.AsTombstone(source.Serial)
}

func (h *Handle) liftLockFence(ctx context.Context) error {
	holder, err := h.Holder(ctx)
	if err != nil || fence.InLock(holder) == "" {
		return err
	}
	return h.ForceUnlock(ctx, holder.ID)
}

// restoreLockFence keeps an outdated state from going live, when what was to replace it has not arrived.
func (h *Handle) restoreLockFence(ctx context.Context, movedTo string) error {
	ctx, cancel := limits.CleanupContext(ctx)
	defer cancel()
	info := h.Store.services.newLock("migrate")
	info.Info = fence.LockNote(movedTo)
	if err := h.client.Lock(ctx, info); err != nil {
		return fmt.Errorf("%s is outdated and no longer fenced: %s", h, err.Error())
	}
	return nil
}

// HideFence moves a fence out of the way of "tofu init", and returns where it is then. It is "" if there is none.
func (h *Handle) HideFence(ctx context.Context) (hidden string, _ error) {
	hider, ok := h.raw.(backends.Hider)
	if !ok || !hider.Visible() {
		return "", nil
	}
	defer h.dropBytes()
	if content, err := h.Reload(ctx); err != nil || content.MovedTo == "" {
		return "", err
	}
	err := h.Store.services.Effects.Change(func() (err error) {
		hidden, err = hider.Hide()
		return err
	})
	if err != nil {
		return "", fault.WithDefaultHint(fmt.Errorf("cannot set %s aside, where it stops `tofu init`: %w", h, err),
			"The states have moved. Run the same command again.")
	}
	return hidden, nil
}

// Vacant reports whether there is no state, or only the placeholder that "tofu init" or a lock leaves.
func (s Snapshot) Vacant() bool {
	return s.Problem == nil && s.MovedTo == "" && (s.Size == 0 || s.Blank && s.Serial <= 1)
}
