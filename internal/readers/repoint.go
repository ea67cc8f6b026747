package readers

import (
	"path/filepath"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/stack"
)

// Move is a producer's migration.
type Move struct {
	// From are the states as they were, and To the same states, in the same order, as they are now.
	From, To []State
	// Kind and Args are the new backend, whose relative paths start in Dir.
	Kind backends.Kind
	Args hclargs.Values
	Dir  string
	// Former are the old backend's arguments.
	Former hclargs.Values
}

// Repoint edits, in draft, each data source that reads a moved state. One that
// cannot be edited is left as it is, and has an Outcome with Err. alongside are
// other moves that have been made, whose states the same blocks may read.
func (x *Index) Repoint(draft *stack.Files, move Move, alongside ...Move) (outcomes []Outcome) {
	done := map[block]bool{}
	for _, read := range x.Of(move.From...) {
		// A record names the old location until its stack is applied again.
		if read.Recorded || done[blockOf(read.RemoteState)] {
			continue
		}
		done[blockOf(read.RemoteState)] = true
		outcome, trial, edit := Outcome{Dir: read.Stack}, draft.Draft(), move.editFor(read)
		if edit.KeepOthers && len(edit.Config) == 0 && edit.Workspace == "" && move.staysPut(read) {
			continue
		}
		if err := x.repoint(trial, read, append([]Move{move}, alongside...), edit); err != nil {
			whole := edit
			whole.Config = move.configFor(read)
			outcome.Err = refusal(read, fault.New(fault.ManualEdit, "%w", err).WithHint("Make the data source say:\n\n%s", whole.Text()))
		} else {
			draft.Take(trial)
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes
}

func (m Move) destinationOf(read Read) (State, bool) {
	if i := slices.IndexFunc(m.From, read.IsAt); i >= 0 {
		return m.To[i], true
	}
	return State{}, false
}

// staysPut reports whether only the settings of the state's backend change.
func (m Move) staysPut(read Read) bool {
	to, _ := m.destinationOf(read)
	return read.IsAt(to)
}

// configFor is the whole new backend, as a reader has to spell it.
func (m Move) configFor(read Read) hclargs.Values {
	config, _ := stack.PublicArgs(m.Kind, m.Args)
	if m.Kind.Type != backends.LocalType {
		return config
	}
	defaults := map[string]string{"path": "terraform.tfstate"}
	if slices.ContainsFunc(m.To, func(to State) bool { return to.Workspace != backends.DefaultWorkspace }) {
		defaults["workspace_dir"] = "terraform.tfstate.d"
	}
	config = hclargs.Strings(defaults).With(config)
	for name, value := range config {
		if !value.IsNull() && value.Type() == cty.String && !filepath.IsAbs(value.AsString()) {
			config[name] = cty.StringVal(disk.Relative(read.Stack, disk.From(m.Dir, value.AsString())))
		}
	}
	return config
}

func (m Move) editFor(read Read) stack.RemoteStateEdit {
	edit := stack.RemoteStateEdit{Backend: m.Kind.Type, Config: m.configFor(read)}
	if m.Kind.Type == "cloud" {
		// A data source knows HCP Terraform only by its older name.
		edit.Backend = "remote"
	}
	if to, _ := m.destinationOf(read); to.Workspace != read.Workspace {
		edit.Workspace = to.Workspace
	}
	if edit.KeepOthers = edit.Backend == read.Backend; !edit.KeepOthers {
		return edit
	}
	// The reader keeps its own way to log in: it gets the place, and what the move changed.
	former, _ := stack.PublicArgs(m.Kind, m.Former)
	config := edit.Config
	edit.Config = hclargs.Values{}
	for name := range config.With(former).With(read.Config) {
		value := config[name]
		// Reading takes no lock and stores nothing, so a reader needs no new setting for a state that stays.
		if read.Config[name].IsNull() && (m.staysPut(read) || slices.Contains(m.Kind.LockArgs, name)) {
			continue
		}
		if (slices.Contains(m.Kind.LocationArgs, name) || !equal(value, former[name])) && !equal(value, read.Config[name]) {
			edit.Config[name] = value
		}
	}
	return edit
}

func equal(a, b cty.Value) bool {
	if a.IsNull() || b.IsNull() {
		return a.IsNull() && b.IsNull()
	}
	return a.RawEquals(b)
}

func (x *Index) repoint(trial *stack.Files, first Read, moves []Move, edit stack.RemoteStateEdit) error {
	s, err := x.Load(trial, first.Stack)
	if err != nil {
		return err
	}
	if err := s.EditRemoteState(trial, first.RemoteState, edit); err != nil {
		return err
	}
	// Whatever else the block stands for must come out right as well.
	for _, read := range x.byBlock[blockOf(first.RemoteState)] {
		i := slices.IndexFunc(moves, func(move Move) bool { return slices.ContainsFunc(move.From, read.IsAt) })
		if i < 0 || x.readers[read.Stack].partial {
			return fault.New(fault.ManualEdit, "the same block also reads other states")
		}
		to, _ := moves[i].destinationOf(read)
		other, err := x.variantOf(read).Reload(trial)
		if err != nil {
			return err
		}
		arrives := func(state stack.RemoteState) bool {
			now, err := x.locate(read.Stack, read.In, state)
			return err == nil && state.Name == read.Name && now.IsAt(to)
		}
		if !slices.ContainsFunc(other.RemoteStates(trial, read.In).States, arrives) {
			return fault.New(fault.ManualEdit, "no one spelling of the new backend suits all its uses")
		}
	}
	return nil
}
