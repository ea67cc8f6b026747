package steps

import (
	"cmp"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/readers"
)

// graph draws the reads that start or end at a subject.
func (r *Run) graph(subjects []*Subject) string {
	var stacks []string
	var edges []readers.Edge
	byDir, byLocation, roots := map[string]string{}, map[string]string{}, map[*readers.Index]string{}
	var indexes []*readers.Index
	for _, s := range subjects {
		stacks, byDir[s.target.dir] = append(stacks, s.Name()), s.Name()
		for _, st := range s.all {
			byLocation[st.stateClient.Location()] = cmp.Or(byLocation[st.stateClient.Location()], s.Name())
		}
		if s.readers != nil && roots[s.readers] == "" {
			indexes, roots[s.readers] = append(indexes, s.readers), s.target.workTree()
		}
	}
	delete(byDir, "")
	add := func(dir, producer, otherwise, label string) {
		if byDir[dir] != "" || producer != "" {
			edges = append(edges, readers.Edge{Reader: cmp.Or(byDir[dir], disk.Display(dir)), Producer: cmp.Or(producer, otherwise), Label: label})
		}
	}
	for _, index := range indexes {
		for _, read := range index.Reads() {
			add(read.Stack, byLocation[read.Location], disk.Display(read.Location), read.Name)
		}
		for _, u := range index.Unresolved {
			add(u.Stack, "", "unresolved", u.Position)
		}
		for _, d := range r.dependenciesIn(roots[index]) {
			if d.On == "" {
				add(d.Unit, "", "unresolved", d.Position)
			} else {
				add(d.Unit, byDir[d.On], disk.Display(d.On), "dependency "+d.Name)
			}
		}
	}
	return readers.Mermaid(stacks, edges)
}
