package rekey

import (
	"context"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/readers"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/targets"
)

// unseenStacks stands among a file's sharers for those outside the work tree.
const unseenStacks = ""

// sharedFiles maps each file with the stack's encryption block that other stacks use too, to all its stacks.
func sharedFiles(s *estate.Stack) (map[string][]string, error) {
	paths := stack.RealPaths(s.Config().EncryptionFiles())
	if len(paths) == 0 {
		return nil, nil
	}
	root := s.Target.WorkTree()
	tree, err := s.Estate.Tree(root)
	if err != nil {
		return nil, err
	}
	files := map[string][]string{}
	for _, path := range paths {
		sharers := tree.Sharers(path)
		if !disk.Within(root, path) {
			sharers = append(slices.Clip(sharers), unseenStacks)
		}
		if len(sharers) > 1 || len(sharers) == 1 && sharers[0] != s.Target.Dir {
			files[path] = sharers
		}
	}
	return files, nil
}

// checkKeyPerStack refuses a key for each stack where they have one block between them.
func checkKeyPerStack(s *estate.Stack) error {
	if !strings.Contains(s.Estate.Options.Keys.Key, targets.StackPlaceholder) {
		return nil
	}
	files, err := sharedFiles(s)
	for path := range files {
		return fault.New(fault.Usage, "%s is shared with other stacks, so it cannot hold a key for this one alone", disk.Display(path)).
			WithHint("Nothing was changed. Leave %s out of --key for the stacks that share it.", targets.StackPlaceholder)
	}
	return err
}

// AlignSharers looks after every stack whose encryption block was edited through
// another: it needs the block's variables declared, and its readers the key.
// It returns a row for each that needs a person.
func AlignSharers(ctx context.Context, e *estate.Estate, records []*estate.Record) (rows []*report.Result) {
	isTarget, files := map[string]bool{}, map[*readers.Index][]string{}
	var onePerTree []*estate.Stack
	for _, record := range records {
		s := record.Stack
		isTarget[s.Target.Dir] = true
		if s.Readers == nil {
			continue
		}
		if _, known := files[s.Readers]; !known {
			onePerTree = append(onePerTree, s)
			files[s.Readers] = e.Editor.Original.Paths()
		}
		// A run that was stopped may have made the edit, and no more. Other shards see to their own stacks.
		if e.Scope.Writes && e.Options.Filter.Shard == "" && hasFallbacks(s.Config()) {
			files[s.Readers] = append(files[s.Readers], stack.RealPaths(s.Config().EncryptionFiles())...)
		}
	}
	for _, s := range onePerTree {
		tree, _ := e.Tree(s.Target.WorkTree()) // The index was built on it.
		slices.Sort(files[s.Readers])
		for _, path := range slices.Compact(files[s.Readers]) {
			for _, dir := range tree.Sharers(path) {
				// The run's targets have seen to themselves, unless this run edited the file.
				if isTarget[dir] && !e.Editor.Original.Overlays(path) {
					continue
				}
				if err := align(ctx, s, dir, path); err != nil {
					row := &report.Result{Stack: disk.Display(dir), Step: "shared-file"}
					row.Stop(fault.New(fault.Readers, "it shares %s, and could not be kept in step with it: %w", disk.Display(path), err).WithHint("%s", fault.HintOf(err)))
					rows = append(rows, row)
				}
			}
		}
	}
	return rows
}

func align(ctx context.Context, target *estate.Stack, dir, path string) error {
	s, err := target.Sharer(ctx, dir)
	if err != nil {
		return err
	}
	if now, err := s.ConfigIn(s.Estate.Editor.Current); err != nil || !slices.Contains(stack.RealPaths(now.EncryptionFiles()), path) {
		return err
	}
	_, err = s.SaveEdit(func(draft *stack.Files, in *stack.Stack) (*stack.Stack, error) { return in.MatchVariables(draft) })
	if err != nil || s.Readers.Empty() {
		return err
	}
	if s.Err() != nil {
		return s.Err()
	}
	_, err = s.SaveEdit(withReaders(ctx, s, nil))
	return err
}
