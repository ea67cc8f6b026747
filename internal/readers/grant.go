package readers

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/stack"
)

// Outcome is what became of one reader.
type Outcome struct {
	Dir string
	// Err is fault.Readers, with a hint that says what to set.
	Err      error
	Warnings []string
	// Kept says which dropped methods stay, and why.
	Kept []string
	// Variables are those that the added keys use.
	Variables []string
}

// Grant edits, in draft, each reader of the states so that it opens whatever
// their chains write. A reader that cannot be edited is left as it is.
func (x *Index) Grant(draft *stack.Files, states ...State) []Outcome {
	return x.edit(draft, x.Of(states...), states, false)
}

// GrantIn is Grant for the reader in one directory.
func (x *Index) GrantIn(draft *stack.Files, dir string, states ...State) []Outcome {
	return x.edit(draft, x.readsIn(dir, states), states, false)
}

// SettleIn is Settle for the reader in one directory.
func (x *Index) SettleIn(draft *stack.Files, dir string, states ...State) []Outcome {
	return x.edit(draft, x.readsIn(dir, states), states, true)
}

func (x *Index) readsIn(dir string, states []State) []Read {
	return slices.DeleteFunc(x.Of(states...), func(read Read) bool { return read.Stack != dir })
}

// Settle is Grant for states that need nothing but their chains any more. An
// entry loses every method that none of the states it serves needs.
func (x *Index) Settle(draft *stack.Files, states ...State) []Outcome {
	return x.edit(draft, x.Of(states...), states, true)
}

// WillSettle announces states, so that a method which they share is not said to stay for their sake.
func (x *Index) WillSettle(states ...State) {
	for _, state := range states {
		x.settled.Store(state.Location, state.Chain)
	}
}

func (x *Index) edit(draft *stack.Files, reads []Read, states []State, settled bool) (outcomes []Outcome) {
	for _, state := range states {
		if settled && len(x.Of(state)) > 0 {
			x.settled.Store(state.Location, state.Chain)
		} else {
			x.settled.Delete(state.Location)
		}
	}
	for _, read := range slices.CompactFunc(reads, func(a, b Read) bool { return a.Stack == b.Stack }) {
		outcome, trial := Outcome{Dir: read.Stack}, draft.Draft()
		if err := x.grant(trial, x.readers[read.Stack], states, settled, &outcome); err != nil {
			outcome.Err = refusal(read, err)
		} else {
			draft.Take(trial)
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes
}

func refusal(read Read, cause error) error {
	return fault.New(fault.Readers, "%s reads this state, and needs an edit by hand (%v)", read.Position, cause).
		WithHint("For the reader %s: %s", disk.Display(read.Stack), cmp.Or(fault.HintOf(cause), "Give it the key in "+encryption.RemoteBlock+"."))
}

func (x *Index) grant(trial *stack.Files, r *reader, states []State, prunes bool, outcome *Outcome) error {
	s, err := x.Load(trial, r.dir)
	if err != nil {
		return err
	}
	p := &plan{index: x, reader: r, files: trial, prunes: prunes, stack: s, states: states, config: s.Encryption.Merge(encryption.NewConfig())}
	users, opaque := map[encryption.TargetName][]Read{}, false
	// Stacks that share an encryption block also share its entries.
	for _, sharer := range append([]*reader{r}, x.byFile[r.file]...) {
		opaque, p.partial = opaque || sharer.opaque, p.partial || sharer.partial
		for _, read := range sharer.reads {
			name := entryFor(s.Encryption, read)
			users[name] = append(users[name], read)
		}
	}
	for _, name := range slices.SortedFunc(maps.Keys(users), encryption.TargetName.Compare) {
		if err := p.serve(name, users[name], name == encryption.RemoteDefault && opaque); err != nil {
			return err
		}
	}
	edited, err := s.EditEncryption(trial, p.desired)
	if err == nil && prunes {
		_, err = edited.RemoveUnusedVariables(trial)
	}
	if err != nil {
		return err
	}
	if outcome.Warnings, err = p.check(); err != nil {
		return err
	}
	if outcome.Kept = p.kept; len(p.stuck) > 0 {
		outcome.Err = fault.New(fault.Readers, "%s: %s", disk.Display(r.dir), strings.Join(p.stuck, "; ")).
			WithHint("Do not destroy that key yet. Take it out of %s by hand once nothing there needs it, or apply that stack, so that its state records what it reads.", disk.Display(r.dir))
	}
	for _, spec := range p.desired.Add {
		outcome.Variables = append(outcome.Variables, spec.Variables...)
	}
	return nil
}

// IsPlain reports whether a stack writes plaintext state.
func IsPlain(s *stack.Stack) bool {
	target := s.Encryption.Targets[encryption.State]
	return target == nil || s.Encryption.IsPlain(target.Method)
}

// BlockFor spells what a reader that tofuseal cannot see needs in its encryption block.
func BlockFor(chain encryption.Chain) string {
	target := stack.DesiredTarget{Name: encryption.Remote("NAME")}
	desired := stack.DesiredEncryption{}
	for _, method := range chain {
		spec := method.MethodSpec()
		desired.Add, target.Methods = append(desired.Add, spec), append(target.Methods, spec.Method())
	}
	desired.Targets = append(desired.Targets, target)
	return desired.Text(encryption.NewConfig())
}
