package estate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/environments"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/pins"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/internal/targets"
)

// Directory is a root module with all its environments, whichever of them the run covers.
type Directory struct {
	environments.Set
	// Stacks are those in this run. They are worked on one after the other.
	Stacks []*Stack
	// config is loaded with the flags that all environments share.
	config *stack.Stack
}

// findEnvironments reads a directory as files has it, and contacts nothing.
func (e *Estate) findEnvironments(ctx context.Context, files *stack.Files, t targets.Target) (*Directory, error) {
	inputs, err := e.inputsOf(ctx, t)
	if err != nil {
		return nil, err
	}
	config, err := stack.Load(files, t.Dir, inputs)
	if err != nil {
		return nil, err
	}
	return e.environmentsOf(files, config)
}

func (e *Estate) environmentsOf(files *stack.Files, config *stack.Stack) (*Directory, error) {
	lock, err := parseLockFile(files, config.Dir())
	if err != nil {
		return nil, err
	}
	set, err := environments.Finder{
		Files: files, Config: config, Flags: e.Options.Inputs, Named: e.Options.Environments, Remembered: lock.Environments,
		Locate: func(backend stack.Backend) (string, error) {
			store, err := e.states.Open(backend, config.Dir())
			if err != nil {
				return "", err
			}
			return fmt.Sprint(backendID(store)), nil
		},
	}.Find()
	return &Directory{Set: set, config: config}, err
}

// load returns the configuration as one of the directory's environments runs it.
func (d *Directory) load(files *stack.Files, env environments.Environment) (*stack.Stack, error) {
	if env.Err != nil {
		return nil, env.Err
	}
	return d.config.With(files, env.Inputs)
}

// stacksOf returns a stack for each environment of a target that the run covers. One that cannot be read says so in its first step.
func (e *Estate) stacksOf(ctx context.Context, t targets.Target) []*Stack {
	if t.Dir == "" {
		return []*Stack{e.NewStack(t)}
	}
	d, err := e.findEnvironments(ctx, e.Editor.Original, t)
	if err == nil {
		d.List = slices.DeleteFunc(slices.Clone(d.List), func(env environments.Environment) bool { return env.OnlySaved && e.savedHasMoved(ctx, t, d) })
		var covered []environments.Environment
		covered, err = e.choose(t, d)
		for _, env := range covered {
			s := e.NewStack(t)
			s.Directory, s.env, s.Environment = d, env, env.Name
			s.mayBeNew = t.Found || len(covered) > 1
			d.Stacks = append(d.Stacks, s)
		}
	}
	if err != nil {
		s := e.NewStack(t)
		s.located, s.err = true, err
		return []*Stack{s}
	}
	return d.Stacks
}

// choose applies --env.
func (e *Estate) choose(t targets.Target, d *Directory) ([]environments.Environment, error) {
	named := e.Options.Environments
	for _, name := range named {
		if !slices.Contains(d.names(), name) && !t.Found {
			return nil, fault.New(fault.Usage, "there is no environment %q", name).
				WithHint("The environments are: %s.", cmp.Or(strings.Join(d.names(), ", "), "none"))
		}
	}
	chosen := d.named(named)
	if !e.Scope.OneTarget || len(chosen) < 2 {
		return chosen, nil
	}
	env, err := d.only(named)
	return []environments.Environment{env}, err
}

func (d *Directory) names() (names []string) {
	for _, env := range d.List {
		names = append(names, env.Name)
	}
	return names
}

func (d *Directory) named(names []string) []environments.Environment {
	return slices.DeleteFunc(slices.Clone(d.List), func(env environments.Environment) bool {
		return len(names) > 0 && !slices.Contains(names, env.Name)
	})
}

// only is for a command that takes one state. Of several environments, it takes the one that "tofu init" was run for.
func (d *Directory) only(names []string) (environments.Environment, error) {
	if len(d.List) == 1 {
		return d.List[0], nil
	}
	chosen := d.named(names)
	if i := slices.IndexFunc(chosen, func(env environments.Environment) bool { return env.Initialised || len(chosen) == 1 }); i >= 0 {
		return chosen[i], nil
	}
	return environments.Environment{}, fault.New(fault.Usage, "this command takes one environment, and the stack has several").
		WithHint("Pass --env with one of: %s.", strings.Join(d.names(), ", "))
}

// Label names the stack with its environment, for messages.
func (s *Stack) Label() string {
	if s.Environment == "" {
		return s.Name()
	}
	return s.Name() + " (" + s.Environment + ")"
}

// Unchecked names the locations of a directory that this run does not cover: environments that
// were left out, and pinned locations that none reaches. open is set if there may be more.
func (s *Stack) Unchecked() (names []string, open bool) {
	d := s.Directory
	if s.unlisted {
		names = append(names, "the workspaces that this login may not list")
	}
	if d == nil || len(d.List) == 1 && s.Store.Fixed() {
		return names, false
	}
	for _, env := range d.List {
		if !slices.ContainsFunc(d.Stacks, func(other *Stack) bool { return other.Environment == env.Name }) {
			names = append(names, "the environment "+env.Name)
		}
	}
	if len(d.Stacks) == len(d.List) {
		names = append(names, s.OtherLocations()...)
	}
	return names, !d.Complete
}

// RememberEnvironments records a directory's environments in its lock file, so that a later bare run covers the same.
func (s *Stack) RememberEnvironments() error {
	if s.Directory == nil || s.Config() == nil || !slices.ContainsFunc(s.Directory.List, isRecorded) {
		return nil
	}
	_, err := s.SaveEdit(s.EditLockFile(func(file *pins.File) {
		for _, env := range s.Directory.List {
			if isRecorded(env) {
				others := slices.DeleteFunc(file.Environments, func(old pins.Environment) bool { return old.Name == env.Name })
				file.Environments = append(others, env.Record)
			}
		}
	}))
	return err
}

func isRecorded(env environments.Environment) bool { return env.Record.Name != "" }

// writer is one environment of a directory. config and store are nil as far as err has prevented them.
type writer struct {
	env    environments.Environment
	config *stack.Stack
	store  *state.Store
	err    error
	// workspace is set where it is known which of its states is meant.
	workspace string
	// chains, if set, has config's by workspace, since hundreds of stacks may name one place.
	chains *memo.Cache
}

// writersOf loads every environment of a directory, and contacts nothing.
func (e *Estate) writersOf(files *stack.Files, d *Directory) (writers []writer) {
	for _, env := range d.List {
		w := writer{env: env}
		if w.config, w.err = d.load(files, env); w.err == nil {
			var backend stack.Backend
			if backend, w.err = w.config.Backend(files); w.err == nil {
				w.store, w.err = e.states.Open(backend, w.config.Dir())
			}
		}
		writers = append(writers, w)
	}
	return writers
}
