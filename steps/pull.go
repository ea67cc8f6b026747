package steps

import (
	"context"
	"fmt"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

// Pull prints the payload of one state, backup or plan.
var Pull = Step{Name: "pull", do: pull, alone: true}

func pull(ctx context.Context, p *pass) error {
	if location := p.target.location; location != "" && (p.store.traits.Local || backups.IsBackup(backends.Redact(location))) {
		p.each(ctx, p.states, pullFile)
		return nil
	}
	present, err := p.survey(ctx, p.states, nil)
	if err != nil || p.stopped() || len(present) == 0 {
		return err
	}
	if len(present) > 1 {
		return fault.New(fault.Usage, "pull takes one state, and the stack has several").WithHint("Pass --workspace with one of: %s.", workspaceNames(present))
	}
	p.each(ctx, present, func(ctx context.Context, st *State, row *report.Result) error {
		seen, err := st.load(ctx)
		if err != nil {
			return err
		}
		opened, err := st.openCopy(ctx, seen.file, nil)
		if err != nil {
			return err
		}
		return st.deliver(opened.Payload, row)
	})
	return nil
}

// pullFile also takes what is no live state: a plan, a backup, a fenced copy.
func pullFile(ctx context.Context, st *State, row *report.Result) error {
	s := st.subject
	file, manifest, err := backups.Fetch(ctx, s.Backends, s.target.location, s.cache)
	if err != nil {
		return err
	}
	st.seen = st.sightOf(file)
	if file.MovedTo != "" {
		s.warn("this is the copy that was left behind. The state MOVED to %s.", file.MovedTo)
	}
	opened, err := st.openCopy(ctx, file, manifest)
	if err != nil {
		// A plan or errored.tfstate lies in the stack whose keys open it.
		if nearby, loadErr := stack.Load(s.files, disk.Real("."), s.Inputs); loadErr == nil && nearby.Encryption.Targets[encryption.State] != nil {
			if s.stack = nearby; len(s.Workspaces) == 1 {
				st.workspace = s.Workspaces[0]
			}
			opened, err = st.openCopy(ctx, file, manifest)
		}
	}
	if err != nil {
		return err
	}
	return st.deliver(opened.Payload.Unfenced(), row)
}

func (st *State) deliver(payload *statefile.File, row *report.Result) error {
	s := st.subject
	if s.Out == "" {
		_, err := s.Output.Write(payload.Bytes)
		return err
	}
	if out := disk.Real(s.Out); out == st.stateClient.Location() || backups.IsBackup(out) || s.isLive(out) {
		return fault.New(fault.Usage, "--out names a state or a backup, which pull never overwrites").WithHint("Use `tofuseal decrypt` or `tofuseal restore` for that.")
	}
	if err := s.SaveFile(s.Out, 0o600, payload.Bytes); err != nil {
		return fmt.Errorf("cannot write --out: %w", err)
	}
	row.Outcome, row.Message = report.Changed, "the plaintext is in "+s.Out
	return nil
}

func (s *Subject) isLive(path string) bool {
	for _, st := range s.all {
		if st.stateClient.Location() == path {
			return true
		}
	}
	return false
}
