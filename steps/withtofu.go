package steps

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/statefile"
	"github.com/tofuseal/tofuseal/internal/tofu"
)

// confirmWithTofu has the real binary read each state through the stack's own configuration.
func (p *pass) confirmWithTofu(ctx context.Context, present []*State) error {
	if p.stack.Detached {
		return fault.New(fault.Usage, "--with-tofu and --plan need a stack, whose configuration tofu reads")
	}
	session := p.tofuSession()
	have, err := memo.Get(p.cache, session.Binary, func() (*version.Version, error) { return tofu.Version(ctx, session.Binary) })
	if err != nil {
		return err
	}
	primary, err := present[0].primary()
	if err != nil {
		return err
	}
	if needed := primary.NewestFeature(); have.LessThan(needed.Since) {
		return fault.New(fault.Unsupported, "this is OpenTofu %s, but %s needs %s or later", have, needed.What, needed.Since)
	}
	defer session.Close()
	if err := session.Init(ctx, present[0].workspace); err != nil {
		return err
	}
	p.each(ctx, present, func(ctx context.Context, st *State, row *report.Result) error {
		pulled, err := session.Pull(ctx, st.workspace)
		if err != nil {
			return err
		}
		if file, err := statefile.Parse(pulled); err != nil || file.Lineage != st.seen.lineage || file.Serial < st.seen.serial {
			return fault.New(fault.ContentMismatch, "tofu does not read this state, but another or none").
				WithHint("Check that tofu and tofuseal get the same backend settings.")
		}
		row.Note("OpenTofu " + have.String() + " reads it")
		if !p.Plan {
			return nil
		}
		empty, err := session.PlanIsEmpty(ctx, st.workspace)
		if err == nil && !empty {
			return fault.New(fault.Drift, "tofu reads the state, but plans changes").
				WithHint("The configuration or the real resources differ from the state. `tofu plan` shows how.")
		}
		row.Note("no changes are planned")
		return err
	})
	return nil
}

func (s *Subject) tofuSession() *tofu.Session {
	session := &tofu.Session{Binary: cmp.Or(s.TofuBinary, "tofu"), Dir: s.stack.Dir(), Variables: s.stack.VariableFlags()}
	config := s.store.config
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
		if variable := s.store.kind.SecretVariables[name]; variable != "" {
			session.Env = append(session.Env, variable+"="+text)
		} else {
			session.BackendFlags = append(session.BackendFlags, "-backend-config="+name+"="+text)
		}
	}
	return session
}
