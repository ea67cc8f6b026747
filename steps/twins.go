package steps

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/report"
)

// Lanes groups the subjects that point at one state, each group to be worked on
// in order. The first writes the state; the others find that done, and still get
// their configuration edited, so that none is locked out.
func (r *Run) Lanes(ctx context.Context, subjects []*Subject) (lanes [][]*Subject) {
	places := make([]backups.StateID, len(subjects))
	var group errgroup.Group
	group.SetLimit(r.Parallel)
	for i, s := range subjects {
		group.Go(func() error {
			places[i] = s.place(ctx)
			return nil
		})
	}
	_ = group.Wait()
	laneOf := map[backups.StateID]int{}
	for i, s := range subjects {
		lane, taken := laneOf[places[i]]
		if !taken || places[i].Location == "" {
			laneOf[places[i]], lanes = len(lanes), append(lanes, []*Subject{s})
			continue
		}
		first := lanes[lane][0].target
		s.target.twin, lanes[lane] = &first, append(lanes[lane], s)
		r.warn("%s and %s point at the same state. It is handled once, and both configurations are kept in step.", first.Name, s.target.Name)
	}
	return lanes
}

// place is zero for a subject that is no stack or cannot be loaded, which its first step reports.
func (s *Subject) place(ctx context.Context) backups.StateID {
	if s.target.dir != "" && ctx.Err() == nil && s.configure(ctx) == nil {
		if state, err := s.newState(s.configured, backends.DefaultWorkspace); err == nil {
			return state.place()
		}
	}
	return backups.StateID{}
}

// configure reads a stack's configuration, once, and contacts no backend.
func (s *Subject) configure(ctx context.Context) error {
	if s.stack == nil && s.unconfigured == nil {
		if s.stack, s.unconfigured = s.loadStack(ctx, s.files, s.target); s.unconfigured == nil {
			s.configured, s.unconfigured = s.configuredStore()
		}
	}
	return s.unconfigured
}

// Skip reports that a subject was never started.
func (s *Subject) Skip(step Step) {
	row := (&pass{Subject: s, step: step.Name}).newRow()
	row.Skip()
	s.results = append(s.results, row)
}

// Outcome sums up the subject's steps so far.
func (s *Subject) Outcome() report.Outcome { return report.Overall(s.results) }

// Name is how reports call the subject.
func (s *Subject) Name() string { return s.target.Name }
