package estate

import (
	"slices"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/state"
)

// PassOverFences reports as moved the states that failed for being fences, if a live one is among
// them. With none, the checkout is out of date or the user named the fence, and the failure stands.
func (r *Results) PassOverFences(states []*state.Handle) {
	isFence := func(h *state.Handle) bool {
		return h.Snapshot().MovedTo != "" && r.Row(h).Outcome == report.Failed && r.Row(h).Reason == fault.Moved
	}
	if !slices.ContainsFunc(states, func(h *state.Handle) bool { return !isFence(h) && !h.Snapshot().Vacant() }) {
		return
	}
	for _, h := range states {
		if row := r.Row(h); isFence(h) {
			row.Outcome, row.Message, row.Hint = report.Moved, "moved to "+h.Snapshot().MovedTo, ""
		}
	}
}
