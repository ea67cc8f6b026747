package status

import (
	"cmp"
	"context"
	"slices"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/readers"
)

// graph draws the reads that start or end at a target.
func graph(ctx context.Context, e *estate.Estate, records []*estate.Record) string {
	var stacks []string
	var edges []readers.Edge
	var onePerTree []*estate.Stack
	byDir, byLocation := map[string]string{}, map[string]string{}
	for _, record := range records {
		s := record.Stack
		stacks = append(stacks, s.Name())
		byDir[s.Target.Dir] = s.Name()
		for _, h := range s.All {
			byLocation[h.Location()] = cmp.Or(byLocation[h.Location()], s.Name())
		}
		if s.Readers != nil && !slices.ContainsFunc(onePerTree, func(other *estate.Stack) bool { return other.Readers == s.Readers }) {
			onePerTree = append(onePerTree, s)
		}
	}
	delete(byDir, "")
	add := func(dir, producer, otherwise, label string) {
		if byDir[dir] != "" || producer != "" {
			edges = append(edges, readers.Edge{Reader: cmp.Or(byDir[dir], disk.Display(dir)), Producer: cmp.Or(producer, otherwise), Label: label})
		}
	}
	for _, s := range onePerTree {
		for _, read := range s.Readers.Reads() {
			add(read.Stack, byLocation[read.Location], disk.Display(read.Location), read.Name)
		}
		for _, u := range s.Readers.Unresolved {
			add(u.Stack, "", "unresolved", u.Position)
		}
		for _, d := range e.Dependencies(ctx, s.Target.WorkTree()) {
			if d.On == "" {
				add(d.Unit, "", "unresolved", d.Position)
			} else {
				add(d.Unit, byDir[d.On], disk.Display(d.On), "dependency "+d.Name)
			}
		}
	}
	return readers.Mermaid(stacks, edges)
}
