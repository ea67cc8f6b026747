package purge

import (
	"context"

	"github.com/tofuseal/tofuseal/internal/audit"
	"github.com/tofuseal/tofuseal/internal/leftovers"
	"github.com/tofuseal/tofuseal/internal/state"
)

// purger judges and deletes the copies of one live state, which has passed
// verify-decrypt and its pin. It is safe for concurrent use.
type purger struct {
	run     *run
	owner   leftovers.Owner
	deleter *state.Deleter
	judge   *leftovers.Judge
	lineage string
}

func (r *run) newPurger(ctx context.Context, owner leftovers.Owner) (*purger, error) {
	h := owner.State
	deleter, err := h.NewDeleter(ctx, r.Name(), owner.Stack)
	if err != nil {
		return nil, err
	}
	judge, err := leftovers.NewJudge(ctx, h, r.Where.Adopt)
	return &purger{run: r, owner: owner, deleter: deleter, judge: judge, lineage: h.Snapshot().Lineage}, err
}

// remove records a copy's secrets and, with --yes, deletes it. It returns the path of the backup.
func (p *purger) remove(of *state.Handle, c audit.Copy, deleteIt func() (string, error)) (string, error) {
	p.run.secrets.Expose(of.String(), c.Secrets)
	if !p.run.Yes {
		return "", nil
	}
	return deleteIt()
}
