package estate

import (
	"cmp"
	"context"
	"strings"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/readers"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/internal/targets"
)

// FindReaders indexes the work tree as the run found it. A file or URL has none.
func (s *Stack) FindReaders(ctx context.Context) (err error) {
	if s.Readers == nil && !s.Detached() {
		s.Readers, err = s.Estate.checkoutAt(ctx, s.tree()).readers()
	}
	return err
}

func (e *Estate) indexReaders(ctx context.Context, v *version) (*readers.Index, error) {
	tree, err := e.Tree(v.root)
	if err != nil {
		return nil, err
	}
	tools := readers.Tools{
		Variants: func(ctx context.Context, dir string) ([]readers.Variant, error) { return e.variantsOf(ctx, v, dir) },
		Opens:    func(reader, writer *encryption.Method) bool { return reader.Opens(ctx, writer) },
		Needs: func(files *stack.Files, read readers.Read) (readers.Needs, bool) {
			return e.needsOf(ctx, v, files, read)
		},
		Backends: e.states.Backends, Keyring: e.Keyring, Cache: e.Cache,
	}
	if e.Scope.ChangesAccess {
		tools.Records = e.recordedReads
		e.units.Expect(tree.FetchingUnits())
		tools.Follow = func(config *stack.Stack, read readers.Read) []stack.RemoteState {
			return e.followFences(ctx, config, read)
		}
	}
	return readers.Build(ctx, tree, v.files, tools), ctx.Err()
}

func (e *Estate) variantsOf(ctx context.Context, v *version, dir string) (variants []readers.Variant, _ error) {
	d, err := e.findEnvironments(ctx, v.files, targets.Target{Dir: dir, Base: v.root, Found: true})
	if err != nil {
		// What it reads may be plain, even where it is not clear how it is run.
		inputs, inputsErr := e.inputsOf(ctx, targets.Target{Dir: dir, Base: v.root, Found: true})
		if inputsErr != nil {
			return nil, inputsErr
		}
		config, err := stack.Load(v.files, dir, inputs)
		return []readers.Variant{{Config: config}}, err
	}
	for _, env := range d.List {
		config, err := d.load(v.files, env)
		if err != nil {
			config = d.config
		}
		variants = append(variants, readers.Variant{Environment: env.Name, Config: config})
	}
	return variants, nil
}

// AsRead is a state as the index of readers knows it.
func AsRead(h *state.Handle) readers.State {
	return readers.State{Workspace: h.Workspace, Location: h.Location(), Server: h.Store.Traits.Server}
}

// ReadsOf returns the data sources that read any of those states.
func (s *Stack) ReadsOf(states ...*state.Handle) (reads []readers.Read) {
	if s.Readers != nil {
		for _, h := range states {
			reads = append(reads, s.Readers.Of(AsRead(h))...)
		}
	}
	return reads
}

// EditReaders saves the edits that can be made, even if others cannot.
func (s *Stack) EditReaders(ctx context.Context, edit func(*stack.Files) []readers.Outcome) (changed bool, err error) {
	var outcomes []readers.Outcome
	changed, err = s.SaveEdit(s.Guarded(ctx, func(draft *stack.Files, in *stack.Stack) (*stack.Stack, error) {
		outcomes = edit(draft)
		return in, nil
	}))
	if err != nil {
		return changed, err
	}
	return changed, s.Estate.JudgeReaders(outcomes)
}

// JudgeReaders returns one error for all the readers that need a person.
func (e *Estate) JudgeReaders(outcomes []readers.Outcome) (err error) {
	for _, outcome := range outcomes {
		for _, warning := range outcome.Warnings {
			e.Console.Warn("%s: %s.", disk.Display(outcome.Dir), warning)
		}
		for _, variable := range outcome.Variables {
			e.Console.SayOnce("Stacks that read the state get its passphrase from var.%s. Whatever runs them needs TF_VAR_%[1]s.", variable)
		}
		for _, kept := range outcome.Kept {
			e.Console.SayOnce("%s: %s.", disk.Display(outcome.Dir), kept)
		}
		if outcome.Err != nil && e.Options.IgnoreReaders {
			e.Console.Warn("%v.\n%s", outcome.Err, fault.HintOf(outcome.Err))
		} else {
			err = Together(err, outcome.Err)
		}
	}
	if err != nil {
		return fault.New(fault.Readers, "%w", err).WithHint("%s\n\n--ignore-readers goes on without that.", fault.HintOf(err))
	}
	return nil
}

// Together keeps the messages and hints of both, under the reason of one that is no mere wait for readers.
func Together(a, b error) error {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	reason := fault.ReasonOf(a)
	if !fault.Is(b, fault.Readers) {
		reason = fault.ReasonOf(b)
	}
	return fault.New(reason, "%v; %v", a, b).WithHint("%s", strings.TrimSpace(fault.HintOf(a)+"\n\n"+fault.HintOf(b)))
}
