package estate

import (
	"context"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/environments"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/targets"
	"github.com/tofuseal/tofuseal/internal/workers"
)

// Stacks expands and filters the command line's arguments. The shard is nil without --shard.
func (e *Estate) Stacks(ctx context.Context, arguments []string) ([]*Stack, *report.Shard, error) {
	found, err := e.finder.ExpandAll(ctx, arguments)
	if err == nil {
		found, err = e.Options.Filter.Match(found)
	}
	if err == nil {
		err = e.checkForMany(found)
	}
	if err != nil {
		return nil, nil, err
	}
	found = e.splitObserved(found)
	// Those of other shards get their edits too.
	e.noteDirs(found)
	found, shard, err := e.Options.Filter.Split(found)
	if err == nil && e.Scope.OneTarget && len(found) > 1 {
		err = fault.New(fault.Usage, "this command takes one stack, file or URL, and was given %d", len(found))
	}
	if err != nil {
		return nil, nil, err
	}
	dirs := make([]string, len(found))
	for i, t := range found {
		dirs[i] = t.Dir
	}
	e.units.Expect(dirs)
	byTarget := make([][]*Stack, len(found))
	workers.Each(found, e.Pool.Size(), func(i int, t targets.Target) { byTarget[i] = e.stacksOf(ctx, t) })
	return slices.Concat(byTarget...), shard, nil
}

// Expand returns the targets of one argument, with no filter.
func (e *Estate) Expand(ctx context.Context, argument string) ([]targets.Target, error) {
	return e.finder.Expand(ctx, argument)
}

// checkForMany refuses options that would go wrong in all stacks but one.
func (e *Estate) checkForMany(all []targets.Target) error {
	stacks := slices.DeleteFunc(slices.Clone(all), func(t targets.Target) bool { return t.Dir == "" })
	for _, location := range []string{e.Scope.To, e.Scope.At} {
		varies := strings.Contains(location, targets.StackPlaceholder) || strings.Contains(location, KeyPlaceholder)
		if len(stacks) > 1 && strings.Contains(location, "://") && !varies {
			return fault.New(fault.Usage, "%d stacks cannot share one location", len(stacks)).
				WithHint("Nothing was changed. Put %s or %s in the URL, as in s3://bucket/%[1]s/terraform.tfstate.", targets.StackPlaceholder, KeyPlaceholder)
		}
	}
	for _, file := range environments.Shared(e.Options.Inputs).Files() {
		mayHave := func(t targets.Target) bool { return !t.Found || disk.Exists(disk.From(t.Dir, file)) }
		if len(stacks) > 0 && !slices.ContainsFunc(stacks, mayHave) && !disk.Exists(file) {
			return fault.New(fault.Usage, "%s is neither in the working directory nor in any of the stacks", file)
		}
	}
	return nil
}

func (e *Estate) noteDirs(all []targets.Target) {
	e.targetDirs = map[string]bool{}
	for _, t := range all {
		if t.Dir == "" {
			continue
		}
		e.targetDirs[t.Dir] = true
		if len(e.observed) > 0 && !slices.Contains(e.workTrees, t.WorkTree()) {
			e.workTrees = append(e.workTrees, t.WorkTree())
		}
	}
}
