package steps

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

// fenceText names the destination. Between two local files it is relative, so
// that it holds in every checkout.
func (m *move) fenceText() string {
	if m.from.store.traits.Local && m.to.store.traits.Local {
		return disk.Relative(filepath.Dir(m.from.stateClient.Location()), m.to.stateClient.Location())
	}
	return m.to.stateClient.Location()
}

// fenced returns what stays at the source. A state that its store cannot take
// back, as when Terraform has spread it over several Secrets, leaves its content
// to the backup.
func (m *move) fenced(source *sight) (*statefile.File, error) {
	file := source.file
	if m.from.store.traits.RisingSerials {
		file = file.WithSerial(file.Serial + 1)
	}
	file = file.Fenced(m.fenceText())
	err := m.from.checkFits(file)
	if !fault.Is(err, fault.TooLarge) {
		return file, err
	}
	if source.encrypted {
		return nil, fault.New(fault.TooLarge, "there is no room for a fence: %w", err).
			WithHint("Nothing was changed. Pass --keep-source, and delete the source once the backend block is merged.")
	}
	if _, err := m.from.backupMethod(); err != nil {
		return nil, fmt.Errorf("the source is too large to keep its content behind a fence, so it needs a backup: %w", err)
	}
	return file.AsTombstone(source.serial)
}

// movedNote starts the note in a lock that is a fence.
const movedNote = "MOVED to "

func (st *State) fenceInLock(ctx context.Context) (string, error) {
	holder, err := st.stateClient.Holder(ctx)
	if err != nil || holder == nil || !strings.HasPrefix(holder.Info, movedNote) {
		return "", err
	}
	return strings.TrimPrefix(holder.Info, movedNote), nil
}

func (r *Run) newFence(movedTo string) backends.LockInfo {
	fence := r.newLock("migrate")
	fence.Info = movedNote + movedTo
	return fence
}

// refence keeps an outdated state from going live, when what was to replace it has not arrived.
func (m *move) refence(ctx context.Context, movedTo string) error {
	ctx, cancel := outlasting(ctx)
	defer cancel()
	if err := m.to.stateClient.Lock(ctx, m.to.subject.newFence(movedTo)); err != nil {
		return fmt.Errorf("%s is outdated and no longer fenced: %s", m.to.shown(), err.Error())
	}
	return nil
}

func (m *move) liftLock(ctx context.Context) error {
	holder, err := m.to.stateClient.Holder(ctx)
	if err != nil || holder == nil || !strings.HasPrefix(holder.Info, movedNote) {
		return err
	}
	return m.to.stateClient.ForceUnlock(ctx, holder.ID)
}
