package stack

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/hcl/v2"

	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/hclargs"
)

var (
	versionInText = regexp.MustCompile(`\d+(\.\d+)*`)

	firstTofu = version.Must(version.NewVersion("1.6.0"))
	// assumedVersion is the OpenTofu that a stack with no constraint is taken to have at least.
	assumedVersion = version.Must(version.NewVersion("1.9.0"))
	// languageSince is the first OpenTofu that has the language block, and leaves
	// a required_version outside .tofu files to Terraform.
	languageSince = version.Must(version.NewVersion("1.12.0"))
	// beyondTofu is the first version number that only Terraform is known to have.
	beyondTofu = version.Must(version.NewVersion("1.14.0"))

	languageSchema   = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "compatible_with"}}}
	compatibleSchema = &hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: "opentofu"}}}
)

// requirement is a required_version, or a language block's constraint.
type requirement struct {
	*hcl.Attribute
	// forTofu is set where every OpenTofu obeys it, and not only those before languageSince.
	forTofu bool
}

func (s *source) isTofuFile() bool {
	return filepath.Ext(strings.TrimSuffix(s.path, ".json")) == ".tofu"
}

func (s *Stack) addLanguage(block *hcl.Block) error {
	s.hasLanguage = true
	content, _, diagnostics := block.Body.PartialContent(languageSchema)
	for _, inner := range content.Blocks {
		compatible, _, more := inner.Body.PartialContent(compatibleSchema)
		diagnostics = diagnostics.Extend(more)
		if attribute := compatible.Attributes["opentofu"]; attribute != nil {
			s.requirements = append(s.requirements, requirement{attribute, true})
		}
	}
	return hclargs.Diagnose(diagnostics)
}

// constraints returns all of the stack's, and those among them that OpenTofu 1.12 obeys.
func (s *Stack) constraints() (all, forTofu version.Constraints, err error) {
	for _, r := range s.requirements {
		parsed, err := version.NewConstraint(constantText(r.Expr))
		if err != nil {
			return nil, nil, hclargs.ErrorAt(r.Range, "%s must be a constant string that is a valid constraint", r.Name)
		}
		if all = append(all, parsed...); r.forTofu {
			forTofu = append(forTofu, parsed...)
		}
	}
	return all, forTofu, nil
}

// allowsAny reports whether constraints allow a version from lowest up to, and without, limit. nil is no limit.
func allowsAny(constraints version.Constraints, lowest, limit *version.Version) bool {
	// If the allowed range is not empty, it holds one of its bounds or the next version.
	var candidates []*version.Version
	for _, bound := range versionInText.FindAllString(constraints.String()+" "+lowest.String(), -1) {
		if parsed, err := version.NewVersion(bound); err == nil {
			n := parsed.Segments()
			candidates = append(candidates, parsed, version.Must(version.NewVersion(fmt.Sprintf("%d.%d.%d", n[0], n[1], n[2]+1))))
		}
	}
	return slices.ContainsFunc(candidates, func(v *version.Version) bool {
		return constraints.Check(v) && v.GreaterThanOrEqual(lowest) && (limit == nil || v.LessThan(limit))
	})
}

// CheckVersion fails if the stack's constraints allow no OpenTofu that has the
// feature. It returns a warning if they also allow some that lack it.
func (s *Stack) CheckVersion(feature encryption.Feature) (warning string, err error) {
	all, forTofu, err := s.constraints()
	if err != nil {
		return "", err
	}
	// Unless it shows that it runs on 1.12 or later, a stack is held to its required_version, as older versions do.
	binding, lowest := all, firstTofu
	if s.hasLanguage || len(all) > len(forTofu) && (!allowsAny(all, firstTofu, beyondTofu) || s.pinsTofuFrom(languageSince)) {
		binding, lowest = forTofu, languageSince
	} else if len(all) == 0 {
		lowest = assumedVersion
	}
	needs := fmt.Sprintf("%s needs OpenTofu %s or later", feature.What, feature.Since)
	switch {
	case !allowsAny(binding, feature.Since, nil):
		r := s.requirements[slices.IndexFunc(s.requirements, func(r requirement) bool { return r.forTofu || len(binding) == len(all) })]
		return "", hclargs.ErrorAt(r.Range, "%s is %q, but %s", r.Name, binding, needs).
			WithHint("Raise that constraint first, and make sure that everybody runs such a version.")
	case len(binding) == 0 && lowest.LessThan(feature.Since):
		return needs, nil
	case allowsAny(binding, lowest, feature.Since):
		return needs + ", and the stack's version constraints allow older ones", nil
	case allowsAny(forTofu, languageSince, feature.Since):
		return needs + ", and OpenTofu 1.12 ignores a required_version outside .tofu files", nil
	}
	return "", nil
}
