package restore

import (
	"context"
	"fmt"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

// describeChange says what the copy takes the place of, by serial and by address. It is called under the lock.
func (r *restoration) describeChange(ctx context.Context, h *state.Handle, row *report.Result) {
	row.Message = fmt.Sprintf("the content of serial %d", r.payload.Serial)
	var before *statefile.File
	if h.Snapshot().Size == 0 {
		row.Message += " goes where there is no state"
	} else if opened, err := h.Decrypt(ctx); err == nil {
		before = opened.Payload
		row.Message += fmt.Sprintf(" replaces that of serial %d", h.Snapshot().Serial)
	} else {
		live := "a state"
		if serial := h.Snapshot().Serial; serial > 0 {
			live = fmt.Sprintf("serial %d", serial)
		}
		row.Message += fmt.Sprintf(" replaces %s, which does not open (%s) and was not compared", live, fault.ReasonOf(err))
		return
	}
	dropped, added, changed := statefile.Compare(before.Inventory(), r.payload.inventory)
	row.Difference = &report.Difference{
		LiveSerial: h.Snapshot().Serial, CopySerial: r.payload.Serial, Dropped: dropped, Added: added, Changed: changed,
	}
	row.Note(fmt.Sprintf("%d dropped, %d added, %d changed", len(dropped), len(added), len(changed)))
}
