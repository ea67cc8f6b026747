package leftovers

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/pins"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/internal/workers"
)

// FormerLocation is a place that a state has moved away from.
type FormerLocation struct {
	// State is nil if the location cannot be opened. Read then says why.
	State *state.Handle
	Name  string
	// Record is nil for one that only --from names.
	Record *pins.Source

	err error
}

// FormerLocations returns what from names, and the other locations that the lock file has for a state.
func FormerLocations(s *estate.Stack, h *state.Handle, from string) (formers []FormerLocation) {
	if from != "" {
		named, err := openFrom(s, h, from)
		formers = append(formers, FormerLocation{State: named, Name: backends.Redact(from), err: err})
	}
	for _, record := range s.Sources() {
		switch {
		case record.Lineage != h.Snapshot().Lineage:
		case from != "" && formers[0].State != nil && s.PinLocation(formers[0].State) == record.Location:
			formers[0].Record = &record
		default:
			recorded, err := s.OpenSource(record)
			formers = append(formers, FormerLocation{State: recorded, Name: record.Location, Record: &record, err: err})
		}
	}
	return slices.DeleteFunc(formers, func(f FormerLocation) bool { return f.State != nil && f.State.ID() == h.ID() })
}

func openFrom(s *estate.Stack, h *state.Handle, from string) (*state.Handle, error) {
	store, only, err := s.OpenNamed(strings.ReplaceAll(from, estate.WorkspacePlaceholder, h.Workspace), h.Store)
	if err != nil {
		return nil, err
	}
	if strings.Contains(from, estate.WorkspacePlaceholder) || s.Detached() {
		only = cmp.Or(only, backends.DefaultWorkspace)
	}
	source, err := s.NewHandle(store, cmp.Or(only, h.Workspace))
	if fault.Is(err, fault.Unsupported) {
		return s.NewHandle(store, backends.DefaultWorkspace)
	}
	return source, err
}

// Read hands work what is there now, and keeps none of it.
func (f FormerLocation) Read(ctx context.Context, pool *workers.Pool, work func(context.Context, state.Content) error) error {
	if f.err != nil {
		return f.explain(f.err)
	}
	return pool.Do(ctx, func(ctx context.Context) error {
		defer f.State.Close()
		content, err := f.State.Load(ctx)
		if err != nil {
			return f.explain(err)
		}
		return work(ctx, content)
	})
}

func (f FormerLocation) explain(err error) error {
	if f.Record == nil {
		return err
	}
	return fault.New(fault.ReasonOf(err), "cannot reach the state's old location %s: %w", f.Name, err).
		WithHint("Set its credentials, or name it with --from. If it no longer exists, remove it from the sources in %s.", pins.FileName)
}

// IsGone reports whether err means that a recorded location's bucket has been deleted.
func (f FormerLocation) IsGone(err error) bool {
	return f.Record != nil && fault.Is(err, fault.NotFound)
}
