// Package pipelines runs steps over targets, alone or in chains. It is also the way
// for another Go program to use tofuseal: see the examples. Backends and key providers
// are added only inside this repository. The folders beside it hold ready-made CI jobs.
package pipelines

import (
	"bytes"
	"context"
	"io"
	"os"

	builtinbackends "github.com/tofuseal/tofuseal/internal/backends/builtin"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/keys"
	"github.com/tofuseal/tofuseal/internal/leftovers"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/targets"
	builtinproviders "github.com/tofuseal/tofuseal/keyproviders/builtin"
	"github.com/tofuseal/tofuseal/steps"
	"github.com/tofuseal/tofuseal/steps/pull"
)

// Pipeline says what a command does. Its effects come in this order:
//
//  1. Each stack goes through Steps, up to the first that does not succeed. A step
//     that writes a state backs it up first, under the same lock.
//  2. When all stacks are through, the steps that are Finishers finish, in order.
//     That is when drop-fallback edits.
//  3. Stacks that share an edited file are brought in step with it.
//  4. With CountsPlaintext, the plaintext copies that remain are counted.
type Pipeline struct {
	Name  string
	Steps []steps.Step
	// ReportsBackups starts the report with a "backup" row for each state, which names the backup that a step took.
	ReportsBackups  bool
	CountsPlaintext bool
	// ChecksPermissions ends a dry run with a test, on scratch keys, of all that the real run needs to be allowed.
	ChecksPermissions bool
}

// Single is the pipeline of one step.
func Single(step steps.Step) Pipeline { return Pipeline{Name: step.Name(), Steps: []steps.Step{step}} }

// The types that a caller needs.
type (
	Options  = estate.Options
	Keys     = keys.Flags
	Inputs   = stack.Inputs
	Variable = stack.VariableInput
	Filter   = targets.Filter
	Where    = leftovers.Options
	Services = estate.Services
	Report   = report.Report
	Result   = report.Result
	Outcome  = report.Outcome
	Reason   = fault.Reason
)

// DefaultServices has every backend and key provider, and the real disk. It prints nothing.
func DefaultServices() Services {
	return Services{
		Backends: builtinbackends.Kinds(), Providers: builtinproviders.Kinds(), SaveFile: disk.Write, RemoveFile: os.Remove,
		Messages: io.Discard, Output: io.Discard, Version: "tofuseal",
	}
}

// ReadState returns the decrypted JSON of one state. target is a stack's directory, a file or a URL.
func ReadState(ctx context.Context, target string, options Options, services Services) ([]byte, error) {
	var payload bytes.Buffer
	services.Output = &payload
	if err := Single(pull.Step{}).Run(ctx, []string{target}, options, services).Err(); err != nil {
		return nil, err
	}
	return payload.Bytes(), nil
}

// ReasonOf returns the stable code of an error from this package, as in the JSON report.
func ReasonOf(err error) Reason { return fault.ReasonOf(err) }
