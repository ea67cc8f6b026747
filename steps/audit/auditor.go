package audit

import (
	"cmp"
	"strings"

	"github.com/tofuseal/tofuseal/internal/audit"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/leftovers"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/report"
)

// auditor gathers the findings of one run. It is safe for concurrent use.
type auditor struct {
	estate *estate.Estate
	ledger audit.Ledger
}

func (step Step) auditorIn(e *estate.Estate) *auditor {
	a, _ := memo.Get(e.Cache, step.Name(), func() (*auditor, error) { return &auditor{estate: e}, nil })
	return a
}

// find records a finding about a state, or about a copy of it.
func (a *auditor) find(owner leftovers.Owner, f audit.Finding) {
	h := owner.State
	f.Workspace, f.Location = h.Workspace, cmp.Or(f.Location, h.String())
	if f.Path == "" && h.Store.Traits.Local {
		f.Path = h.Location()
	}
	a.findIn(owner.Stack, f)
}

func (a *auditor) findIn(s *estate.Stack, f audit.Finding) {
	if f.Stack = s.Name(); f.Path == "" {
		f.Path, f.PathLine = s.Config().Anchor()
	}
	a.ledger.Find(f)
}

// miss records that looking went wrong, or that there is no way to look.
func (a *auditor) miss(location string, err error) {
	a.ledger.Miss(audit.Gap{Location: location, Message: explain(err), Failed: !fault.Is(err, fault.Unsupported)})
}

// explain gives an error and its hint as one line.
func explain(err error) string {
	return report.Line(strings.TrimSuffix(err.Error()+". "+fault.HintOf(err), ". "))
}
