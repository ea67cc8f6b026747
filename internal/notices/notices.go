// Package notices says, once a run, what tofuseal could not do for the readers of its states.
package notices

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/readers"
	"github.com/tofuseal/tofuseal/internal/report"
)

// Announce prints the notices. A run that may write and had nothing to do says nothing.
func Announce(e *estate.Estate, records []*estate.Record) {
	concerned := slices.DeleteFunc(slices.Clone(records), func(r *estate.Record) bool {
		return r.Stack.Readers == nil || r.Outcome() == report.Absent || e.Scope.Writes && r.Outcome() == report.Unchanged
	})
	seen := map[*readers.Index]bool{}
	for _, record := range concerned {
		if s := record.Stack; !seen[s.Readers] {
			seen[s.Readers] = true
			listUnresolved(e, s.Readers)
			listUnlikely(e, s.Readers)
			listDependencies(e, s.Target.WorkTree(), concerned)
		}
	}
	listPlaintextReaders(e, concerned)
	printForOtherRepositories(e, concerned)
}

// listUnlikely names the stacks that the rule does not count, since nothing suggests that they read any state.
func listUnlikely(e *estate.Estate, index *readers.Index) {
	var names []string
	for _, u := range index.Unlikely {
		names = append(names, fmt.Sprintf("%s (%s)", u.Position, fault.ReasonOf(u.Err)))
	}
	if len(names) > 0 {
		e.Console.Warn("these call public modules, and their states cannot be opened here, so whether those modules read any state is not known: %s.", report.Some(names))
	}
}

// listUnresolved is for a run that only looks. One that changes anything waits for them.
func listUnresolved(e *estate.Estate, index *readers.Index) {
	var lines []string
	for _, u := range index.Unresolved {
		lines = append(lines, fmt.Sprintf("\n  %s: %s", u.Position, strings.TrimPrefix(u.Err.Error(), u.Position+": ")))
	}
	if slices.Sort(lines); len(lines) > 0 && !e.Scope.ChangesAccess {
		e.Console.Warn("tofuseal cannot tell whose state these read:%s", strings.Join(slices.Compact(lines), ""))
	}
}

func listPlaintextReaders(e *estate.Estate, concerned []*estate.Record) {
	producers := map[string][]string{}
	var plain []string
	for _, record := range concerned {
		s := record.Stack
		for _, read := range s.ReadsOf(s.All...) {
			if readers.IsPlain(s.Config()) || slices.Contains(producers[read.Stack], s.Name()) || disk.Display(read.Stack) == s.Name() {
				continue
			}
			if producers[read.Stack] == nil {
				if reader, err := s.Readers.Load(e.Editor.Current, read.Stack); err == nil && readers.IsPlain(reader) {
					plain = append(plain, read.Stack)
				}
			}
			producers[read.Stack] = append(producers[read.Stack], s.Name())
		}
	}
	for _, dir := range plain {
		e.Console.Warn("%s keeps its own state in plaintext, and with it every output of %s, secrets included. Encrypt it too.",
			disk.Display(dir), report.Some(producers[dir]))
	}
}

// printForOtherRepositories prints one block, since a thousand would be no help.
func printForOtherRepositories(e *estate.Estate, concerned []*estate.Record) {
	onlyMoves := e.Scope.To+e.Scope.At != "" && e.Options.Keys.Key == ""
	var blocks, names []string
	for _, record := range concerned {
		s := record.Stack
		if !s.Edited() || onlyMoves || len(s.All) == 0 || s.Store.Traits.Local || slices.ContainsFunc(record.Rows(), isFailure) {
			continue
		}
		if chain, err := s.All[0].Keys.Chain(); err == nil && len(chain) > 0 {
			if block := readers.BlockFor(chain); len(blocks) < 2 && !slices.Contains(blocks, block) {
				blocks = append(blocks, block)
			}
			names = slices.Compact(append(names, s.Name()))
		}
	}
	if len(blocks) == 0 {
		return
	}
	others := ""
	if len(blocks) > 1 {
		names, others = names[:1], "\nReaders of the other stacks need the same, with those stacks' keys.\n"
	}
	if slices.Equal(names, []string{"."}) {
		names[0] = "this one"
	}
	e.Console.Say("\nStacks in other repositories that read %s need this in their encryption block before the states are written, "+
		"with their data source's name for NAME. The command `readers --fix --key KEY` adds it there.\n\n%s\n%s", report.Some(names), blocks[0], others)
}

func isFailure(row *report.Result) bool {
	return row.Outcome == report.Failed || row.Reason == fault.Readers
}
