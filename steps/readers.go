package steps

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/readers"
	"github.com/tofuseal/tofuseal/internal/stack"
)

// findReaders indexes the work tree. A file or URL has none.
func (s *Subject) findReaders(ctx context.Context) (err error) {
	if s.readers == nil && !s.stack.Detached {
		s.readers, err = s.readersIn(ctx, s.target.workTree())
	}
	return err
}

func (st *State) asRead() readers.State {
	return readers.State{Workspace: st.workspace, Location: st.stateClient.Location(), Server: st.store.traits.Server}
}

// reads returns what reads any workspace of the subject.
func (s *Subject) reads() (reads []readers.Read) {
	if s.readers != nil {
		for _, st := range s.all {
			reads = append(reads, s.readers.Of(st.asRead())...)
		}
	}
	return reads
}

// statesUnder returns the states that have readers, each with its chain in config.
func (s *Subject) statesUnder(in *stack.Stack, config *encryption.Config) (states []readers.State, err error) {
	for _, st := range s.all {
		if state := st.asRead(); s.readers != nil && len(s.readers.Of(state)) > 0 {
			if state.Chain, err = s.keyring.Chain(config, encryption.State, in.OpenEvalScope(st.workspace)); err != nil {
				return nil, err
			}
			states = append(states, state)
		}
	}
	return states, nil
}

// withReaders makes one edit of the stack's and its readers', since tofu itself
// writes under a new primary as soon as it is merged.
func (s *Subject) withReaders(desired wishFunc) editFunc {
	return func(draft *stack.Files, in *stack.Stack) (_ *stack.Stack, err error) {
		if desired != nil {
			if in, err = desired.edit(draft, in); err != nil {
				return nil, err
			}
		}
		states, err := s.statesUnder(in, in.Encryption)
		if len(states) == 0 {
			return in, err
		}
		if err := s.judgeReaders(s.readers.Grant(draft, states...)); err != nil {
			return nil, err
		}
		// It may read itself, or share a file with a reader.
		if in, err = in.Reload(draft); err != nil {
			return nil, err
		}
		// A stop between two files must leave no reader behind the stack.
		draft.Postpone(stack.RealPaths(in.EncryptionFiles()))
		return in, nil
	}
}

// grantAhead gives the readers the key that a person is being asked to give the stack.
func (p *pass) grantAhead(ctx context.Context, desired wishFunc, advice error) error {
	wished, err := desired(p.stack)
	if err != nil {
		return err
	}
	states, err := p.statesUnder(p.stack, wished.Over(p.stack.Encryption))
	if err != nil {
		return err
	}
	for _, state := range states {
		if primary := state.Chain.Primary(); !primary.Plain() {
			if err := primary.Prove(ctx); err != nil {
				return err
			}
		}
	}
	if len(states) == 0 {
		return advice
	}
	_, err = p.editReaders(func(draft *stack.Files) []readers.Outcome { return p.readers.Grant(draft, states...) })
	if err != nil {
		p.newRow().Stop(err)
	}
	return advice
}

// settleReaders takes from the readers whatever the primary does not need.
func (p *pass) settleReaders() error {
	states, err := p.statesUnder(p.stack, p.stack.Encryption)
	if len(states) == 0 {
		return err
	}
	for i := range states {
		states[i].Chain = states[i].Chain[:1]
	}
	changed, err := p.editReaders(func(draft *stack.Files) []readers.Outcome { return p.readers.Settle(draft, states...) })
	if changed {
		p.noteEdit("readers edited")
	}
	return err
}

// repointReaders makes the readers of moved states name the destination.
func (p *pass) repointReaders(moves []*move) error {
	var byStore []readers.Move
	var stores []*store
	for _, m := range moves {
		if m.to == m.from || p.readers == nil || len(p.readers.Of(m.from.asRead())) == 0 {
			continue
		}
		if to := m.to.store; !slices.Contains(stores, to) {
			stores = append(stores, to)
			byStore = append(byStore, readers.Move{Kind: to.kind, Args: to.config.Args, Dir: p.stack.Dir(), Former: m.from.store.config.Args})
		}
		move := &byStore[slices.Index(stores, m.to.store)]
		move.From, move.To = append(move.From, m.from.asRead()), append(move.To, m.to.asRead())
	}
	if len(byStore) == 0 {
		return nil
	}
	changed, err := p.editReaders(func(draft *stack.Files) (outcomes []readers.Outcome) {
		for _, move := range byStore {
			outcomes = append(outcomes, p.readers.Repoint(draft, move)...)
		}
		return outcomes
	})
	if changed {
		p.noteEdit("readers edited")
	}
	return err
}

// editReaders saves the edits that can be made, even if others cannot.
func (s *Subject) editReaders(edit func(*stack.Files) []readers.Outcome) (changed bool, err error) {
	var outcomes []readers.Outcome
	changed, err = s.saveEdit(func(draft *stack.Files, in *stack.Stack) (*stack.Stack, error) {
		outcomes = edit(draft)
		return in, nil
	})
	if err != nil {
		return changed, err
	}
	return changed, s.judgeReaders(outcomes)
}

// judgeReaders returns one error for all the readers that need a person.
func (s *Subject) judgeReaders(outcomes []readers.Outcome) (err error) {
	for _, outcome := range outcomes {
		for _, warning := range outcome.Warnings {
			s.warn("%s: %s.", disk.Display(outcome.Dir), warning)
		}
		for _, variable := range outcome.Variables {
			s.sayOnce("Stacks that read the state get its passphrase from var.%s. Whatever runs them needs TF_VAR_%[1]s.", variable)
		}
		if outcome.Err != nil && s.IgnoreReaders {
			s.warn("%v.\n%s", outcome.Err, fault.HintOf(outcome.Err))
		} else {
			err = together(err, outcome.Err)
		}
	}
	if err != nil {
		return fault.New(fault.Readers, "%w", err).WithHint("%s\n\n--ignore-readers goes on without that.", fault.HintOf(err))
	}
	return nil
}

// together keeps the messages and hints of both, under the reason of one that is no mere wait.
func together(a, b error) error {
	if a == nil || b == nil {
		return errors.Join(a, b)
	}
	reason := fault.ReasonOf(a)
	if !fault.Is(b, fault.Readers) {
		reason = fault.ReasonOf(b)
	}
	return fault.New(reason, "%v; %v", a, b).WithHint("%s", strings.TrimSpace(fault.HintOf(a)+"\n\n"+fault.HintOf(b)))
}

// checkReadersMerged extends the merge gate to the readers.
func (s *Subject) checkReadersMerged(ctx context.Context, root string) error {
	if err := s.findReaders(ctx); err != nil {
		return err
	}
	type merged struct{}
	for _, read := range s.reads() {
		_, err := memo.Get(s.cache, read.Stack, func() (merged, error) { return merged{}, s.checkReaderMerged(ctx, root, read.Stack) })
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Subject) checkReaderMerged(ctx context.Context, root, dir string) error {
	branch, err := s.defaultBranch(ctx, root)
	// A reader that the branch does not have is nobody else's.
	if err != nil || len(branch.Names(dir)) == 0 {
		return err
	}
	reader, err := s.readers.Load(s.original, dir)
	if err != nil {
		return err
	}
	return s.checkStackMerged(ctx, root, reader)
}
