package retire

import (
	"context"
	"fmt"
	"slices"

	"github.com/tofuseal/tofuseal/internal/audit"
	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/leftovers"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

// owner is a state, live or deleted, with what it takes to check and move its copies.
type owner struct {
	run   *run
	stack *estate.Stack
	state *state.Handle
	keys  *keyCheck
	// backups are the state's own, and survey all that the backup store holds.
	backups, survey []backups.Backup
	// mover is nil unless the live state has passed the guards.
	mover *mover
}

// mover deletes copies under purge's guards.
type mover struct {
	*state.Deleter
	judge *leftovers.Judge
}

func (r *run) ownerOf(h *state.Handle) *owner {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.owners[h]
}

// newOwner returns the same owner each time for one state.
func (r *run) newOwner(ctx context.Context, s *estate.Stack, h *state.Handle) (o *owner, err error) {
	if o = r.ownerOf(h); o != nil {
		return o, nil
	}
	o = &owner{run: r, stack: s, state: h}
	if o.survey, err = h.SurveyBackups(ctx); err != nil {
		return nil, err
	}
	if o.backups, err = ownBackups(ctx, h, o.survey); err != nil {
		return nil, err
	}
	if o.keys, err = newKeyCheck(ctx, h.Keys, o.backups, r.keep); err != nil {
		return nil, err
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.owners[h] = o
	return o, nil
}

// checkLive fails if the state itself needs an old key, or does not pass the guards.
func (o *owner) checkLive(ctx context.Context, row *report.Result) error {
	h := o.state
	content, err := h.Load(ctx)
	if err != nil {
		return err
	}
	if !content.Encrypted {
		row.Message = "plaintext, so it needs no key"
		return nil
	}
	found, err := o.keys.ofFile(ctx, content.Stored, nil)
	switch {
	case err != nil:
		return err
	case found != nil:
		return fault.New(fault.OldKey, "the live state needs %s", found.key).
			WithHint("Run `tofuseal run rotate` first, with --key if the key is to change.")
	}
	if _, err := h.Verify(ctx); err != nil {
		return err
	}
	row.Message = "the live state needs no old key"
	o.mover, err = o.newMover(ctx)
	return err
}

func (o *owner) newMover(ctx context.Context) (*mover, error) {
	method, err := o.state.Keys.BackupMethod()
	if err != nil {
		return nil, err
	}
	switch found, err := o.keys.ofMethod(ctx, method); {
	case err != nil:
		return nil, err
	case found != nil:
		return nil, fault.New(fault.Usage, "the copies would be moved to %s, which is an old key", found.key).
			WithHint("Leave out --key, or give --backup-key a key that stays.")
	}
	deleter, err := o.state.NewDeleter(ctx, o.run.Name(), o.stack)
	if err != nil {
		return nil, err
	}
	judge, err := leftovers.NewJudge(ctx, o.state, o.run.Where.Adopt)
	if err != nil {
		return nil, err
	}
	return &mover{deleter, judge}, nil
}

// checkCopies takes the backups last, since their manifests tell how to open the rest.
func (o *owner) checkCopies(ctx context.Context, l *list) {
	o.checkHistory(ctx, l, o.state)
	o.checkBackupFiles(ctx, l, o.state)
	for _, former := range o.formerLocations(l) {
		o.checkFormerLocation(ctx, l, former)
	}
	o.checkBackups(ctx, l, o.backups, true)
}

// moverFor says who may move a copy of that lineage.
func (o *owner) moverFor(lineage string) (*mover, error) {
	switch live := o.state.Snapshot(); {
	case o.mover != nil:
		return o.mover, nil
	case live.Exists && live.Problem == nil && !live.Encrypted:
		return nil, fault.New(fault.OldKey, "the live state is plaintext").WithHint("Encrypt the state, or delete those copies yourself.")
	case live.Exists:
		return nil, fault.New(fault.OldKey, "nothing is moved until the live state passes")
	}
	return o.adopter(lineage)
}

// adopter finds a key for the copies of a state that is gone. Other people may hold that key, so the user has to ask.
func (o *owner) adopter(lineage string) (*mover, error) {
	if slices.Contains(o.run.Where.Adopt, lineage) {
		for _, h := range o.stack.States {
			if other := o.run.ownerOf(h); other != nil && other.mover != nil {
				return other.mover, nil
			}
		}
	}
	return nil, fault.New(fault.LineageMismatch, "no live state among the targets has the lineage %q", lineage).
		WithHint("Add its stack to the targets. If it was deleted, --adopt LINEAGE moves its copies to the key of one stack.")
}

// allow returns who may delete a copy with that payload, or why nobody may.
func (o *owner) allow(ctx context.Context, payload *statefile.File) (*mover, error) {
	m, err := o.moverFor(payload.Lineage)
	if err != nil || payload.Blank {
		return m, err
	}
	c, _ := audit.Recognise(payload.Bytes)
	if err := m.judge.Check(ctx, c, payload.Bytes, false); err != nil {
		return nil, fmt.Errorf("it is left where it is: %w", err)
	}
	return m, nil
}
