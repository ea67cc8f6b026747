package verifylineage

import (
	"context"

	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/lineage"
	"github.com/tofuseal/tofuseal/internal/pins"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/state"
)

// pin records the states that are present as they are, and forgets those that are gone.
func pin(ctx context.Context, s *estate.Stack, results *estate.Results, present []*state.Handle) error {
	var fresh, gone pins.Pins
	for _, h := range s.States {
		if old, pinned := s.Pin(h); pinned && !h.Snapshot().Exists {
			gone = append(gone, old)
			results.Row(h).Outcome, results.Row(h).Message = report.Changed, "unpinned, since it is gone"
		}
	}
	for _, h := range present {
		listed, err := h.EarlierBackups(ctx)
		if err != nil {
			return err
		}
		row, live := results.Row(h), h.Snapshot()
		old, pinned := s.Pin(h)
		laterAgree := lineage.Compare(live.Lineage, live.Serial, lineage.OfBackups(listed, old.Time)...) == nil
		if pinned && old.Lineage == live.Lineage && old.Serial == live.Serial && laterAgree {
			row.Message = "pinned"
			continue
		}
		fresh = append(fresh, s.NewPin(h))
		row.Outcome, row.Message = report.Changed, "pinned; commit "+pins.FileName
	}
	_, err := s.SaveEdit(s.EditLockFile(func(file *pins.File) {
		for _, pin := range gone {
			file.Pins = file.Pins.Without(pin)
		}
		for _, pin := range fresh {
			file.Pins = file.Pins.With(pin)
		}
	}))
	return err
}
