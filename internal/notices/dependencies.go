package notices

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/readers"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/internal/terragrunt"
)

// listDependencies names the Terragrunt units that take outputs from encrypted ones.
func listDependencies(e *estate.Estate, root string, concerned []*estate.Record) {
	units := map[string]bool{}
	for _, record := range concerned {
		s := record.Stack
		encrypts := record.Outcome() == report.Waiting || slices.ContainsFunc(s.All, (*state.Handle).WasPlaintext)
		if s.Config().Wrapped() && (e.Scope.Writes && encrypts || !e.Scope.Writes && !readers.IsPlain(s.Config())) {
			units[s.Target.Dir], units[""] = true, true
		}
	}
	if len(units) == 0 {
		return
	}
	list := ""
	for _, d := range e.Dependencies(context.Background(), root) {
		if line := fmt.Sprintf("\n  %s: dependency %q", d.Position, d.Name); units[d.On] && !strings.Contains(list, line) {
			list += line
		}
	}
	if list == "" {
		return
	}
	risk := "Do not use dependency-fetch-output-from-state"
	if variable, set := terragrunt.DirectReads(); set {
		risk = "Unset " + variable + ", which turns on dependency-fetch-output-from-state"
	}
	e.Console.Warn("these take outputs from the units, so whoever runs them needs the key too. %s: before Terragrunt 1.1.5, "+
		"it takes an encrypted state for one with no outputs, and may use mock_outputs in their place.%s", risk, list)
}
