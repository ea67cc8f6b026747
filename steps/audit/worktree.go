package audit

import (
	"context"
	"slices"

	"github.com/tofuseal/tofuseal/internal/audit"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/leftovers"
)

// workTrees searches the files, git and the configurations.
func (a *auditor) workTrees(ctx context.Context, step Step, finder *leftovers.Finder, records []*estate.Record) {
	for _, dir := range a.estate.Stackless {
		a.ledger.Miss(audit.Gap{Location: disk.Display(dir), Message: "there is no stack below it, so only its files and git were searched"})
	}
	for _, file := range finder.Scan(ctx, audit.ForPlaintext(audit.Examine), a.miss) {
		finding := audit.Finding{Rule: audit.PlaintextFile, Message: string(file.Form)}
		if file.MovedTo != "" {
			finding = audit.Finding{Rule: audit.PlaintextSource, Message: readableFence, Names: []string{file.MovedTo}}
		}
		a.findFile(file, finding)
	}
	if !slices.Contains(step.Ignore, string(audit.PlaintextInGit)) {
		for _, committed := range finder.ScanGit(ctx, a.miss) {
			a.findFile(committed.File, audit.Finding{Rule: audit.PlaintextInGit, Message: committed.String(), Versions: committed.Objects})
		}
	}
	tracked := func(path string) bool { return finder.Tracks(ctx, path) }
	for _, record := range records {
		switch s := record.Stack; {
		case s.Config() == nil:
		case s.Detached() && s.Store != nil && !s.Store.Traits.Local && len(finder.Roots()) == 0:
			a.ledger.Miss(audit.Gap{Location: "the work tree", Message: "a URL has none; name the stack's directory to have its files and git searched"})
		default:
			for _, finding := range audit.CheckConfiguration(s.Config(), a.estate.Kinds(), tracked) {
				a.findIn(s, finding)
			}
		}
	}
}

func (a *auditor) findFile(file leftovers.File, f audit.Finding) {
	f.Location, f.Path = disk.Display(file.Path), file.Path
	if file.Owner.State == nil {
		a.ledger.Find(f)
		a.ledger.Expose(f.Location, file.Secrets)
		return
	}
	a.find(file.Owner, f)
	a.ledger.Expose(file.Owner.State.String(), file.Secrets)
}
