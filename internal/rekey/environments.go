package rekey

import (
	"context"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/stack"
)

// checkEnvironments tries a planned primary in the directory's other environments, which get the same edit.
func checkEnvironments(ctx context.Context, s *estate.Stack) error {
	all := s.Environments()
	if len(all) == 1 {
		return nil
	}
	before, after := map[string]bool{}, map[string]bool{}
	for _, env := range all {
		was, _ := primaryIn(env, s.Estate.Editor.Original)
		now, err := primaryIn(env, s.Files())
		if !was.Plain() && !now.Plain() {
			before[was.MethodSpec().Text()], after[now.MethodSpec().Text()] = true, true
		}
		switch {
		case env == s:
		case !env.InRun():
			s.Estate.Console.SayOnce("%s: the edit also reaches the environment %s, where this run has not tried the key.", s.Name(), env.Environment)
		case err == nil && !now.Plain():
			err = now.Prove(ctx)
			fallthrough
		default:
			if err != nil {
				return fault.New(fault.ReasonOf(err), "the edit would also reach the environment %s: %w", env.Environment, err).
					WithHint("Nothing was changed. %s If that environment needs another login, run each by itself with --env.", fault.HintOf(err))
			}
		}
	}
	if len(before) > 1 && len(after) == 1 {
		return fault.New(fault.Usage, "each environment has its own key, and --key is the same in all").
			WithHint("One key would replace them all. Put a variable in it, as in --key 'awskms://alias/state-${var.env}'.")
	}
	return nil
}

func primaryIn(env *estate.Stack, files *stack.Files) (*encryption.Method, error) {
	if err := env.Err(); err != nil {
		return nil, err
	}
	config, err := env.ConfigIn(files)
	if err != nil {
		return nil, err
	}
	workspace := backends.DefaultWorkspace
	if len(env.All) > 0 {
		workspace = env.All[len(env.All)-1].Workspace
	}
	chain, err := env.Keys.For(workspace).ChainIn(config)
	return chain.Primary(), err
}
