package audit

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tofuseal/tofuseal/internal/audit"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/git"
	"github.com/tofuseal/tofuseal/internal/leftovers"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/state"
)

// auditor gathers the findings of one run. It is safe for concurrent use.
type auditor struct {
	estate *estate.Estate
	ledger audit.Ledger
	// versions has the number of old versions that were read, by location.
	versions sync.Map
}

func (step Step) auditorIn(e *estate.Estate) *auditor {
	a, _ := memo.Get(e.Cache, step.Name(), func() (*auditor, error) { return &auditor{estate: e}, nil })
	return a
}

// find records a finding about a state, or about a copy of it.
func (a *auditor) find(owner leftovers.Owner, f audit.Finding) {
	h := owner.State
	f.Workspace, f.Location = h.Workspace, cmp.Or(f.Location, h.String())
	if f.Path == "" && h.Store.Traits.Local {
		f.Path = h.Location()
	}
	a.findIn(owner.Stack, f)
}

func (a *auditor) findIn(s *estate.Stack, f audit.Finding) {
	if f.Stack = s.Name(); f.Path == "" {
		f.Path, f.PathLine = s.Config().Anchor()
	}
	a.ledger.Find(f)
}

// miss records that looking went wrong, or that there is no way to look.
func (a *auditor) miss(location string, err error) {
	a.ledger.Miss(audit.Gap{Location: location, Message: explain(err), Failed: !fault.Is(err, fault.Unsupported)})
}

// explain gives an error and its hint as one line.
func explain(err error) string {
	return report.Line(strings.TrimSuffix(err.Error()+". "+fault.HintOf(err), ". "))
}

// cover notes what was read at a location.
func (a *auditor) cover(at *state.Handle, history []*leftovers.OldVersion) {
	read := 0
	for _, old := range history {
		if old.Err == nil {
			read++
		}
	}
	if read > 0 || at.Snapshot().Exists {
		a.versions.Store(at.String(), read)
	}
}

// coverage completes what the search of the work trees covered.
func (a *auditor) coverage(ctx context.Context, step Step, finder *leftovers.Finder) audit.Coverage {
	c := audit.Coverage{
		Time: time.Now().UTC().Truncate(time.Second), Version: a.estate.Version(), BackupDir: disk.Display(a.estate.BackupRoot()),
		IgnoredRules: step.Ignore, SkippedFiles: step.Where.SkipFiles,
	}
	for location, read := range a.versions.Range {
		c.States, c.Versions = append(c.States, location.(string)), c.Versions+read.(int)
	}
	for _, dir := range finder.Roots() {
		c.Directories = append(c.Directories, disk.Display(dir))
	}
	for _, root := range finder.Repositories() {
		c = c.With(audit.Coverage{Commit: git.Head(ctx, root)})
		if !slices.Contains(step.Ignore, string(audit.PlaintextInGit)) {
			c.Repositories = append(c.Repositories, disk.Display(root))
		}
	}
	return audit.Coverage{}.With(c)
}
