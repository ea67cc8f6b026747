package steps

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/tofuseal/tofuseal/internal/audit"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/git"
)

// copyFinder searches the files around a run's stacks. Each is looked at once, however many stacks there are.
type copyFinder struct {
	*Run
	// A copy below named concerns the run whatever its lineage; one elsewhere below roots only if it is a state's.
	named, roots, repositories paths
	// modules are the directories with configuration, once scanned, and stacks those of the run.
	modules, stacks paths
	// live holds the locations of the run's states and of their sources, which are dealt with there.
	live      paths
	byLineage map[string][]*State
	byDir     map[string][]*State
	// tracked holds each repository's index, once read.
	tracked map[string]map[string]string
}

// paths is a set of absolute paths.
type paths map[string]bool

// nearest returns the closest of path and its parents that is in the set, or "".
func (p paths) nearest(path string) string {
	for ; !p[path]; path = filepath.Dir(path) {
		if path == filepath.Dir(path) {
			return ""
		}
	}
	return path
}

// outermost returns, in order, those that lie below no other.
func (p paths) outermost() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p)), func(path string) bool {
		return path != filepath.Dir(path) && p.nearest(filepath.Dir(path)) != ""
	})
}

// leftover is a plaintext file, with the state that it is a copy of if that is among the run's.
type leftover struct {
	audit.File
	owner *State
}

// newCopyFinder covers the stacks' directories, and the work trees that they lie in.
func (r *Run) newCopyFinder(subjects []*Subject) *copyFinder {
	t := &copyFinder{
		Run: r, named: paths{}, roots: paths{}, repositories: paths{}, modules: paths{}, stacks: paths{}, live: paths{},
		byLineage: map[string][]*State{}, byDir: map[string][]*State{}, tracked: map[string]map[string]string{},
	}
	for _, s := range subjects {
		t.add(s)
	}
	maps.Copy(t.roots, t.named)
	return t
}

func (t *copyFinder) add(s *Subject) {
	if dir := s.target.dir; dir != "" {
		t.stacks[dir], t.named[cmp.Or(s.target.base, dir)], t.roots[s.target.workTree()] = true, true, true
		if root, inGit := git.Root(dir); inGit {
			t.repositories[root] = true
		}
	}
	for _, st := range s.all {
		t.live[st.stateClient.Location()] = true
	}
	for _, st := range s.states {
		if st.seen == nil || !st.seen.exists {
			continue
		}
		t.byLineage[st.seen.lineage], t.byDir[s.target.dir] = append(t.byLineage[st.seen.lineage], st), append(t.byDir[s.target.dir], st)
		t.addCompanions(st)
		for _, source := range st.sources() {
			if source.State != nil {
				t.live[source.stateClient.Location()] = true
				t.addCompanions(source.State)
			}
		}
	}
}

// addCompanions reaches tofu's backups of a local state, which may lie outside the work tree.
func (t *copyFinder) addCompanions(st *State) {
	if backupFileLister, ok := st.stateClient.(backends.BackupFileLister); ok {
		backupFiles, _ := backupFileLister.BackupFiles() // Reading the state reports a directory that is out of reach.
		for _, path := range backupFiles {
			t.named[path] = true
		}
	}
}

func checkExclusions(r *Run) error {
	for _, pattern := range r.SkipFiles {
		if !doublestar.ValidatePattern(filepath.ToSlash(pattern)) {
			return fault.New(fault.Usage, "--skip-files %q is not a valid pattern", pattern).WithHint("It takes paths such as test/fixtures or **/testdata.")
		}
	}
	return nil
}

// excluded returns the test for --skip-files, whose patterns start in the working directory and take all below them.
func (t *copyFinder) excluded() func(string) bool {
	here := disk.Real(".")
	return func(path string) bool {
		return slices.ContainsFunc(t.SkipFiles, func(pattern string) bool {
			name := filepath.ToSlash(path)
			if !filepath.IsAbs(pattern) {
				name = disk.Relative(here, path)
			}
			return doublestar.MatchUnvalidated(filepath.ToSlash(filepath.Clean(pattern))+"/**", name)
		})
	}
}

// scan returns the plaintext copies on disk. miss gets what could not be read.
func (t *copyFinder) scan(ctx context.Context, examine audit.Examiner, miss func(location string, err error)) []leftover {
	var found []leftover
	excluded := t.excluded()
	for _, root := range t.roots.outermost() {
		tree, err := audit.ScanTree(ctx, root, func(path string) bool { return t.live[path] || excluded(path) }, examine)
		if err != nil {
			miss(disk.Display(root), err)
		}
		for _, unread := range tree.Unread {
			miss(disk.Display(unread.Path), unread.Err)
		}
		for _, dir := range tree.Modules {
			t.modules[dir] = true
		}
		for _, file := range tree.Files {
			if l, concerned := t.claim(file); concerned {
				found = append(found, l)
			}
		}
	}
	return found
}

// claim finds a copy's owner. Stacks that were copied from one another share a
// lineage, so the one whose directory is nearest wins.
func (t *copyFinder) claim(file audit.File) (_ leftover, concerned bool) {
	l, home := leftover{File: file}, t.named.nearest(file.Path)
	candidates := t.byLineage[file.Lineage]
	switch {
	case len(candidates) == 0 && slices.Contains(t.Adopt, file.Lineage):
		candidates = slices.Concat(slices.Collect(maps.Values(t.byDir))...)
	case file.Lineage == "" && (file.Form == audit.Plan || file.Form == audit.Rendering):
		// These name no state, but tofu writes them in the stack's own directory.
		candidates = t.byDir[filepath.Dir(file.Path)]
	case file.Lineage == "":
		candidates = nil
	}
	if nearest := t.stacks.nearest(file.Path); len(candidates) > 0 {
		l.owner = candidates[max(0, slices.IndexFunc(candidates, func(st *State) bool { return st.subject.target.dir == nearest }))]
	}
	if module := t.modules.nearest(file.Path); module != "" && !t.stacks[module] && (len(t.Include)+len(t.Exclude) > 0 || t.shard != nil) {
		home = "" // That stack was left out.
	}
	return l, l.owner != nil || home != ""
}
