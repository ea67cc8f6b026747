// Package targets turns the command line's arguments into the stacks and states to work on.
package targets

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/git"
)

// StackPlaceholder stands for a target's name in a key or a location.
const StackPlaceholder = "{stack}"

// Target is one stack, or one state that has no configuration.
type Target struct {
	// Name is how reports call it.
	Name string
	// Dir is a stack's absolute directory, and Location a state's path or URL.
	Dir, Location string
	// Below is the state's path under the prefix that it was found in.
	Below string
	// Base is the directory of the pattern that a stack was found by.
	Base string
	// Found is set for what a pattern or prefix led to, rather than the user.
	Found bool
}

// Placeholder is what {stack} stands for. In a repository, it does not depend on where the command is run.
func (t Target) Placeholder() string {
	if t.Dir == "" {
		return strings.TrimSuffix(cmp.Or(t.Below, filepath.Base(t.Name)), ".tfstate")
	}
	root, inGit := git.Root(t.Dir)
	if !inGit {
		root = disk.Real(".")
	}
	if relative := disk.Relative(root, t.Dir); relative != "." && !slices.Contains(strings.Split(relative, "/"), "..") {
		return relative
	}
	return filepath.Base(t.Dir)
}

// identity is the same on every machine, wherever its checkout is.
func (t Target) identity() string {
	if t.Dir == "" {
		return t.Name
	}
	return t.Placeholder()
}

// WorkTree is where to look for the stacks that read from the target, or share files with it.
func (t Target) WorkTree() string { return WorkTreeOf(cmp.Or(t.Base, t.Dir)) }

// WorkTreeOf returns the git work tree of dir. Outside git, it is the working
// directory, unless that is a whole home or disk.
func WorkTreeOf(dir string) string {
	if root, inGit := git.Root(dir); inGit {
		return root
	}
	home, _ := os.UserHomeDir()
	if here := disk.Real("."); disk.Within(here, dir) && here != disk.Real(home) && here != filepath.Dir(here) {
		return here
	}
	return dir
}
