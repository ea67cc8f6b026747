package restore

import (
	"context"
	"regexp"
	"strconv"

	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

var serialInHead = regexp.MustCompile(`"serial"\s*:\s*(\d{1,18})`)

// highestSerial returns the highest that the location is known to have had.
func (r *restoration) highestSerial(ctx context.Context, h *state.Handle) (highest uint64, _ error) {
	live, err := h.Load(ctx)
	if err != nil {
		return 0, err
	}
	if file := live.Stored; file != nil {
		highest = max(live.Serial, file.Serial)
		// A truncated state still begins with its serial.
		if found := serialInHead.FindSubmatch(file.Bytes[:min(len(file.Bytes), 256)]); found != nil && file.Kind == statefile.Opaque {
			highest, _ = strconv.ParseUint(string(found[1]), 10, 64)
		}
	} else if last := lastVersion(ctx, h); last != nil {
		highest = last.Serial
	}
	if pin, pinned := r.stack.Pin(h); pinned {
		highest = max(highest, pin.Serial)
	}
	listed, err := h.EarlierBackups(ctx)
	for _, backup := range listed {
		if backup.Lineage == r.payload.Lineage && backup.ReplacedBy != "" && live.Lineage == "" {
			highest = max(highest, backup.Serial+1)
		} else if backup.Lineage == r.payload.Lineage {
			highest = max(highest, backup.Serial)
		}
	}
	return highest, err
}

// lastVersion returns the newest in the store's history, or nil if none can be
// read. Restoring does not depend on the permission to read them.
func lastVersion(ctx context.Context, h *state.Handle) *statefile.File {
	versions, _ := h.Versions(ctx)
	if len(versions) == 0 {
		return nil
	}
	data, _ := h.ReadVersion(ctx, versions[0])
	file, _ := statefile.Parse(data)
	return file
}
