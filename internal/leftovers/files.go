package leftovers

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"path/filepath"
	"slices"

	"github.com/tofuseal/tofuseal/internal/audit"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/git"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/internal/targets"
)

// Finder searches the files around a run's stacks. Each is looked at once, however many stacks there are.
type Finder struct {
	estate  *estate.Estate
	options Options
	// A copy below named concerns the run whatever its lineage; one elsewhere below roots only if it is a state's.
	named, roots, repositories paths
	// modules are the directories with configuration, once scanned, and stacks those of the run.
	modules, stacks paths
	// live holds the locations of the run's states and of their sources, which are dealt with there.
	live             paths
	byLineage, byDir map[string][]Owner
	// tracked holds each repository's index, once read.
	tracked map[string]map[string]string
}

// Owner is a live state with its stack. It is zero for a copy of none of the run's states.
type Owner struct {
	Stack *estate.Stack
	State *state.Handle
}

// File is a copy on disk, with the state that it is of.
type File struct {
	audit.File
	Owner Owner
}

// Miss hears of what could not be read.
type Miss func(location string, err error)

// NewFinder covers the stacks' directories, and the work trees that they lie in.
func NewFinder(e *estate.Estate, records []*estate.Record, options Options) *Finder {
	f := &Finder{
		estate: e, options: options, named: paths{}, roots: paths{}, repositories: paths{}, modules: paths{}, stacks: paths{}, live: paths{},
		byLineage: map[string][]Owner{}, byDir: map[string][]Owner{}, tracked: map[string]map[string]string{},
	}
	for _, record := range records {
		f.add(record.Stack)
	}
	for _, dir := range e.Stackless {
		f.addDirectory(targets.Target{Dir: dir})
	}
	maps.Copy(f.roots, f.named)
	return f
}

func (f *Finder) add(s *estate.Stack) {
	dir := s.Target.Dir
	if dir != "" {
		f.stacks[dir] = true
		f.addDirectory(s.Target)
	}
	for _, h := range s.All {
		f.live[h.Location()] = true
	}
	for _, h := range s.States {
		if !h.Snapshot().Exists {
			continue
		}
		lineage := h.Snapshot().Lineage
		f.byLineage[lineage] = append(f.byLineage[lineage], Owner{s, h})
		f.byDir[dir] = append(f.byDir[dir], Owner{s, h})
		f.addBackupFiles(h)
		for _, former := range FormerLocations(s, h, f.options.From) {
			if former.State != nil {
				f.live[former.State.Location()] = true
				f.addBackupFiles(former.State)
			}
		}
	}
}

func (f *Finder) addDirectory(t targets.Target) {
	f.named[cmp.Or(t.Base, t.Dir)], f.roots[t.WorkTree()] = true, true
	if root, inGit := git.Root(t.Dir); inGit {
		f.repositories[root] = true
	}
}

// Roots returns where Scan starts.
func (f *Finder) Roots() []string { return f.roots.outermost() }

// Repositories returns the work trees whose history ScanGit searches.
func (f *Finder) Repositories() []string { return slices.Sorted(maps.Keys(f.repositories)) }

// addBackupFiles reaches tofu's backups of a local state, which may lie outside the work tree.
func (f *Finder) addBackupFiles(h *state.Handle) {
	files, _ := h.BackupFiles() // Reading the state reports a directory that is out of reach.
	for _, path := range files {
		f.named[path] = true
	}
}

// Scan returns the copies on disk.
func (f *Finder) Scan(ctx context.Context, search audit.Search, miss Miss) (found []File) {
	skipped := f.options.skipped()
	for _, root := range f.roots.outermost() {
		tree, err := audit.ScanTree(ctx, root, func(path string) bool { return f.live[path] || skipped(path) }, search)
		if err != nil {
			miss(disk.Display(root), err)
		}
		for _, unread := range tree.Unread {
			miss(disk.Display(unread.Path), unread.Err)
		}
		for _, dir := range tree.Modules {
			f.modules[dir] = true
		}
		for _, file := range tree.Files {
			if claimed, concerned := f.claim(file); concerned {
				found = append(found, claimed)
			}
		}
	}
	return found
}

// Modules returns the directories with configuration that Scan came to.
func (f *Finder) Modules() iter.Seq[string] { return maps.Keys(f.modules) }

// ModuleOf returns the nearest of them that holds path, or "".
func (f *Finder) ModuleOf(path string) string { return f.modules.nearest(path) }

// claim finds a copy's owner. Stacks that were copied from one another share a
// lineage, so the one whose directory is nearest wins.
func (f *Finder) claim(file audit.File) (_ File, concerned bool) {
	claimed, home := File{File: file}, f.named.nearest(file.Path)
	candidates := f.byLineage[file.Lineage]
	switch {
	case len(candidates) == 0 && slices.Contains(f.options.Adopt, file.Lineage):
		candidates = slices.Concat(slices.Collect(maps.Values(f.byDir))...)
	case file.Lineage == "" && (file.Form == audit.Plan || file.Form == audit.Rendering || file.Form == audit.Encrypted):
		// These name no state, but tofu writes them in the stack's own directory.
		candidates = f.byDir[filepath.Dir(file.Path)]
	case file.Lineage == "":
		candidates = nil
	}
	if nearest := f.stacks.nearest(file.Path); len(candidates) > 0 {
		claimed.Owner = candidates[max(0, slices.IndexFunc(candidates, func(o Owner) bool { return o.Stack.Target.Dir == nearest }))]
	}
	if module := f.modules.nearest(file.Path); module != "" && !f.stacks[module] && f.estate.Options.Filter.Narrows() {
		home = "" // That stack was left out.
	}
	return claimed, claimed.Owner.State != nil || home != ""
}
