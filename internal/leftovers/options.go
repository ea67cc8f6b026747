// Package leftovers finds the plaintext copies of states: old versions, files,
// commits, deleted workspaces and former locations. It changes nothing.
package leftovers

import (
	"path/filepath"
	"slices"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
)

// Options say where to look, for audit and purge alike.
type Options struct {
	// From is a location that the states were migrated from, beside those in the lock file.
	From string
	// SkipFiles are patterns that start in the working directory, and take all below them.
	SkipFiles []string
	// Adopt are earlier lineages that count as the stack's own.
	Adopt []string
}

// Validate checks the patterns.
func (o Options) Validate() error {
	for _, pattern := range o.SkipFiles {
		if !doublestar.ValidatePattern(filepath.ToSlash(pattern)) {
			return fault.New(fault.Usage, "--skip-files %q is not a valid pattern", pattern).WithHint("It takes paths such as test/fixtures or **/testdata.")
		}
	}
	return nil
}

// skipped returns the test for SkipFiles.
func (o Options) skipped() func(path string) bool {
	here := disk.Real(".")
	return func(path string) bool {
		return slices.ContainsFunc(o.SkipFiles, func(pattern string) bool {
			name := filepath.ToSlash(path)
			if !filepath.IsAbs(pattern) {
				name = disk.Relative(here, path)
			}
			return doublestar.MatchUnvalidated(filepath.ToSlash(filepath.Clean(pattern))+"/**", name)
		})
	}
}
