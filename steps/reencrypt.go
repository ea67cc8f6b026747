package steps

import (
	"context"
	"time"

	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/keyproviders"
)

// ReEncrypt puts each state under the primary, and that key's current version.
var ReEncrypt = Step{Name: "re-encrypt", do: reEncrypt, writes: true}

func reEncrypt(ctx context.Context, p *pass) error {
	present, err := p.survey(ctx, p.states, checkPins)
	if err != nil || p.holdBack() || len(present) == 0 {
		return err
	}
	c := conversion{primary: (*State).primary, due: dueIfBehind}
	if p.keys.key != nil {
		c.desired = p.withGivenKey(present, false)
	} else if primary, err := present[0].primary(); err != nil {
		return err
	} else if primary.Plain() {
		return noKey()
	}
	return p.convert(ctx, present, c)
}

func dueIfBehind(ctx context.Context, st *State, primary *encryption.Method, row *report.Result) (string, error) {
	seen, olderThan := st.seen, st.subject.OlderThan
	if !seen.encrypted {
		chain, err := st.chain()
		if err == nil && !chain.AcceptsPlaintext() {
			err = notEncrypted()
		}
		return "encrypted", err
	}
	if !seen.isUnder(primary) {
		return "was under " + seen.opened.Method.Address(), nil
	}
	if st.written {
		return "", nil
	}
	status, err := seen.opened.VersionStatus(ctx)
	switch {
	case err != nil:
		return "", err
	case status == keyproviders.Outdated:
		return "was under an older version or settings of its key", nil
	case olderThan > 0 && seen.modified.IsZero():
		return st.dueByBackups(ctx)
	case olderThan > 0 && time.Since(seen.modified) > olderThan:
		return "was last written on " + seen.modified.UTC().Format(time.DateOnly), nil
	case status == keyproviders.Unknown && olderThan == 0:
		row.Note("the key service does not tell which version wraps it; --older-than rewrites by age")
	}
	return "", nil
}

// dueByBackups stands in for a store that keeps no times: a state is no older
// than a backup of an earlier serial. With no such backup, it may be of any age.
func (st *State) dueByBackups(ctx context.Context) (string, error) {
	listed, err := st.earlierBackups(ctx)
	if err != nil {
		return "", fault.New(fault.ReasonOf(err), "the store does not tell the state's age, and %w", err)
	}
	for _, backup := range listed {
		if backup.Origin == "" && backup.Lineage == st.seen.lineage && backup.Serial < st.seen.serial && time.Since(backup.Time) <= st.subject.OlderThan {
			return "", nil
		}
	}
	return "neither the store nor a backup tells its age", nil
}
