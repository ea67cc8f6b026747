package migrate

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/internal/workers"
	"github.com/tofuseal/tofuseal/steps"
)

// Finish names the states that are still live in a place which the run was meant to leave. That is the
// bucket of a move with {key}, and the organization of any move out of HCP Terraform.
func (step Step) Finish(ctx context.Context, run steps.Run) steps.Summary {
	left := map[string]departure{}
	var places, stateless []string
	gone := map[string]bool{}
	for _, record := range run.Records {
		s := record.Stack
		if record.Outcome() == report.Absent && !s.Detached() && !hasState(s) && strings.Contains(step.To, estate.KeyPlaceholder) && !step.isFollowed(s) {
			stateless = append(stateless, s.Label())
		}
		for to, arrival := range s.Arrivals {
			from, place := arrival.From, placeOf(arrival.From)
			gone[from.Location()] = !step.KeepSource
			leaves := strings.Contains(step.To, estate.KeyPlaceholder) || from.Store.Traits.FencedByLock
			if _, known := left[place]; leaves && !known && place != placeOf(to) {
				left[place], places = departure{s, from.Store}, append(places, place)
			}
		}
	}
	slices.Sort(places)
	for _, place := range places {
		left[place].nameLive(ctx, gone)
	}
	if len(stateless) > 0 {
		run.Estate.Console.Warn("these have no state to move, so their backends were not edited: %s. Edit them before their first apply.", report.Some(stateless))
	}
	return steps.Summary{}
}

// isFollowed reports whether a stack's files name its destination now, through an edit that was made for others.
func (step Step) isFollowed(s *estate.Stack) bool {
	to, _, err := s.OpenNamed(step.To, s.Store)
	if err != nil {
		return false
	}
	now, err := s.WrittenStore(s.Estate.Editor.Current)
	return err == nil && estate.SameBackend(now, to)
}

// placeOf identifies the bucket, container or organization that a state is in.
func placeOf(h *state.Handle) string {
	store := h.Store
	place := []string{store.Kind.Type, store.Traits.Server}
	for _, name := range store.Kind.LocationArgs {
		if value := store.Config.Args.Text(name); value != store.Traits.Name && len(place) < 4 {
			place = append(place, value)
		} else {
			break
		}
	}
	return strings.Join(place, " ")
}

// departure is a store that a stack has left, and whose settings reach its neighbours.
type departure struct {
	stack *estate.Stack
	store *state.Store
}

func (d departure) nameLive(ctx context.Context, gone map[string]bool) {
	e := d.stack.Estate
	locations, err := d.store.Neighbours(ctx)
	if err != nil {
		e.Console.Say("What else is in the old place is not known: %v.", err)
	}
	locations = slices.DeleteFunc(locations, func(location string) bool {
		return gone[location] || backups.IsBackup(location) || !mayBeState(location)
	})
	live, unread := make([]string, len(locations)), make([]string, len(locations))
	workers.Each(locations, e.Pool.Size(), func(i int, location string) {
		err := e.Pool.Do(ctx, func(ctx context.Context) error {
			h, err := d.stack.OpenNeighbour(location, d.store)
			if err != nil {
				return err
			}
			defer h.Close()
			snapshot, err := h.Read(ctx)
			if err == nil && !snapshot.Foreign && snapshot.MovedTo == "" && !snapshot.Vacant() {
				live[i] = backends.Redact(location)
			}
			return err
		})
		if err != nil {
			unread[i] = backends.Redact(location)
		}
	})
	isEmpty := func(name string) bool { return name == "" }
	if live = slices.DeleteFunc(live, isEmpty); len(live) > 0 {
		e.Console.Say("Still live in the old place:\n  %s", strings.Join(live, "\n  "))
	}
	if unread = slices.DeleteFunc(unread, isEmpty); len(unread) > 0 {
		e.Console.Say("Still in the old place, and not readable with these settings: %s.", report.Some(unread))
	}
}

// mayBeState spares the download of archives and other large files that share a bucket with states.
func mayBeState(location string) bool {
	return !slices.Contains([]string{".zip", ".gz", ".tgz", ".tar", ".jar", ".log", ".png", ".jpg", ".pdf", ".parquet"}, path.Ext(location))
}
