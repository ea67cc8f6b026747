package hclargs

import (
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/tofuseal/tofuseal/internal/fault"
)

// The details of these diagnostics quote names only. Others can quote a value
// or a piece of source, either of which may be a passphrase.
var safeDetails = []string{
	"Unsupported argument", "Unsupported block type", "Missing required argument", "Attribute redefined",
	"Call to unknown function", "Unclosed configuration block", "Invalid single-argument block definition",
	"Missing newline after block definition", "Missing newline after argument", "Invalid multi-line string",
	"Argument or block definition required", "Invalid expression", "Not enough function arguments",
}

// Diagnose turns HCL's first error into one that gives file and line and shows no value.
func Diagnose(diagnostics hcl.Diagnostics) error {
	for _, d := range diagnostics {
		if d.Severity != hcl.DiagError {
			continue
		}
		message := d.Summary
		if slices.Contains(safeDetails, d.Summary) {
			message += ": " + d.Detail
		}
		if call, ok := hcl.DiagnosticExtra[hclsyntax.FunctionCallDiagExtra](d); ok {
			message += " " + call.CalledFunctionName() + "()"
			// Only tofuseal's own errors are known to quote no argument.
			if cause, ok := errors.AsType[*fault.Error](call.FunctionCallError()); ok {
				message += ": " + cause.Error()
			}
		}
		if d.Subject == nil {
			return fault.New(fault.Config, "%s", message)
		}
		return ErrorAt(*d.Subject, "%s", message)
	}
	return nil
}

// ErrorAt is a configuration error at a place in a file.
func ErrorAt(at hcl.Range, format string, a ...any) *fault.Error {
	return fault.New(fault.Config, "%s: %w", Position(at), fmt.Errorf(format, a...))
}

// Position is "file:line".
func Position(at hcl.Range) string { return fmt.Sprintf("%s:%d", at.Filename, at.Start.Line) }
