// Package environments finds the ways in which one directory is run: dev, staging, prod.
//
// They come from {env} in the flags, or else from the files in and below the stack
// together with those that the lock file remembers. It never guesses between two pairings.
package environments

import (
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/pins"
	"github.com/tofuseal/tofuseal/internal/stack"
)

// Placeholder stands for an environment's name in a flag.
const Placeholder = "{env}"

// savedName is the environment of a location that only "tofu init" has saved.
const savedName = "init"

// Environment is one way to run a stack.
type Environment struct {
	// Name is empty for a stack that has only one.
	Name   string
	Inputs stack.Inputs
	// Record is what the lock file remembers. Its name is empty if there is nothing to remember.
	Record pins.Environment
	// Initialised is set if "tofu init" was last run for this one, and OnlySaved if nothing else names it.
	Initialised, OnlySaved bool
	// Err says why it cannot be run.
	Err error
}

// Set is all that were found for a stack. It has at least one.
type Set struct {
	List []Environment
	// Complete is set if the flags or the files account for every location of the stack.
	Complete bool
}

// Finder looks at one stack.
type Finder struct {
	Files *stack.Files
	// Config is the stack, loaded with the flags that have no placeholder.
	Config *stack.Stack
	// Flags are all of them, and Named the names after --env.
	Flags      stack.Inputs
	Named      []string
	Remembered []pins.Environment
	// Locate returns where a backend keeps the stack's states.
	Locate func(stack.Backend) (string, error)
}

// Shared returns the flags that have no placeholder.
func Shared(flags stack.Inputs) stack.Inputs {
	flags.BackendConfig = slices.DeleteFunc(slices.Clone(flags.BackendConfig), hasPlaceholder)
	flags.Variables = slices.DeleteFunc(slices.Clone(flags.Variables), func(v stack.VariableInput) bool { return hasPlaceholder(v.Text) })
	return flags
}

func hasPlaceholder(text string) bool { return strings.Contains(text, Placeholder) }

// Find contacts nothing.
func (f Finder) Find() (Set, error) {
	alone := Set{List: []Environment{{Inputs: f.Config.Inputs()}}}
	shape, hasBlock := f.Config.BackendShape()
	if !hasBlock {
		return alone, nil
	}
	if set, applies, err := f.fromFlags(shape); applies || err != nil {
		return set, err
	}
	if f.Config.LocatedByFlags(f.Files, shape) {
		return alone, nil
	}
	records, err := f.discover(shape)
	if err != nil || len(records) == 0 {
		return alone, err
	}
	set := Set{Complete: true}
	for _, record := range records {
		set.List = append(set.List, f.fromRecord(record))
	}
	f.addImplicit(&set, shape)
	return f.narrowByVarFile(set), nil
}

// fromRecord puts the command line's variables last, so that they win.
func (f Finder) fromRecord(record pins.Environment) Environment {
	env := Environment{Name: record.Name, Record: record, Inputs: f.Config.Inputs()}
	env.Inputs.BackendConfig, env.Inputs.Variables, env.Inputs.Saved = record.BackendConfig, nil, stack.SavedIgnored
	for _, path := range record.VarFiles {
		env.Inputs.Variables = append(env.Inputs.Variables, stack.VariableInput{Text: path, IsFile: true})
	}
	env.Inputs.Variables = append(env.Inputs.Variables, f.Config.Inputs().Variables...)
	env.Inputs = env.Inputs.ForOne()
	for _, path := range slices.Concat(record.BackendConfig, record.VarFiles) {
		if !disk.Exists(disk.From(f.Config.Dir(), path)) {
			env.Err = fault.New(fault.Config, "%s has the environment %q, but its file %s is not here", pins.FileName, record.Name, path).
				WithHint("Put the file back. If that environment is gone, remove it from %s.", pins.FileName)
		}
	}
	if len(record.Needs) > 0 {
		env.Err = fault.New(fault.Usage, "the environment %q was given values, which %s does not remember", record.Name, pins.FileName).
			WithHint("Pass again, with %s for its name: %s.", Placeholder, strings.Join(record.Needs, ", "))
	}
	return env
}

// addImplicit adds the location that the block has with no file, and the one that init saved, unless they are listed.
func (f Finder) addImplicit(set *Set, shape stack.BackendShape) {
	saved, initialised := f.Config.SavedBackend()
	savedAt, _ := f.Locate(saved)
	listed := map[string]bool{}
	place := func(env *Environment) (at string) {
		config, err := f.Config.With(f.Files, env.Inputs)
		if err != nil {
			return ""
		}
		backend, err := config.Backend(f.Files)
		if err != nil {
			return ""
		}
		at, _ = f.Locate(backend)
		if initialised && !listed[savedAt] && (at == savedAt || at == "" && isPartOf(backend, saved)) {
			env.Initialised, env.Inputs.Saved, at = true, stack.SavedUnder, savedAt
		}
		return at
	}
	for i := range set.List {
		listed[place(&set.List[i])] = true
	}
	if !shape.Open || len(shape.Variables) > 0 {
		plain := f.fromRecord(pins.Environment{})
		plain.Name = freeName(set.List, backends.DefaultWorkspace)
		if at := place(&plain); at != "" && !listed[at] {
			listed[at] = true
			set.List = append(set.List, plain)
		}
	}
	// Where the block has changed since, tofu refuses what was saved, and so nobody uses it.
	if current, err := f.Config.Backend(f.Files); initialised && !listed[savedAt] && (err != nil || f.isAt(current, savedAt)) {
		set.List = append(set.List, Environment{Name: freeName(set.List, savedName), Inputs: f.Config.Inputs(), Initialised: true, OnlySaved: true})
	}
	for i := range set.List {
		if len(set.List) > 1 && set.List[i].Name == "" {
			set.List[i].Name = freeName(set.List, backends.DefaultWorkspace)
		}
	}
}

func (f Finder) isAt(backend stack.Backend, location string) bool {
	at, _ := f.Locate(backend)
	return at == location
}

// isPartOf reports whether saved has every text that part has.
func isPartOf(part, saved stack.Backend) bool {
	for name := range part.Args {
		if text := part.Args.Text(name); text != "" && saved.Args.Text(name) != "" && text != saved.Args.Text(name) {
			return false
		}
	}
	return part.Type == saved.Type
}

func freeName(list []Environment, name string) string {
	for slices.ContainsFunc(list, func(env Environment) bool { return env.Name == name }) {
		name += "_"
	}
	return name
}

// narrowByVarFile takes a --var-file that belongs to one environment to mean that one. Its values would be wrong for the others.
func (f Finder) narrowByVarFile(set Set) Set {
	for _, given := range f.Config.Inputs().Variables {
		for _, env := range set.List {
			if given.IsFile && len(set.List) > 1 && slices.Contains(env.Record.VarFiles, disk.Relative(f.Config.Dir(), f.Config.GivenPath(given.Text))) {
				return Set{List: []Environment{env}}
			}
		}
	}
	return set
}
