package steps

import (
	"cmp"
	"context"
	"slices"

	"github.com/tofuseal/tofuseal/internal/audit"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/report"
)

// Audit finds the plaintext that encryption has left behind, and names the
// secrets in it. It changes nothing, and needs no key.
var Audit = Step{Name: "audit", do: auditStates, after: auditWorkTree, prepare: func(r *Run) error {
	// A fence is something to report, as in a migration, and no reason to stop.
	r.migrates, r.ledger = true, &audit.Ledger{}
	for _, rule := range r.Ignore {
		if !audit.Rule(rule).Known() {
			return fault.New(fault.Usage, "--ignore takes a rule, and there is none called %q", rule).WithHint("The rules are: %s.", audit.RuleNames())
		}
	}
	return checkExclusions(r)
}}

func auditStates(ctx context.Context, p *pass) error {
	if _, err := p.survey(ctx, p.states, auditLive); err != nil {
		return err
	}
	if p.target.twin != nil {
		return nil
	}
	if unseen := p.store.traits.UnseenCopies; unseen != "" && len(p.states) > 0 {
		p.ledger.Miss(audit.Gap{Location: p.states[0].shown(), Message: unseen})
	}
	// A state that is gone or damaged still has its history.
	reached := slices.DeleteFunc(slices.Clone(p.states), func(st *State) bool { return st.seen == nil || p.row(st).Message == notAState })
	deleted, err := p.deletedWorkspaces(ctx)
	if err != nil {
		p.miss(p.states[0].shown(), err)
	}
	if _, keepsDeleted := p.store.Backend.(backends.DeletedWorkspaceLister); keepsDeleted && p.target.below != "" {
		p.ledger.Miss(audit.Gap{Location: "deleted states", Message: "a prefix lists only live states; give a deleted one's URL to have its versions searched"})
	}
	sideBySide(deleted, p.Parallel, func(st *State) { st.auditHistory(ctx, st) })
	sideBySide(reached, p.Parallel, func(st *State) {
		st.auditRetiredKeys(ctx, st.auditHistory(ctx, st))
		for _, source := range st.sources() {
			st.auditSource(ctx, source)
		}
	})
	p.auditUnclaimedSources()
	return nil
}

func auditLive(ctx context.Context, st *State, _ *report.Result) error {
	if st.seen.encrypted || st.subject.target.twin != nil {
		// Without a key, the copies of a state from OpenTofu 1.7 are still found, but not known as its own.
		_, _ = st.identify(ctx)
		return ctx.Err()
	}
	seen, err := st.load(ctx)
	if err != nil || !seen.exists || seen.encrypted || seen.blank {
		return cmp.Or(err, st.seen.problem)
	}
	if seen.movedTo != "" {
		st.find(audit.Finding{Rule: audit.PlaintextSource, Message: "fenced, but readable; it moved to", Names: []string{seen.movedTo}})
	} else {
		st.find(audit.Finding{Rule: audit.PlaintextState, Message: "the live state"})
	}
	st.subject.ledger.Expose(st.shown(), audit.Describe(seen.file).Secrets)
	return nil
}

// find records a finding about the state, or about a copy of it.
func (st *State) find(f audit.Finding) {
	f.Workspace, f.Location = st.workspace, cmp.Or(f.Location, st.shown())
	if f.Path == "" && st.store.traits.Local {
		f.Path = st.stateClient.Location()
	}
	st.subject.find(f)
}

func (s *Subject) find(f audit.Finding) {
	if f.Stack = s.target.Name; f.Path == "" {
		f.Path, f.PathLine = s.stack.Anchor()
	}
	s.ledger.Find(f)
}

// miss records that looking went wrong, or that there is no way to look.
func (r *Run) miss(location string, err error) {
	message := err.Error()
	if hint := fault.HintOf(err); hint != "" {
		message += ". " + hint
	}
	r.ledger.Miss(audit.Gap{Location: location, Message: report.Line(message), Failed: !fault.Is(err, fault.Unsupported)})
}

func (st *State) auditSource(ctx context.Context, source formerPlace) {
	s := st.subject
	err := source.with(ctx, func(ctx context.Context, seen *sight) error {
		if seen.lineage == st.seen.lineage && seen.exposes() {
			message := "fenced, but readable; it moved to"
			if seen.movedTo == "" {
				message = "not fenced, and readable; it was copied to"
			}
			st.find(audit.Finding{Rule: audit.PlaintextSource, Location: source.shown(), Message: message, Names: []string{st.shown()}})
			s.ledger.Expose(st.shown(), audit.Describe(seen.file).Secrets)
		}
		return nil
	})
	switch {
	case source.isGone(err):
	case err != nil:
		s.miss(source.name, err)
	default:
		st.auditHistory(ctx, source.State)
		if unseen := source.store.traits.UnseenCopies; unseen != "" {
			s.ledger.Miss(audit.Gap{Location: source.shown(), Message: unseen})
		}
	}
}

// exposes reports whether what is stored is a plaintext state with anything in it.
func (seen *sight) exposes() bool {
	return seen.exists && seen.problem == nil && !seen.encrypted && !seen.blank
}

func auditWorkTree(ctx context.Context, r *Run, subjects []*Subject) {
	tree := r.newCopyFinder(subjects)
	for _, leftover := range tree.scan(ctx, audit.Examine, r.miss) {
		finding := audit.Finding{Rule: audit.PlaintextFile, Message: string(leftover.Form)}
		if leftover.MovedTo != "" {
			finding = audit.Finding{Rule: audit.PlaintextSource, Message: "fenced, but readable; it moved to", Names: []string{leftover.MovedTo}}
		}
		r.findCopy(leftover, finding)
	}
	for _, committed := range tree.scanGit(ctx, r.miss) {
		r.findCopy(committed.leftover, audit.Finding{Rule: audit.PlaintextInGit, Message: committed.String(), Versions: committed.objects})
	}
	for _, s := range subjects {
		switch {
		case s.stack == nil:
		case s.stack.Detached && s.store != nil && !s.store.traits.Local:
			r.ledger.Miss(audit.Gap{Location: "the work tree", Message: "a URL has none; name the stack's directory to have its files and git searched"})
		default:
			for _, finding := range audit.CheckConfiguration(s.stack, r.Backends, func(path string) bool { return tree.tracks(ctx, path) }) {
				s.find(finding)
			}
		}
	}
}

func (r *Run) findCopy(l leftover, f audit.Finding) {
	f.Location, f.Path = disk.Display(l.Path), l.Path
	if l.owner == nil {
		r.ledger.Find(f)
		r.ledger.Expose(f.Location, l.Secrets)
		return
	}
	l.owner.find(f)
	r.ledger.Expose(l.owner.shown(), l.Secrets)
}

// concludeAudit fails the report unless the audit passes. A stack or a state
// that failed was not checked.
func (r *Run) concludeAudit(gathered *report.Report) {
	r.ledger.Drop(r.Ignore)
	passes := r.ledger.Passes()
	for _, row := range gathered.Results {
		if row.Stopped() {
			r.ledger.Miss(audit.Gap{Location: cmp.Or(disk.Display(row.Location), row.Stack, "."), Message: report.Line(row.Message), Failed: true})
		}
	}
	gathered.Audit = new(r.ledger.Report())
	if !passes {
		verdict := fault.New(fault.Findings, "%s", gathered.Audit.Summary())
		gathered.Results = append(gathered.Results, report.ForError(gathered.Command, verdict).Results...)
	}
}
