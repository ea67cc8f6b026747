// Package readers checks that a stack's data sources can open the states that they read,
// and gives them a key. It is for the repository of a reader, where the producer is not.
package readers

import (
	"context"
	"fmt"
	"slices"

	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	index "github.com/tofuseal/tofuseal/internal/readers"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/steps"
)

// Step holds the options of "tofuseal readers".
type Step struct {
	// Fix gives --key to the data sources that need it.
	Fix bool
	// Sources, if set, are the names of the only data sources to work on.
	Sources []string
}

// Name implements steps.Step.
func (Step) Name() string { return "readers" }

// Scope implements steps.Scoped.
func (Step) Scope() estate.Scope { return estate.Scope{ChangesAccess: true, NeedsNoState: true} }

// Validate implements steps.Validator.
func (step Step) Validate(options estate.Options) error {
	if step.Fix != (options.Keys.Key != "") {
		return fault.New(fault.Usage, "--fix and --key go together").WithHint("Pass the key that the state is under, or is about to be.")
	}
	return nil
}

// source is one state that a data source reads.
type source struct {
	index.Read
	state *state.Handle
	row   *report.Result
}

// Run has a row for each data source and each state that it reads.
func (step Step) Run(ctx context.Context, s *estate.Stack) *estate.Results {
	results := s.NewResults(step.Name())
	if s.Detached() {
		return results.Stop(fault.New(fault.Usage, "readers takes stacks, and no file or URL"))
	}
	if err := s.FindReaders(ctx); err != nil {
		return results.Stop(err)
	}
	reads, unresolved := s.Readers.In(s.Target.Dir, s.Environment)
	var sources []source
	for _, read := range reads {
		if !step.covers(read.Name, read.Label) {
			continue
		}
		row := results.NewRow()
		row.Workspace, row.Location, row.Message = read.In, read.Location, "data source "+read.Name
		if h, err := open(ctx, s, read); err != nil {
			row.Stop(fmt.Errorf("data source %s: %w", read.Name, err))
		} else {
			defer h.Close()
			estate.DescribeSnapshot(h.Snapshot(), row)
			sources = append(sources, source{read, h, row})
		}
	}
	for _, u := range unresolved {
		if len(step.Sources) == 0 {
			results.NewRow().Stop(fault.New(fault.Readers, "what %s reads is not known: %w", u.Position, u.Err).
				WithHint("Pass its variables with --var or --var-file, or apply the stack once, so that its state records what it reads."))
		}
	}
	if len(results.Rows) == 0 {
		results.NewRow().Message = "it reads no state"
	}
	files := s.Files()
	if step.Fix {
		if err := step.grant(ctx, s, sources); err != nil {
			return results.Stop(err)
		}
		files = s.Estate.Editor.Current
	}
	for _, one := range sources {
		if err := check(ctx, s, files, one); err != nil {
			one.row.Stop(fmt.Errorf("data source %s: %w", one.Name, err))
		}
	}
	return results
}

func (step Step) covers(name, label string) bool {
	return len(step.Sources) == 0 || slices.Contains(step.Sources, name) || slices.Contains(step.Sources, label)
}

// Finish refuses a name that no stack has, so that a slip of the pen does not pass for success.
func (step Step) Finish(_ context.Context, run steps.Run) (summary steps.Summary) {
	for _, name := range step.Sources {
		has := func(record *estate.Record) bool {
			return record.Stack.Readers == nil || slices.ContainsFunc(record.Stack.Readers.Reads(), func(read index.Read) bool {
				return read.Stack == record.Stack.Target.Dir && (read.Name == name || read.Label == name)
			})
		}
		if !slices.ContainsFunc(run.Records, has) {
			summary.Rows = append(summary.Rows, report.ForError(step.Name(), fault.New(fault.Usage, "no stack has a data source %q that can be evaluated", name)).Results...)
		}
	}
	return summary
}

func open(ctx context.Context, s *estate.Stack, read index.Read) (*state.Handle, error) {
	h, err := s.Estate.OpenRead(read, s.Keys)
	if err != nil {
		return nil, err
	}
	if snapshot, err := h.Read(ctx); err != nil {
		return nil, err
	} else if snapshot.Size == 0 {
		return nil, h.ErrMissing(ctx)
	}
	return h, h.CheckUsable()
}

// check opens the state as tofu would for that data source.
func check(ctx context.Context, s *estate.Stack, files *stack.Files, one source) error {
	chain, _, err := s.Readers.ChainOf(files, one.Read)
	if err != nil {
		return err
	}
	if !one.state.Snapshot().Encrypted && !chain.AcceptsPlaintext() {
		return fault.New(fault.WrongKey, "the state is plaintext, and the entry for it does not accept that")
	}
	if err = opens(ctx, one, chain); fault.Is(err, fault.NoKey) || fault.Is(err, fault.WrongKey) {
		return fault.New(fault.WrongKey, "%v", err).WithHint("Run `tofuseal readers --fix --key KEY` with the key of that state.")
	}
	return err
}

func opens(ctx context.Context, one source, chain encryption.Chain) error {
	content, err := one.state.Load(ctx)
	if err == nil {
		_, err = chain.Open(ctx, content.Stored)
	}
	return err
}
