// Package checkbackend tests a store on a scratch key, rather than trusting it.
package checkbackend

import (
	"context"

	"github.com/tofuseal/tofuseal/internal/estate"
)

// Step is "tofuseal check-backend".
type Step struct{}

// Name implements steps.Step.
func (Step) Name() string { return "check-backend" }

// Run reports a row for each test.
func (step Step) Run(ctx context.Context, s *estate.Stack) *estate.Results {
	results := s.NewResults(step.Name())
	location, tests, err := s.Store.Probe(ctx)
	for _, test := range tests {
		row := results.NewRow()
		row.Location, row.Message = location, test.Message
		if test.Err != nil {
			row.Stop(test.Err)
		}
	}
	return results.Stop(err)
}
