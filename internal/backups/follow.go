package backups

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

// Past is what is known, outside the backups, about where a state comes from.
type Past struct {
	// Lineage and Serial are the live state's, or else its pin's.
	Lineage string
	Serial  uint64
	// Sources are the locations that the lock file says a state has left.
	Sources []Source
}

// Source is a location that the state of a lineage has left.
type Source struct {
	StateID
	Lineage string
}

// EndsLocation reports whether a migration took this backup as the state left.
func (m Manifest) EndsLocation() bool { return m.Step == "migrate" && m.Origin == "" && !m.Displaced }

// Follow returns the backups that a state had at its former locations together with own, which
// are those of its present one, oldest first. An equal lineage alone is no proof of a move: a
// state that began as a copy of another has that too, and must not prune the other's backups.
func (s *Store) Follow(ctx context.Context, place StateID, own []Backup, past Past) ([]Backup, error) {
	t := trail{store: s, past: past, folders: map[string]bool{s.folder(place): true}, found: slices.Clone(own)}
	if i := lastIndex(own, isOfLiveState); past.Lineage == "" && i >= 0 {
		t.past.Lineage, t.past.Serial = own[i].Lineage, own[i].Serial
	}
	ends, err := s.ends(ctx, arrivedBy(own, t.past.Lineage))
	// Each location that is found may be where the state had gone from another.
	for known := 0; err == nil && known < len(t.folders); {
		known = len(t.folders)
		err = t.extend(ctx, ends)
	}
	slices.SortStableFunc(t.found, func(a, b Backup) int { return a.Time.Compare(b.Time) })
	return t.found, err
}

func isOfLiveState(b Backup) bool { return b.Lineage != "" && b.Origin == "" && !b.Displaced }

// arrivedBy returns a time by which the state was at its location for good. It is zero if none is known.
func arrivedBy(own []Backup, lineage string) time.Time {
	since := own[lastIndex(own, Backup.EndsLocation)+1:]
	if i := slices.IndexFunc(since, func(b Backup) bool { return b.Lineage == lineage && isOfLiveState(b) }); i >= 0 {
		return since[i].Time
	}
	return time.Time{}
}

// trail is the search for one state's former locations.
type trail struct {
	store   *Store
	past    Past
	folders map[string]bool
	found   []Backup
}

func (t *trail) extend(ctx context.Context, ends []Backup) error {
	for _, end := range slices.Backward(ends) {
		if !t.folders[end.Folder()] && t.continues(ctx, end) {
			if err := t.add(ctx, end.Folder(), end.Lineage, end.Time); err != nil {
				return err
			}
		}
	}
	for _, source := range t.past.Sources {
		if folder := t.store.folder(source.StateID); !t.folders[folder] && source.Lineage == t.past.Lineage {
			if err := t.add(ctx, folder, source.Lineage, time.Time{}); err != nil {
				return err
			}
		}
	}
	return nil
}

// continues reports whether the state is what a location held when its last backup was taken.
func (t *trail) continues(ctx context.Context, end Backup) bool {
	sameLineage := end.Lineage != "" && end.Lineage == t.past.Lineage
	switch {
	case end.ContinuedIn != "":
		return t.folders[end.ContinuedIn] && (sameLineage || t.past.Lineage == "")
	case end.EndsLocation():
		return sameLineage // Older manifests do not say where the state went.
	}
	// A plaintext file that moves with no key gets no backup, and no entry in the lock file.
	return sameLineage && end.Serial <= t.past.Serial &&
		t.store.folder(StateID{end.Location, end.Server}) == end.Folder() && isVacated(ctx, end.Location)
}

// add takes a former location's backups up to a time, or with none, up to the last of that lineage.
func (t *trail) add(ctx context.Context, folder, lineage string, until time.Time) error {
	listed, err := t.store.listFolder(ctx, folder)
	listed = listed[:lastIndex(listed, func(b Backup) bool {
		return b.Lineage == lineage && (until.IsZero() || !b.Time.After(until))
	})+1]
	// Another state may have lived there before, and moved on.
	listed = listed[lastIndex(listed, func(b Backup) bool { return b.EndsLocation() && b.Lineage != lineage })+1:]
	t.folders[folder], t.found = true, append(t.found, listed...)
	t.past.Lineage = cmp.Or(t.past.Lineage, lineage)
	return err
}

// isVacated reports whether a location is a file that is gone, empty or fenced.
func isVacated(ctx context.Context, location string) bool {
	if backends.IsURL(location) {
		return false
	}
	if info, err := os.Stat(location); err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return errors.Is(err, fs.ErrNotExist) || err == nil && info.Mode().IsRegular()
	}
	data, _ := limits.ReadFile(limits.Unbudgeted(ctx), location)
	file, err := statefile.Parse(data)
	return err == nil && file.MovedTo != ""
}

// OfLineage returns the backups of a lineage at every location, whether or not anything shows a move.
func (s *Store) OfLineage(ctx context.Context, lineage string) (found []Backup, _ error) {
	ends, err := s.ends(ctx, time.Time{})
	seen := map[string]bool{}
	for _, end := range ends {
		if err == nil && lineage != "" && end.Lineage == lineage && !seen[end.Folder()] {
			var listed []Backup
			listed, err = s.listFolder(ctx, end.Folder())
			seen[end.Folder()] = true
			found = append(found, slices.DeleteFunc(listed, func(b Backup) bool { return b.Lineage != lineage })...)
		}
	}
	return found, err
}

func lastIndex(listed []Backup, matches func(Backup) bool) int {
	for i, backup := range slices.Backward(listed) {
		if matches(backup) {
			return i
		}
	}
	return -1
}
