package targets

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/report"
)

// Filter is --include, --exclude and --shard.
type Filter struct {
	Include, Exclude []string
	Shard            string
}

// Narrows reports whether the filter may leave a target out.
func (f Filter) Narrows() bool { return len(f.Include)+len(f.Exclude) > 0 || f.Shard != "" }

// Match applies the patterns.
func (f Filter) Match(targets []Target) ([]Target, error) {
	if len(targets) == 0 {
		return nil, nil
	}
	for _, pattern := range slices.Concat(f.Include, f.Exclude) {
		if !doublestar.ValidatePattern(pattern) {
			return nil, fault.New(fault.Usage, "%q is not a valid pattern", pattern)
		}
		// A misspelt --exclude would let through what it was to keep out.
		if !slices.ContainsFunc(targets, func(t Target) bool { return t.matches(pattern) }) {
			return nil, fault.New(fault.Usage, "the pattern %q matches no target", pattern).
				WithHint("Nothing was changed. Patterns match paths such as %q, and everything below them; ** stands for any depth.", targets[0].Name)
		}
	}
	targets = slices.DeleteFunc(targets, func(t Target) bool {
		return len(f.Include) > 0 && !slices.ContainsFunc(f.Include, t.matches) || slices.ContainsFunc(f.Exclude, t.matches)
	})
	if len(targets) == 0 {
		return nil, fault.New(fault.Usage, "--include and --exclude leave no target")
	}
	return targets, nil
}

// Split returns this shard's targets. The shard is nil without --shard.
func (f Filter) Split(targets []Target) ([]Target, *report.Shard, error) {
	if f.Shard == "" {
		return targets, nil, nil
	}
	identities := make([]string, len(targets))
	for i, target := range targets {
		identities[i] = target.identity()
	}
	shard, err := report.NewShard(f.Shard, identities)
	if err != nil {
		return nil, nil, err
	}
	return slices.DeleteFunc(targets, func(t Target) bool { return !shard.Has(t.identity()) }), shard, nil
}

// matches tries the target's name, and its path below the pattern or prefix that led to it.
func (t Target) matches(pattern string) bool {
	pattern = path.Clean(strings.TrimSuffix(filepath.ToSlash(pattern), "/..."))
	names := []string{path.Clean(t.Name), t.Below}
	if t.Base != "" {
		names[1] = disk.Relative(t.Base, t.Dir)
	}
	return slices.ContainsFunc(names, func(name string) bool {
		return name != "" && (doublestar.MatchUnvalidated(pattern, name) || doublestar.MatchUnvalidated(pattern+"/**", name))
	})
}
