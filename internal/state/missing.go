package state

import (
	"context"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
)

// ErrMissing is the error for a state that is not there. Its hint depends on
// whether there was one: an apply would then create everything a second time.
func (h *Handle) ErrMissing(ctx context.Context) error {
	err := fault.New(fault.NotFound, "there is no state at %s", h)
	const settings = "Check the backend's settings; a partial block needs --backend-config."
	switch traces, whole := h.Traces(ctx); {
	case traces != "":
		return err.WithHint("Nothing was changed. There was one: %s. Do not apply, which would create everything again. "+
			"`tofuseal restore` lists what it can be restored from.", traces)
	case !whole:
		return err.WithHint("Nothing was changed. %s If the stack is not new, do not apply: `tofuseal restore` lists its backups.", settings)
	}
	return err.WithHint("Nothing was changed. %s A new stack has a state after its first apply.", settings)
}

// Traces says what shows that a missing state once existed, or "". whole is false if some of that could not be listed.
func (h *Handle) Traces(ctx context.Context) (traces string, whole bool) {
	listed, backupsErr := h.EarlierBackups(ctx)
	if len(listed) > 0 {
		return "it has backups in " + disk.Display(h.Store.services.Backups.Root()), true
	}
	versions, versionsErr := h.Versions(ctx)
	if len(versions) > 0 {
		return "the store has old versions of it", true
	}
	if files, _ := h.BackupFiles(); len(files) > 0 {
		return "tofu left " + disk.Display(files[0]), true
	}
	return "", backupsErr == nil && (versionsErr == nil || fault.Is(versionsErr, fault.Unsupported))
}
