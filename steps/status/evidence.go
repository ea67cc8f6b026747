package status

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fold"
	"github.com/tofuseal/tofuseal/internal/git"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/steps"
)

func evidence(ctx context.Context, run steps.Run) *report.Evidence {
	e := run.Estate
	gaps := slices.Concat(leftOut(e.Options), unreached(e, run.Records))
	var commits []string
	for _, root := range fold.Distinct(run.Records, workTreeOf) {
		if commit := git.Head(ctx, root); commit != "" && !slices.Contains(commits, commit) {
			commits = append(commits, commit)
		}
	}
	return &report.Evidence{
		Date: time.Now(), Commit: strings.Join(commits, ", "), Version: e.Version(), Gaps: gaps, Graph: graph(ctx, e, run.Records),
	}
}

func workTreeOf(record *estate.Record) string {
	root, _ := git.Root(cmp.Or(record.Stack.Target.Dir, "."))
	return cmp.Or(root, ".")
}

// leftOut is what the flags exclude.
func leftOut(o estate.Options) (gaps []report.Gap) {
	add := func(flag, why string, values ...string) {
		if joined := strings.Join(values, ", "); joined != "" {
			gaps = append(gaps, report.Gap{What: "what --" + flag + " leaves out", Why: why + " " + joined})
		}
	}
	add("include", "all but", o.Filter.Include...)
	add("exclude", "the targets at", o.Filter.Exclude...)
	add("shard", "all parts but", o.Filter.Shard)
	add("workspace", "all workspaces but", o.Workspaces...)
	add("env", "all environments but", o.Environments...)
	return gaps
}

// unreached is what the repository points to, and the run has not followed.
func unreached(e *estate.Estate, records []*estate.Record) (gaps []report.Gap) {
	for _, environments := range fold.Groups(records, func(record *estate.Record) string { return record.Stack.Name() }) {
		if s := environments[0].Stack; !s.Detached() && s.Store != nil {
			names, open := s.Unchecked()
			if open {
				names = append(names, "any location that other backend settings lead to")
			}
			if len(names) > 0 {
				gaps = append(gaps, report.Gap{What: s.Name(), Why: "not read: " + strings.Join(names, ", ")})
			}
		}
	}
	for _, found := range fold.Groups(records, func(record *estate.Record) string { return record.Stack.Target.Base }) {
		target := found[0].Stack.Target
		if target.Base == "" {
			continue
		}
		tree, err := e.Tree(target.WorkTree())
		if err != nil {
			continue // The stacks' own results have that error.
		}
		_, templates := tree.Stacks()
		for _, dir := range slices.Concat(templates, tree.UnusedModules()) {
			if disk.Within(target.Base, dir) {
				gaps = append(gaps, report.Gap{What: disk.Display(dir), Why: "skipped, since it looks like a template or a module"})
			}
		}
	}
	return gaps
}
