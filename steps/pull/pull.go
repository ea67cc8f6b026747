// Package pull prints the payload of one state, backup or plan.
package pull

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/internal/statefile"
	"github.com/tofuseal/tofuseal/internal/targets"
)

// Step holds the options of "tofuseal pull".
type Step struct {
	// Out is a file to write, in place of the run's output.
	Out string
	// From is as for restore, or "-". It is opened with the target's keys, in place of the live state.
	From string
	// Input is what "-" reads.
	Input io.Reader
}

// Name implements steps.Step.
func (Step) Name() string { return "pull" }

// Scope implements steps.Scoped.
func (Step) Scope() estate.Scope { return estate.Scope{OneTarget: true, TakesInput: true} }

// Run implements steps.Step.
func (step Step) Run(ctx context.Context, s *estate.Stack) *estate.Results {
	results := s.NewResults(step.Name())
	if from := step.copyOf(s); from != "" {
		row := results.NewRow()
		if s.Name() == targets.Input {
			row.Stack = backends.Redact(from)
		}
		if len(s.States) == 1 {
			row.Workspace = s.States[0].Name
		}
		return results.Stop(s.Estate.Pool.Do(ctx, func(ctx context.Context) error { return step.pullCopy(ctx, s, from, row) }))
	}
	present := results.ReadStates(ctx, s.States, nil)
	if results.Stopped() {
		return results
	}
	if len(present) > 1 {
		return results.Stop(fault.New(fault.Usage, "pull takes one state, and the stack has several").
			WithHint("Pass --workspace with one of: %s.", state.Names(present)))
	}
	results.ForEachState(ctx, present, func(ctx context.Context, h *state.Handle, row *report.Result) error {
		content, err := h.Load(ctx)
		if err != nil {
			return err
		}
		if !content.Exists {
			return h.ErrMissing(ctx)
		}
		opened, err := h.Keys.DecryptFile(ctx, content.Stored, nil)
		if err != nil {
			return err
		}
		return step.deliver(s, opened.Payload, row)
	})
	return results
}

// copyOf returns "" where the live state is meant.
func (step Step) copyOf(s *estate.Stack) string {
	switch {
	case step.From != "":
		return step.From
	case s.Detached() && s.Name() == targets.Input:
		return targets.Input
	case s.Detached() && (s.Store.Traits.Local || backups.IsBackup(s.Name())):
		return s.Target.Location
	}
	return ""
}

// pullCopy takes what is no live state: a plan, a backup, an old version, a fenced copy.
func (step Step) pullCopy(ctx context.Context, s *estate.Stack, from string, row *report.Result) error {
	row.Location = backends.Redact(from)
	file, manifest, err := step.fetch(ctx, s, from, row)
	if err != nil {
		return err
	}
	estate.DescribeSnapshot(state.Describe(file, s.Store.Traits), row)
	if file.MovedTo != "" {
		s.Estate.Console.Warn("this is the copy that was left behind. The state MOVED to %s.", file.MovedTo)
	}
	opened, err := s.DecryptCopy(ctx, file, manifest)
	if err != nil {
		return err
	}
	return step.deliver(s, opened.Payload.Unfenced(), row)
}

func (step Step) fetch(ctx context.Context, s *estate.Stack, from string, row *report.Result) (*statefile.File, *backups.Manifest, error) {
	if id, isVersion := strings.CutPrefix(from, estate.VersionPrefix); isVersion {
		h, file, err := s.FetchVersion(ctx, id)
		if err == nil {
			row.Workspace, row.Location, row.Backup = h.Name, h.Location(), from
		}
		return file, nil, err
	}
	if from != targets.Input {
		return s.Estate.FetchFile(ctx, from)
	}
	data, err := step.readInput(ctx)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot read standard input: %w", err)
	}
	file, err := statefile.Parse(data)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot use standard input: %w", err)
	}
	return file, nil, nil
}

// readInput ends with ctx, although a read from a terminal or a pipe does not.
func (step Step) readInput(ctx context.Context) ([]byte, error) {
	if step.Input == nil {
		return nil, fault.New(fault.Usage, "there is none")
	}
	reader, writer := io.Pipe()
	defer reader.Close()
	defer context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })()
	go func() {
		_, err := io.Copy(writer, step.Input)
		writer.CloseWithError(err)
	}()
	return limits.ReadAll(ctx, reader, -1)
}

func (step Step) deliver(s *estate.Stack, payload *statefile.File, row *report.Result) error {
	if step.Out == "" {
		_, err := s.Estate.Output.Write(payload.Bytes)
		return err
	}
	out := disk.Real(step.Out)
	if backups.IsBackup(out) || step.From != "" && out == disk.Real(step.From) ||
		slices.ContainsFunc(s.All, func(h *state.Handle) bool { return h.Location() == out }) {
		return fault.New(fault.Usage, "--out names a state or a backup, which pull never overwrites").
			WithHint("Use `tofuseal decrypt` or `tofuseal restore` for that.")
	}
	if err := s.Estate.SaveOutput(step.Out, payload.Bytes); err != nil {
		return fmt.Errorf("cannot write --out: %w", err)
	}
	row.Outcome, row.Message = report.Changed, "the plaintext is in "+step.Out
	return nil
}
