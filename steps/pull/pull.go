// Package pull prints the payload of one state, backup or plan.
package pull

import (
	"context"
	"fmt"
	"slices"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/keys"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

// Step holds the options of "tofuseal pull".
type Step struct {
	// Out is a file to write, in place of the run's output.
	Out string
}

// Name implements steps.Step.
func (Step) Name() string { return "pull" }

// Scope implements steps.Scoped.
func (Step) Scope() estate.Scope { return estate.Scope{OneTarget: true} }

// Run implements steps.Step.
func (step Step) Run(ctx context.Context, s *estate.Stack) *estate.Results {
	results := s.NewResults(step.Name())
	if s.Detached() && (s.Store.Traits.Local || backups.IsBackup(backends.Redact(s.Target.Location))) {
		results.ForEachState(ctx, s.States, func(ctx context.Context, h *state.Handle, row *report.Result) error {
			return step.pullFile(ctx, s, h, row)
		})
		return results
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

// pullFile also takes what is no live state: a plan, a backup, a fenced copy.
func (step Step) pullFile(ctx context.Context, s *estate.Stack, h *state.Handle, row *report.Result) error {
	file, manifest, err := s.Estate.FetchFile(ctx, s.Target.Location)
	if err != nil {
		return err
	}
	estate.DescribeSnapshot(state.Describe(file, h.Store.Traits), row)
	if file.MovedTo != "" {
		s.Estate.Console.Warn("this is the copy that was left behind. The state MOVED to %s.", file.MovedTo)
	}
	opened, err := h.Keys.DecryptFile(ctx, file, manifest)
	if err != nil {
		if nearby, found := keysOfWorkingDir(s, h.Workspace); found {
			opened, err = nearby.DecryptFile(ctx, file, manifest)
		}
	}
	if err != nil {
		return err
	}
	return step.deliver(s, opened.Payload.Unfenced(), row)
}

// keysOfWorkingDir is for a plan or errored.tfstate, which lies in the stack whose keys open it.
func keysOfWorkingDir(s *estate.Stack, workspace string) (_ keys.Set, found bool) {
	options := s.Estate.Options
	config, err := stack.Load(s.Files(), disk.Real("."), options.Inputs)
	if err != nil || config.Encryption.Targets[encryption.State] == nil {
		return keys.Set{}, false
	}
	if len(options.Workspaces) == 1 {
		workspace = options.Workspaces[0]
	}
	return (&keys.Stack{Keyring: s.Keys.Keyring, Config: config, Given: s.Keys.Given}).For(workspace), true
}

func (step Step) deliver(s *estate.Stack, payload *statefile.File, row *report.Result) error {
	if step.Out == "" {
		_, err := s.Estate.Output.Write(payload.Bytes)
		return err
	}
	out := disk.Real(step.Out)
	if backups.IsBackup(out) || slices.ContainsFunc(s.All, func(h *state.Handle) bool { return h.Location() == out }) {
		return fault.New(fault.Usage, "--out names a state or a backup, which pull never overwrites").
			WithHint("Use `tofuseal decrypt` or `tofuseal restore` for that.")
	}
	if err := s.Estate.SaveOutput(step.Out, payload.Bytes); err != nil {
		return fmt.Errorf("cannot write --out: %w", err)
	}
	row.Outcome, row.Message = report.Changed, "the plaintext is in "+step.Out
	return nil
}
