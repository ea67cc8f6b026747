package migrate

import (
	"context"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/leftovers"
	"github.com/tofuseal/tofuseal/internal/lineage"
	"github.com/tofuseal/tofuseal/internal/pins"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/state"
)

// arrivals says of each state that has moved what it was, and whether its old location may still hold plaintext.
func (m *migration) arrivals(ctx context.Context) map[*state.Handle]estate.Arrival {
	arrivals := map[*state.Handle]estate.Arrival{}
	for _, mv := range m.moves {
		if mv.inPlace() {
			continue
		}
		source := mv.from.Snapshot()
		arrival := estate.Arrival{From: mv.from, Source: lineage.Reference{What: "the source", Lineage: source.Lineage, Serial: source.Serial}}
		if !m.KeepSource && m.mayKeepPlaintext(ctx, mv.from) {
			arrival.PlaintextAt = mv.from.String()
		}
		arrivals[mv.to] = arrival
	}
	return arrivals
}

// mayKeepPlaintext leaves out a file in the stack, where a scan finds it.
func (m *migration) mayKeepPlaintext(ctx context.Context, source *state.Handle) (may bool) {
	if source.Store.Traits.Local && !m.stack.Detached() && disk.Within(m.stack.Target.Dir, source.Location()) {
		return false
	}
	if !source.Snapshot().Encrypted && !source.Snapshot().Blank {
		return true
	}
	_ = m.stack.Estate.Pool.Do(ctx, func(ctx context.Context) error {
		copies, whole := leftovers.EstimateHistory(ctx, source)
		may = copies > 0 || !whole
		return nil
	})
	return may
}

// recordSources notes each source that may still hold plaintext. Once the block is edited, nothing else leads there.
func (m *migration) recordSources(file *pins.File, arrivals map[*state.Handle]estate.Arrival) {
	for _, mv := range m.moves {
		if mv.inPlace() || m.KeepSource {
			continue
		}
		file.Sources = file.Sources.Without(m.stack.PinLocation(mv.to), mv.to.Store.Traits.Server)
		if from := mv.from; arrivals[mv.to].PlaintextAt != "" {
			file.Sources = file.Sources.With(pins.Source{
				Location: m.stack.PinLocation(from), Server: from.Store.Traits.Server, Workspace: from.Workspace,
				Lineage: from.Snapshot().Lineage, Backend: stack.BackendText(from.Store.Kind, from.Store.Config.Args),
			})
		}
	}
}

// movePins changes nothing in a stack that has no pins.
func (m *migration) movePins(file *pins.File) {
	if len(file.Pins) == 0 {
		return
	}
	for _, mv := range m.moves {
		if mv.inPlace() {
			continue
		}
		server := mv.from.Store.Traits.Server
		if old, pinned := file.Pins.Find(m.stack.PinLocation(mv.from), server); pinned && old.Server == server && !m.KeepSource {
			file.Pins = file.Pins.Without(old)
		}
		now, pinned := file.Pins.Find(m.stack.PinLocation(mv.to), mv.to.Store.Traits.Server)
		if !pinned || now.Lineage != mv.to.Snapshot().Lineage || mv.displaces {
			file.Pins = file.Pins.With(m.stack.NewPin(mv.to))
		}
	}
}
