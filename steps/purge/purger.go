package purge

import (
	"context"

	"github.com/tofuseal/tofuseal/internal/audit"
	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/leftovers"
	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/state"
)

// purger judges and deletes the copies of one live state, which has passed
// verify-decrypt and its pin. It is safe for concurrent use.
type purger struct {
	run     *run
	owner   leftovers.Owner
	deleter *state.Deleter
	live    liveFacts
	// verbatim is the digest of the live outputs and resources, as they are spelled.
	verbatim audit.Records
	// records has the same, whatever their spelling, once a copy needs it.
	records memo.Cache
}

// newPurger takes what it needs from the live state now, so that judging a copy seldom has to read that again.
func (r *run) newPurger(ctx context.Context, owner leftovers.Owner) (*purger, error) {
	h := owner.State
	deleter, err := h.NewDeleter(ctx, r.Name(), owner.Stack)
	if err != nil {
		return nil, err
	}
	opened, err := h.Decrypt(ctx)
	if err != nil {
		return nil, err
	}
	content, err := h.Load(ctx)
	if err != nil {
		return nil, err
	}
	listed, _ := h.EarlierBackups(ctx) // The deleter has listed them.
	return &purger{
		run: r, owner: owner, deleter: deleter, verbatim: audit.VerbatimRecordsOf(opened.Payload.Bytes),
		live: traceBack(content.Snapshot, backups.Digest(content.Stored.Bytes), listed),
	}, nil
}

// judge says why a copy has to stay, if it does.
func (p *purger) judge(ctx context.Context, c audit.Copy, data []byte, errored bool) error {
	const advice = "compare them, then restore it or delete it yourself"
	switch decide(p.live, c, p.run.Where.Adopt, errored) {
	case mayGo:
		return nil
	case foreign:
		return anotherLineage(c.Lineage)
	case mayGoIfEqual:
		if equal, err := p.hasLiveRecords(ctx, data); equal || err != nil {
			return err
		}
		if c.Serial < p.live.contentSince {
			return fault.New(fault.Newer, "nothing shows that its changes reached the live state; %s", advice)
		}
	}
	return fault.New(fault.Newer, "at serial %d, it may hold changes that the live state lacks; %s", c.Serial, advice)
}

func (p *purger) hasLiveRecords(ctx context.Context, data []byte) (bool, error) {
	if audit.VerbatimRecordsOf(data) == p.verbatim {
		return true, nil
	}
	live, err := memo.Get(&p.records, p.live.lineage, func() (none audit.Records, _ error) {
		// Other tasks may wait for this one while they hold memory, so it must not wait for memory.
		opened, err := p.owner.State.Another().Decrypt(limits.Unbudgeted(ctx))
		if err != nil {
			return none, err
		}
		if opened.Payload.Lineage != p.live.lineage {
			return none, fault.New(fault.Conflict, "another state took the place of %s just now", p.owner.State)
		}
		return audit.RecordsOf(opened.Payload.Bytes), nil
	})
	return err == nil && audit.RecordsOf(data) == live, err
}

// remove records a copy's secrets and, with --yes, deletes it. It returns the path of the backup.
func (p *purger) remove(of *state.Handle, c audit.Copy, deleteIt func() (string, error)) (string, error) {
	p.run.secrets.Expose(of.String(), c.Secrets)
	if !p.run.Yes {
		return "", nil
	}
	return deleteIt()
}
