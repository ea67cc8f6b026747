package estate

import (
	"slices"

	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/readers"
	"github.com/tofuseal/tofuseal/internal/stack"
)

// Environments returns the stack in every environment of its directory, since an edit to its files reaches them all.
// Those that the run leaves out have no states. One that cannot be read has no Store, and Err says why.
func (s *Stack) Environments() (all []*Stack) {
	if s.Directory == nil || len(s.Directory.List) == 1 {
		return []*Stack{s}
	}
	for _, env := range s.Directory.List {
		if env.Name == s.Environment {
			all = append(all, s)
			continue
		}
		if i := slices.IndexFunc(s.Directory.Stacks, func(other *Stack) bool { return other.Environment == env.Name }); i >= 0 {
			all = append(all, s.Directory.Stacks[i])
			continue
		}
		other := s.Estate.NewStack(s.Target)
		other.Directory, other.env, other.Environment = s.Directory, env, env.Name
		if other.original, other.err = s.Directory.load(s.Estate.Editor.Original, env); other.err == nil {
			other.Keys.Config = other.original
			other.Store, other.err = other.ConfiguredStore()
		}
		all = append(all, other)
	}
	return all
}

// ConfigIn returns the stack's configuration as files has it.
func (s *Stack) ConfigIn(files *stack.Files) (*stack.Stack, error) { return s.original.Reload(files) }

// InRun reports whether the run covers this environment.
func (s *Stack) InRun() bool { return s.Directory == nil || slices.Contains(s.Directory.Stacks, s) }

// Err is why the stack could not be located.
func (s *Stack) Err() error { return s.err }

func (s *Stack) readersIndex() *readers.Index {
	if s.Readers == nil && s.Directory != nil {
		for _, other := range s.Directory.Stacks {
			if other.Readers != nil {
				return other.Readers
			}
		}
	}
	return s.Readers
}

// ReadStates returns the states of all the directory's environments that have readers, each with its chain as files has it.
// change, if not nil, is applied to the encryption block first.
func (s *Stack) ReadStates(files *stack.Files, change func(*encryption.Config) *encryption.Config) (states []readers.State, _ error) {
	if s.Readers == nil || s.Readers.Empty() {
		return nil, nil
	}
	for _, env := range s.Environments() {
		var config *stack.Stack
		for at := range env.placesInCheckout() {
			read := at.asRead()
			if len(s.Readers.Of(read)) == 0 {
				continue
			}
			var err error
			if config == nil {
				if config, err = env.original.Reload(files); err != nil {
					return nil, err
				}
			}
			block := config.Encryption
			if change != nil {
				block = change(block)
			}
			if read.Chain, err = s.Keys.Keyring.Chain(block, encryption.State, config.OpenEvalScope(at.workspace)); err != nil {
				return nil, err
			}
			states = append(states, read)
		}
	}
	return states, nil
}
