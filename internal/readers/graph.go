package readers

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Edge says that a reader reads a producer. Both are names to show.
type Edge struct{ Reader, Producer, Label string }

// Empty reports whether nothing in the tree is known to read state.
func (x *Index) Empty() bool { return len(x.byLocation) == 0 }

// HasUnknowns reports whether anything in the tree may read a state that cannot be named.
func (x *Index) HasUnknowns() bool { return len(x.Unresolved)+len(x.Unseen) > 0 }

// Reads returns every read that was resolved, in the order of the stacks.
func (x *Index) Reads() (reads []Read) {
	for _, dir := range slices.Sorted(maps.Keys(x.readers)) {
		reads = append(reads, x.readers[dir].reads...)
	}
	return reads
}

// Mermaid draws a flowchart with an arrow from each reader to what it reads.
func Mermaid(stacks []string, edges []Edge) string {
	names := slices.Clone(stacks)
	for _, edge := range edges {
		names = append(names, edge.Reader, edge.Producer)
	}
	slices.Sort(names)
	var chart strings.Builder
	chart.WriteString("flowchart LR\n")
	ids := map[string]int{}
	for i, name := range slices.Compact(names) {
		ids[name] = i
		fmt.Fprintf(&chart, "  s%d[\"%s\"]\n", i, escaped(name))
	}
	drawn := map[Edge]bool{}
	for _, edge := range edges {
		if !drawn[edge] {
			drawn[edge] = true
			fmt.Fprintf(&chart, "  s%d -->|\"%s\"| s%d\n", ids[edge.Reader], escaped(edge.Label), ids[edge.Producer])
		}
	}
	return chart.String()
}

// escaped spells as entities what Mermaid would take for markup.
func escaped(text string) string {
	var result strings.Builder
	for _, r := range text {
		if r < ' ' || strings.ContainsRune("\"#&<>`|%$\\", r) {
			fmt.Fprintf(&result, "#%d;", r)
		} else {
			result.WriteRune(r)
		}
	}
	return result.String()
}
