package stack

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/hashicorp/go-version"
	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/hclargs"
)

var versionInText = regexp.MustCompile(`\d+(\.\d+)*`)

// assumedVersion is the OpenTofu that a stack with no required_version is taken to have at least.
var assumedVersion = version.Must(version.NewVersion("1.9.0"))

// CheckVersion fails if required_version allows no OpenTofu that has the
// feature. It returns a warning if it also allows some that lack it.
func (s *Stack) CheckVersion(feature encryption.Feature) (warning string, err error) {
	var constraints version.Constraints
	for _, requirement := range s.requirements {
		value, diagnostics := requirement.Expr.Value(nil)
		if diagnostics.HasErrors() || value.Type() != cty.String {
			return "", hclargs.ErrorAt(requirement.Range, "required_version must be a constant string")
		}
		parsed, err := version.NewConstraint(value.AsString())
		if err != nil {
			return "", hclargs.ErrorAt(requirement.Range, "required_version is not valid: %w", err)
		}
		constraints = append(constraints, parsed...)
	}
	if len(constraints) == 0 {
		if feature.Since.GreaterThan(assumedVersion) {
			warning = fmt.Sprintf("%s needs OpenTofu %s or later", feature.What, feature.Since)
		}
		return warning, nil
	}
	// If the allowed range is not empty, it holds one of its bounds or the next version.
	var allowed []*version.Version
	for _, bound := range versionInText.FindAllString(constraints.String()+" 0 "+feature.Since.String(), -1) {
		if parsed, err := version.NewVersion(bound); err == nil {
			n := parsed.Segments()
			allowed = append(allowed, parsed, version.Must(version.NewVersion(fmt.Sprintf("%d.%d.%d", n[0], n[1], n[2]+1))))
		}
	}
	allowed = slices.DeleteFunc(allowed, func(v *version.Version) bool { return !constraints.Check(v) })
	at := s.requirements[0].Range
	if !slices.ContainsFunc(allowed, feature.Since.LessThanOrEqual) {
		return "", hclargs.ErrorAt(at, "required_version is %q, but %s needs OpenTofu %s or later", constraints, feature.What, feature.Since).
			WithHint("Raise required_version first, and make sure that everybody runs such a version.")
	}
	if slices.ContainsFunc(allowed, feature.Since.GreaterThan) {
		return fmt.Sprintf("%s needs OpenTofu %s or later, and required_version allows older ones", feature.What, feature.Since), nil
	}
	return "", nil
}
