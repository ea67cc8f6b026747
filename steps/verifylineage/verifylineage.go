// Package verifylineage checks that each state has the expected lineage, and that its serial has not gone back.
package verifylineage

import (
	"context"
	"strings"
	"time"

	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/lineage"
	"github.com/tofuseal/tofuseal/internal/pins"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/state"
)

// Step holds the options of "tofuseal verify-lineage".
type Step struct {
	// Pin records the states as they are.
	Pin bool
	// Expect is a lineage, and Against a target to compare with.
	Expect, Against string
	// Optional lets a state pass that there is nothing to compare with.
	Optional bool
}

// Name implements steps.Step.
func (Step) Name() string { return "verify-lineage" }

// Run implements steps.Step.
func (step Step) Run(ctx context.Context, s *estate.Stack) *estate.Results {
	results := s.NewResults(step.Name())
	if step.Pin && s.Detached() {
		return results.Stop(fault.New(fault.Usage, "--pin needs a stack, whose directory holds the pins").
			WithHint("For a file or URL, use --expect or --against."))
	}
	against, err := readAgainst(ctx, s, step.Against)
	if err != nil {
		return results.Stop(err)
	}
	read := results.ReadStates
	if step.Pin {
		read = results.ReadStatesToPin
	}
	present := read(ctx, s.States, func(ctx context.Context, h *state.Handle, row *report.Result) error {
		var given []lineage.Reference
		if reference, ok := against[h.Workspace]; ok {
			given = append(given, reference)
		}
		if step.Expect != "" {
			given = append(given, lineage.Reference{What: "--expect", Lineage: step.Expect})
		}
		if step.Pin {
			return estate.Compare(ctx, h, given...)
		}
		return step.verify(ctx, s, h, given, row)
	})
	for workspace := range against {
		if h := s.State(workspace); h == nil && len(s.Estate.Options.Workspaces) == 0 || results.Has(h) && results.Row(h).Outcome == report.Absent {
			return results.Stop(fault.New(fault.NotFound, "the workspace %q has a state in --against, and none here", workspace))
		}
	}
	if !step.Pin || results.AbortIfAnyFailed() {
		return results
	}
	return results.Stop(pin(ctx, s, results, present))
}

func (step Step) verify(ctx context.Context, s *estate.Stack, h *state.Handle, references []lineage.Reference, row *report.Result) error {
	if err := s.CheckPins(ctx, h); err != nil {
		return err
	}
	pin, pinned := s.Pin(h)
	if pinned {
		references = append(references, lineage.OfPin(pin))
	}
	since := pin.Time
	if arrival, moved := s.Arrivals[h]; moved {
		references = append(references, arrival.Source)
		since = time.Now() // Whatever was here before has been judged by migrate.
	}
	listed, err := h.EarlierBackups(ctx)
	if err != nil {
		return err
	}
	var names []string
	for _, reference := range references {
		names = append(names, reference.What)
	}
	fromBackups := lineage.OfBackups(listed, since)
	if len(fromBackups) > 0 {
		names = append(names, "the backups")
	}
	switch {
	case len(names) > 0:
		row.Message = "agrees with " + strings.Join(names, " and ")
		return estate.Compare(ctx, h, append(references, fromBackups...)...)
	case step.Optional:
		row.Reason, row.Message = fault.Unpinned, "nothing to compare with; verify-lineage --pin records it"
		return nil
	}
	return fault.New(fault.Unpinned, "there is nothing to compare the lineage with").
		WithHint("Record it with `tofuseal verify-lineage --pin` and commit %s, take a `tofuseal backup`, or pass --expect or --against.", pins.FileName)
}
