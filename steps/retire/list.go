package retire

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/tofuseal/tofuseal/internal/audit"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/state"
)

// kind is what a report calls one or several things, and what --yes does to them.
type kind struct{ one, many, verb, done string }

var (
	backupKind  = kind{"backup", "backups", "re-encrypt", "re-encrypted"}
	versionKind = kind{"old version", "old versions", "move into backups", "moved into backups"}
	// A version that the store retains is not lost with its key once it has a backup.
	retainedKind = kind{"retained version", "retained versions", "back up", "backed up"}
	fileKind     = kind{"file", "files", "move into backups", "moved into backups"}
	formerKind   = kind{"old location", "old locations", "move into backups", "moved into backups"}
)

// entry is one copy that needs an old key, or that nothing can be told of.
type entry struct {
	kind kind
	name string
	// key is empty if it is not known.
	key string
	// backup is where the copy is now, and err why it stays.
	backup string
	err    error
}

// list gathers what was found for one state, or for none. It is safe for concurrent use.
type list struct {
	dryRun bool
	// blank is what every row starts as.
	blank   report.Result
	mutex   sync.Mutex
	entries []entry
	stops   []*report.Result
}

func (r *run) newList(s *estate.Stack, h *state.Handle) *list {
	l := &list{dryRun: r.estate.Options.DryRun, blank: report.Result{Step: r.Name(), Outcome: report.Changed, Keys: []string{}}}
	if h != nil {
		l.blank.Stack, l.blank.Environment, l.blank.Workspace, l.blank.Location = s.Name(), s.Environment, h.Name, h.Location()
	}
	return l
}

// add records a copy that was checked. move is called for one that needs an old key, and returns the path of its backup.
func (l *list) add(k kind, name string, found *need, err error, move func() (string, error)) {
	e := entry{kind: k, name: name, err: err}
	switch {
	case found != nil:
		e.key = found.key
		e.backup, e.err = move()
	case err == nil:
		return
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.entries = append(l.entries, e)
}

// miss records a place that could not be looked at.
func (l *list) miss(what string, err error) { l.stop(fmt.Errorf("cannot check %s: %w", what, err)) }

func (l *list) stop(err error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	row := l.blank
	row.Stop(err)
	l.stops = append(l.stops, &row)
}

// rows has one for all the copies of a kind that have the same key and the same fate.
func (l *list) rows() (rows []*report.Result) {
	compare := func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.kind.one, b.kind.one), cmp.Compare(a.key, b.key), cmp.Compare(fmt.Sprint(a.err), fmt.Sprint(b.err)))
	}
	slices.SortFunc(l.entries, func(a, b entry) int { return cmp.Or(compare(a, b), cmp.Compare(a.name, b.name)) })
	for rest := l.entries; len(rest) > 0; {
		size := 1
		for size < len(rest) && compare(rest[0], rest[size]) == 0 {
			size++
		}
		rows, rest = append(rows, l.row(rest[:size])), rest[size:]
	}
	return append(rows, l.stops...)
}

func (l *list) row(alike []entry) *report.Result {
	row, first := l.blank, alike[0]
	for _, e := range alike {
		row.Copies = append(row.Copies, e.name)
	}
	if len(alike) == 1 {
		row.Backup = first.backup
	}
	count := audit.Count(len(alike), first.kind.one, first.kind.many)
	switch {
	case first.key == "":
		row.Stop(fmt.Errorf("cannot tell the key of %s (%s): %w", count, report.Some(row.Copies), first.err))
		if opensWithNoKey(first.err) {
			row.Hint = "Pass the key that wrote them with --from-key. Only if that key is gone for good, delete them."
		}
	case first.err != nil:
		row.Stop(fmt.Errorf("%s under %s (%s): %w", count, first.key, report.Some(row.Copies), first.err))
	case l.dryRun:
		row.Message = fmt.Sprintf("%s under %s: would %s", count, first.key, first.kind.verb)
	default:
		row.Message = fmt.Sprintf("%s under %s: %s", count, first.key, first.kind.done)
	}
	return &row
}
