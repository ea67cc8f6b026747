package stack

import (
	"io/fs"
	"os"
	"regexp"
	"slices"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/text"
)

// libraryName matches the folders in which people keep child modules.
var libraryName = regexp.MustCompile(`(?i)(^|/)[_.]?((tf|terraform)[_-])?modules?/`)

// rootSigns are the files that somebody who runs tofu in a directory has there.
var rootSigns = []string{".terraform", ".terraform.lock.hcl", "*.tfvars*", "*/*.tfvars*", "*.tfbackend", "*/*.tfbackend"}

// isLibrary reports whether a directory is kept to be called or copied, rather than run. It goes by
// the path, since a root module with a local state can have the same content as a child module.
func (t *Tree) isLibrary(f *folder, found settings) bool {
	name := disk.Relative(t.root, f.dir)
	if f.used || f.unit || found.placed || found.encryption || !libraryName.MatchString(name) && !templateName.MatchString(name) {
		return false
	}
	return !slices.ContainsFunc(rootSigns, func(pattern string) bool {
		names, _ := fs.Glob(os.DirFS(f.dir), pattern)
		return len(names) > 0
	})
}

// UnusedModules returns the child modules that nothing calls, and that have an empty backend
// block or read a state. They are neither stacks nor readers, so a run should name them.
func (t *Tree) UnusedModules() (dirs []string) {
	readsState := func(path string) bool {
		content, _ := text.ReadFile(path)
		return text.ContainsAny(content, RemoteStateType)
	}
	for _, f := range t.folders {
		if !t.isLibrary(f, settings{}) || len(t.callers()[f.dir]) > 0 || mentionsName(t.sources(), f.dir) {
			continue
		}
		found := f.settings()
		if t.isLibrary(f, found) && !t.isTemplate(f, found) && (found.backend || slices.ContainsFunc(f.config, readsState)) {
			dirs = append(dirs, f.dir)
		}
	}
	slices.Sort(dirs)
	return dirs
}
