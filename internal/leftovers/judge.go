package leftovers

import (
	"context"

	"github.com/tofuseal/tofuseal/internal/audit"
	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/state"
)

// Judge says which copies of one live state may be deleted. It is safe for concurrent use.
type Judge struct {
	state   *state.Handle
	live    liveFacts
	adopted []string
	// verbatim is the digest of the live outputs and resources, as they are spelled.
	verbatim audit.Records
	// records has the same, whatever their spelling, once a copy needs it.
	records memo.Cache
}

// NewJudge takes what it needs from the live state now, so that judging a copy seldom has to read that again.
func NewJudge(ctx context.Context, h *state.Handle, adopted []string) (*Judge, error) {
	defer h.MakeRoom()
	opened, err := h.Decrypt(ctx)
	if err != nil {
		return nil, err
	}
	content, err := h.Load(ctx)
	if err != nil {
		return nil, err
	}
	listed, err := h.EarlierBackups(ctx)
	return &Judge{
		state: h, adopted: adopted, verbatim: audit.VerbatimRecordsOf(opened.Payload.Bytes),
		live: traceBack(content.Snapshot, backups.Digest(content.Stored.Bytes), listed),
	}, err
}

// Check says why a copy has to stay, if it does. data is its plaintext, and errored is as for decide.
func (j *Judge) Check(ctx context.Context, c audit.Copy, data []byte, errored bool) error {
	const advice = "compare them, then restore it or delete it yourself"
	switch decide(j.live, c, j.adopted, errored) {
	case mayGo:
		return nil
	case foreign:
		return AnotherLineage(c.Lineage)
	case mayGoIfEqual:
		if equal, err := j.hasLiveRecords(ctx, data); equal || err != nil {
			return err
		}
		if c.Serial < j.live.contentSince {
			return fault.New(fault.Newer, "nothing shows that its changes reached the live state; %s", advice)
		}
	}
	return fault.New(fault.Newer, "at serial %d, it may hold changes that the live state lacks; %s", c.Serial, advice)
}

func (j *Judge) hasLiveRecords(ctx context.Context, data []byte) (bool, error) {
	if audit.VerbatimRecordsOf(data) == j.verbatim {
		return true, nil
	}
	live, err := memo.Get(&j.records, j.live.lineage, func() (none audit.Records, _ error) {
		// Other tasks may wait for this one while they hold memory, so it must not wait for memory.
		opened, err := j.state.Another().Decrypt(limits.Unbudgeted(ctx))
		if err != nil {
			return none, err
		}
		if opened.Payload.Lineage != j.live.lineage {
			return none, fault.New(fault.Conflict, "another state took the place of %s just now", j.state)
		}
		return audit.RecordsOf(opened.Payload.Bytes), nil
	})
	return err == nil && audit.RecordsOf(data) == live, err
}
