package verifydecrypt

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/internal/statefile"
	"github.com/tofuseal/tofuseal/internal/tofu"
)

// confirmWithTofu has the real binary read each state through the stack's own configuration.
func (step Step) confirmWithTofu(ctx context.Context, s *estate.Stack, results *estate.Results, present []*state.Handle) error {
	if s.Detached() {
		return fault.New(fault.Usage, "--with-tofu and --plan need a stack, whose configuration tofu reads")
	}
	session := step.session(s)
	have, err := memo.Get(s.Estate.Cache, session.Binary, func() (*version.Version, error) { return tofu.Version(ctx, session.Binary) })
	if err != nil {
		return err
	}
	primary, err := present[0].Keys.Primary()
	if err != nil {
		return err
	}
	if needed := primary.NewestFeature(); have.LessThan(needed.Since) {
		return fault.New(fault.Unsupported, "this is OpenTofu %s, but %s needs %s or later", have, needed.What, needed.Since)
	}
	defer session.Close()
	if err := session.Init(ctx, present[0].Workspace); err != nil {
		return err
	}
	results.ForEachState(ctx, present, func(ctx context.Context, h *state.Handle, row *report.Result) error {
		pulled, err := session.Pull(ctx, h.Workspace)
		if err != nil {
			return err
		}
		if file, err := statefile.Parse(pulled); err != nil || file.Lineage != h.Snapshot().Lineage || file.Serial < h.Snapshot().Serial {
			return fault.New(fault.ContentMismatch, "tofu does not read this state, but another or none").
				WithHint("Check that tofu and tofuseal get the same backend settings.")
		}
		row.Note("OpenTofu " + have.String() + " reads it")
		if !step.Plan {
			return nil
		}
		empty, err := session.PlanIsEmpty(ctx, h.Workspace)
		if err == nil && !empty {
			return fault.New(fault.Drift, "tofu reads the state, but plans changes").
				WithHint("The configuration or the real resources differ from the state. `tofu plan` shows how.")
		}
		row.Note("no changes are planned")
		return err
	})
	return nil
}

func (step Step) session(s *estate.Stack) *tofu.Session {
	session := &tofu.Session{Binary: cmp.Or(step.Binary, "tofu"), Dir: s.Config().Dir(), Variables: s.Config().VariableFlags()}
	if session.Terragrunt = s.Config().Wrapped(); session.Terragrunt {
		return session // It has to find the state by its own settings.
	}
	config := s.Store.Config
	for _, name := range slices.Sorted(maps.Keys(config.Args)) {
		value, _ := config.Args[name].UnmarkDeep()
		if _, inBlock := config.Literal[name]; inBlock || value.IsNull() {
			continue
		}
		text := string(hclwrite.TokensForValue(value).Bytes())
		if value.Type() == cty.String {
			text = value.AsString()
		}
		// tofu stores what -backend-config gives it, and not what it finds in the environment.
		if variable := s.Store.Kind.SecretVariables[name]; variable != "" {
			session.Env = append(session.Env, variable+"="+text)
		} else {
			session.BackendFlags = append(session.BackendFlags, "-backend-config="+name+"="+text)
		}
	}
	return session
}
