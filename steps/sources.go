package steps

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/audit"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/pins"
	"github.com/tofuseal/tofuseal/internal/stack"
)

// recordSources notes in the lock file each source that may still hold
// plaintext. Once the block is edited, nothing else leads there.
func (p *pass) recordSources(ctx context.Context, moves []*move) error {
	moves = slices.DeleteFunc(slices.Clone(moves), func(m *move) bool { return m.to == m.from || p.KeepSource })
	for _, m := range moves {
		if m.from.mayKeepPlaintext(ctx) {
			m.to.leftPlaintextAt = m.from.shown()
		}
	}
	if err := ctx.Err(); err != nil || p.stack.Detached {
		return err
	}
	return p.applyEdit(p.editLockFile(func(file *pins.File) {
		for _, m := range moves {
			file.Sources = file.Sources.Without(m.to.pinLocation(), m.to.store.traits.Server)
			if from := m.from; m.to.leftPlaintextAt != "" {
				file.Sources = file.Sources.With(pins.Source{
					Location: from.pinLocation(), Server: from.store.traits.Server, Workspace: from.workspace, Lineage: from.seen.lineage,
					Backend: stack.BackendText(from.store.kind, from.store.config.Args),
				})
			}
		}
	}), "old location noted in "+pins.FileName)
}

// mayKeepPlaintext leaves out a file in the stack, where a scan finds it.
func (st *State) mayKeepPlaintext(ctx context.Context) bool {
	s := st.subject
	if st.store.traits.Local && !s.stack.Detached && disk.Within(s.stack.Dir(), st.stateClient.Location()) {
		return false
	}
	if !st.seen.encrypted && !st.seen.blank {
		return true
	}
	ctx, release := s.budget.Claim(ctx)
	defer release()
	copies, whole := st.countHistory(ctx)
	return copies > 0 || !whole
}

// formerPlace is a location that a state has moved away from.
type formerPlace struct {
	// State is nil if err says why the location cannot be reached.
	*State
	err  error
	name string
	// record is nil for one that --from names.
	record *pins.Source
}

func (s *Subject) recordedSources() pins.Sources {
	file, _ := s.readLockFile(s.files) // Loading the subject has checked it.
	return file.Sources
}

// sources returns what --from names, and the other locations that the lock file has for the state.
func (st *State) sources() []formerPlace {
	s := st.subject
	var places []formerPlace
	if s.Former != "" {
		named, err := st.namedSource()
		places = append(places, formerPlace{State: named, err: err, name: backends.Redact(s.Former)})
	}
	for _, record := range s.recordedSources() {
		switch {
		case record.Lineage != st.seen.lineage:
		case s.Former != "" && places[0].State != nil && places[0].pinLocation() == record.Location:
			places[0].record = &record
		default:
			recorded, err := s.openSource(record)
			places = append(places, formerPlace{recorded, err, record.Location, &record})
		}
	}
	return slices.DeleteFunc(places, func(p formerPlace) bool { return p.State != nil && p.place() == st.place() })
}

func (st *State) namedSource() (*State, error) {
	s := st.subject
	opened, only, err := s.namedStore(strings.ReplaceAll(s.Former, workspaceHolder, st.workspace), st.store)
	if err != nil {
		return nil, err
	}
	if strings.Contains(s.Former, workspaceHolder) || s.stack.Detached {
		only = cmp.Or(only, backends.DefaultWorkspace)
	}
	source, err := s.newState(opened, cmp.Or(only, st.workspace))
	if fault.Is(err, fault.Unsupported) {
		return s.newState(opened, backends.DefaultWorkspace)
	}
	return source, err
}

// openSource contacts nothing, and returns only the very location that was recorded.
func (s *Subject) openSource(record pins.Source) (*State, error) {
	draft, name := s.files.Draft(), s.pinsPath()+" (backend)"
	draft.Set(name, []byte(record.Backend))
	config, err := s.stack.ReadBackendFile(draft, name)
	if err != nil {
		return nil, err
	}
	opened := s.inheritFrom(s.store, backends.Address{Type: config.Type, Args: config.Args})
	if opened == nil || opened.traits.Server != record.Server {
		if opened, err = s.openStore(stack.Backend{Type: config.Type, Args: config.Args}, s.stack.Dir()); err != nil {
			return nil, err
		}
	}
	source, err := s.newState(opened, record.Workspace)
	if err == nil && (source.pinLocation() != record.Location || opened.traits.Server != record.Server) {
		return nil, fault.New(fault.Config, "in this environment, its backend block leads to another server or location")
	}
	return source, err
}

// with reads what is there now, and keeps none of it.
func (p formerPlace) with(ctx context.Context, work func(context.Context, *sight) error) error {
	if p.err != nil {
		return p.explain(p.err)
	}
	return p.subject.bounded(ctx, func(ctx context.Context) error {
		defer p.dropContent()
		seen, err := p.load(ctx)
		if err != nil {
			return p.explain(err)
		}
		return work(ctx, seen)
	})
}

func (p formerPlace) explain(err error) error {
	if p.record == nil {
		return err
	}
	return fault.New(fault.ReasonOf(err), "cannot reach the state's old location %s: %w", p.name, err).
		WithHint("Set its credentials, or name it with --from. If it no longer exists, remove it from the sources in %s.", pins.FileName)
}

// isGone reports whether err means that a recorded location's bucket has been deleted.
func (p formerPlace) isGone(err error) bool { return p.record != nil && fault.Is(err, fault.NotFound) }

// auditUnclaimedSources reports the recorded locations of lineages that are not among the states.
func (p *pass) auditUnclaimedSources() {
	for _, record := range p.recordedSources() {
		if !slices.ContainsFunc(p.states, func(st *State) bool { return st.seen != nil && st.seen.lineage == record.Lineage }) {
			p.ledger.Miss(audit.Gap{Location: record.Location, Message: "it is the old location of a state that this run did not read"})
		}
	}
}
