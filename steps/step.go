// Package steps says what a step is. Each folder beside it is one command, with
// only that command's options. A step observes through the estate, decides, and
// acts through a state's transaction. It knows no particular backend or key provider.
package steps

import (
	"context"

	"github.com/tofuseal/tofuseal/internal/audit"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/report"
)

// Step is one command, or one link of a chain. It keeps nothing between calls.
type Step interface {
	Name() string
	// Run works on one stack. Several stacks run side by side.
	Run(ctx context.Context, stack *estate.Stack) *estate.Results
}

// Scoped is a Step that needs more than to read the states that a backend block names.
type Scoped interface {
	Scope() estate.Scope
}

// Validator is a Step that checks its options before anything is read.
type Validator interface {
	Validate(estate.Options) error
}

// Joint is a Step that has to take some stacks together. A pipeline has one at most.
type Joint interface {
	// Ties names what a stack may have in common with others, such as a file. The stack has been located.
	Ties(ctx context.Context, stack *estate.Stack) []string
	// RunTogether replaces Run for stacks that have a tie or a state in common, once the earlier
	// steps are through for all of them. It returns the results of those that passed, in order. The rest have ended.
	RunTogether(ctx context.Context, passed, rest []*estate.Stack) []*estate.Results
}

// Finisher is a Step with work that has to wait until every stack has been through all its steps.
type Finisher interface {
	// Finish may complete the step's own results. It returns what it has to say about the whole run.
	Finish(ctx context.Context, run Run) Summary
}

// Run is what a Finisher is given.
type Run struct {
	Estate  *estate.Estate
	Records []*estate.Record
	// Rows are the results that are about no one stack.
	Rows []*report.Result
}

// Summary is what a Finisher adds to the report.
type Summary struct {
	Rows     []*report.Result
	Graph    string
	Evidence *report.Evidence
	Audit    *audit.Report
	Secrets  []audit.Exposure
}
