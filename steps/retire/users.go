package retire

import (
	"context"
	"slices"

	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/report"
)

// checkUsers checks the configurations that write and read the states.
func (r *run) checkUsers(ctx context.Context, owners []*owner) (rows []*report.Result) {
	for _, o := range owners {
		l := r.newList(o.stack, o.state)
		o.checkConfiguration(ctx, l)
		rows = append(rows, l.rows()...)
	}
	return rows
}

const dropHint = "Run `tofuseal run rotate`, and merge its edits."

func (o *owner) checkConfiguration(ctx context.Context, l *list) {
	states, _ := o.state.Keys.Chain() // The owner could not have been made if these failed.
	plans, _ := o.state.Keys.PlanChain()
	o.checkChain(ctx, l, "the configuration", slices.Concat(states, plans))
}

// checkChain reports the first method that needs an old key.
func (o *owner) checkChain(ctx context.Context, l *list, whose string, chain encryption.Chain) {
	for _, method := range chain {
		found, err := o.keys.ofMethod(ctx, method)
		switch {
		case err != nil:
			l.miss(whose, err)
		case found != nil:
			l.stop(fault.New(fault.OldKey, "%s still has %s", whose, found.key).WithHint(dropHint))
		default:
			continue
		}
		return
	}
}
