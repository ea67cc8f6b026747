package audit

import (
	"bufio"
	"fmt"
	"io"
	"strings"
)

// code makes a code span, the one place where a forge acts on no link, mention or tag.
func code(text string) string {
	text, fence := plain(text), "`"
	for strings.Contains(text, fence) {
		fence += fence
	}
	if fence != "`" || text == "" {
		text = " " + text + " "
	}
	return fence + text + fence
}

// WriteMarkdown writes the report for a job summary or a comment. It has lists
// and no tables, where a "|" ends a cell even inside a code span.
func (r Report) WriteMarkdown(w io.Writer) error {
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, "## tofuseal audit\n\n%s\n", r.Summary())
	for _, sentence := range r.Covered.sentences(code) {
		fmt.Fprintf(out, "\n%s\n", sentence)
	}
	for i, f := range r.Findings {
		if rule := Rules[f.Rule.index()]; i == 0 || f.Rule != r.Findings[i-1].Rule {
			fmt.Fprintf(out, "\n### %s (%s)\n\n%s\n\n", rule.Title, rule.Rule, rule.Remedy)
		}
		fmt.Fprintf(out, "- In %s: %s\n", code(f.place()), f.details(code))
	}
	for i, s := range r.Secrets {
		if i == 0 {
			fmt.Fprint(out, "\n### Secrets to rotate\n\n")
		}
		if i == 0 || s.State != r.Secrets[i-1].State {
			fmt.Fprintf(out, "- Of %s\n", code(s.State))
		}
		fmt.Fprintf(out, "  - %s: %s\n", s.Evidence, code(strings.TrimSuffix(s.Address+"."+s.Attribute, ".")))
	}
	for i, gap := range r.NotChecked {
		if i == 0 {
			fmt.Fprint(out, "\n### Not checked\n\n")
		}
		fmt.Fprintf(out, "- In %s: %s\n", code(gap.Location), code(gap.Message))
	}
	for i, location := range r.Covered.States {
		if i == 0 {
			fmt.Fprint(out, "\n### States that were read\n\n")
		}
		fmt.Fprintf(out, "- %s\n", code(location))
	}
	return out.Flush()
}
