package backups

import (
	"context"
	"path"
	"slices"
	"strings"
	"sync"
	"time"
)

// index is what a run has learnt about the store as a whole.
type index struct {
	mutex  sync.Mutex
	listed bool
	// unread has the names of the ends, by time, whose manifests nobody has needed yet.
	unread []string
	ends   []Backup
}

// ends returns the backups with which a state may have left a location before a time, or ever if that
// is zero: the last in each folder, and any after which the serial drops. The oldest comes first, and
// callers share the slice. The store is listed once a run, and each of these manifests read once.
func (s *Store) ends(ctx context.Context, before time.Time) ([]Backup, error) {
	x := &s.index
	x.mutex.Lock()
	defer x.mutex.Unlock()
	if !x.listed {
		names, err := s.listNames(ctx, "")
		if err != nil {
			return nil, err
		}
		x.listed, x.unread = true, endsAmong(names)
	}
	count := len(x.unread)
	if !before.IsZero() {
		count, _ = slices.BinarySearchFunc(x.unread, before.UTC().Format(timeLayout), byTime)
	}
	// Damage is for the folder's own state to report.
	read, err := s.readManifests(ctx, x.unread[:count], nil)
	if err != nil {
		return nil, err
	}
	x.unread, x.ends = x.unread[count:], append(x.ends, read...)
	return slices.Clip(x.ends[:lastIndex(x.ends, func(b Backup) bool { return before.IsZero() || b.Time.Before(before) })+1]), nil
}

func byTime(a, b string) int { return strings.Compare(path.Base(a), path.Base(b)) }

func endsAmong(names []string) (ends []string) {
	names = slices.DeleteFunc(names, func(name string) bool {
		_, isManifest := serialIn(name)
		return !isManifest || strings.Count(name, "/") != 1
	})
	for i, name := range names {
		serial, _ := serialIn(name)
		if i+1 == len(names) || path.Dir(names[i+1]) != path.Dir(name) {
			ends = append(ends, name)
		} else if next, _ := serialIn(names[i+1]); next < serial {
			ends = append(ends, name)
		}
	}
	slices.SortFunc(ends, byTime)
	return ends
}

// Locations returns the path or URL of every backup at any depth, also of one that has lost its file or its manifest.
func (s *Store) Locations(ctx context.Context) (locations []string, _ error) {
	names, err := s.listNames(ctx, "")
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if IsBackup(name) {
			locations = append(locations, s.Reach(s.root+"/"+fileName(name)))
		}
	}
	return slices.Compact(locations), nil
}
