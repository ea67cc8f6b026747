package stack

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/text"
)

var (
	caches = regexp.MustCompile(`^(\.git|\.terraform.*|\.terragrunt-cache|\.tofuseal|\.external_modules|\.direnv|\.?venv|node_modules|terraform\.tfstate\.d)$`)
	// scaffolds are the files by which project generators mark their templates.
	scaffolds = []string{"cookiecutter.json", "copier.yml", "copier.yaml", "boilerplate.yml"}
)

// Tree lists the configuration below a directory. Making one reads no file.
type Tree struct {
	// KeepUsers, if set, narrows the stacks that may use a file to those that do, or may not be asked.
	KeepUsers func(path string, dirs []string) []string

	files   *Files
	root    string
	folders []*folder
	byDir   map[string]*folder
	// links maps a file's real path to the directories that link to it.
	links map[string][]string
	// hcl are the files that Terragrunt may read.
	hcl []string
	// generators are the files of the other tools that generate backends.
	generators []string

	// These read files, once.
	stacks  func() (stacks, templates []string)
	callers func() map[string][]string
	sources func() []byte
	catalog func() []string
	sharers sync.Map
}

// folder is a directory with configuration in it.
type folder struct {
	dir string
	// config and values are the paths of its configuration and tfvars files.
	config, values []string
	// used is set if tofu or tofuseal has left something here that only a root module gets.
	used, unit, scaffold bool
	// stackFile is set if it has a StackFile, and failed if that file's units could not be generated.
	stackFile, failed bool
	// texts reads its configuration files, once for all the questions that a tree is asked.
	texts func() []fileText
}

type fileText struct {
	path    string
	content []byte
	err     error
}

func (f *folder) readTexts(files *Files) (texts []fileText) {
	for _, path := range f.config {
		content, err := files.Read(path)
		texts = append(texts, fileText{path, content, err})
	}
	return texts
}

// ScanTree walks an absolute directory, leaving out caches and not following links to directories.
func ScanTree(files *Files, root string) (*Tree, error) {
	t := &Tree{files: files, root: root, byDir: map[string]*folder{}, links: map[string][]string{}}
	t.stacks, t.callers, t.sources = sync.OnceValues(t.findStacks), sync.OnceValue(t.findCallers), sync.OnceValue(t.terragruntText)
	t.catalog = sync.OnceValue(t.catalogSources)
	entries, err := os.ReadDir(root)
	if err != nil {
		return nil, fault.New(fault.Usage, "%w", err)
	}
	t.walk(root, entries, false)
	return t, nil
}

func (t *Tree) walk(dir string, entries []fs.DirEntry, scaffold bool) {
	has := func(names ...string) bool {
		return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return slices.Contains(names, e.Name()) })
	}
	// Tools keep spare checkouts of the same repository in hidden directories.
	if has(".git") && dir != t.root && strings.Contains("/"+disk.Relative(t.root, dir), "/.") {
		return
	}
	scaffold = scaffold || dir != t.root && has(scaffolds...)
	f := &folder{dir: dir, unit: has(UnitFile, UnitFile+".json"), stackFile: has(StackFile), scaffold: scaffold}
	f.texts = sync.OnceValue(func() []fileText { return f.readTexts(t.files) })
	f.used = has("terraform.tfstate", "terraform.tfstate.d", "tofuseal.lock.json")
	for _, entry := range entries {
		if !entry.IsDir() {
			t.addFile(f, entry)
		}
	}
	if f.unit || f.stackFile || len(f.config) > 0 {
		t.folders, t.byDir[dir] = append(t.folders, f), f
	}
	for _, entry := range entries {
		if below := filepath.Join(dir, entry.Name()); entry.IsDir() && !caches.MatchString(entry.Name()) {
			// A directory that cannot be listed is one that tofu could not use either.
			inside, _ := os.ReadDir(below)
			t.walk(below, inside, scaffold)
		}
	}
}

func (t *Tree) addFile(f *folder, entry fs.DirEntry) {
	name := entry.Name()
	path := filepath.Join(f.dir, name)
	if isGeneratorFile(name) {
		t.generators = append(t.generators, path)
	}
	switch {
	case IsConfigFile(name):
		f.config = append(f.config, path)
	case isValueFile(name):
		f.values = append(f.values, path)
	case strings.HasSuffix(strings.TrimSuffix(name, ".json"), ".hcl") && !strings.HasPrefix(name, "."):
		t.hcl = append(t.hcl, path)
		return
	default:
		return
	}
	if entry.Type()&fs.ModeSymlink != 0 {
		real := disk.Real(path)
		t.links[real] = append(t.links[real], f.dir)
	}
}

func isValueFile(name string) bool {
	return strings.HasSuffix(strings.TrimSuffix(name, ".json"), ".tfvars")
}

// Reaches reports whether the walk came to dir.
func (t *Tree) Reaches(dir string) bool {
	return slices.ContainsFunc(t.folders, func(f *folder) bool { return disk.Within(dir, f.dir) })
}

// Sharers returns the stacks that may use the file at a real path, where that is
// not just the one that holds it: by a symlink, or as Terragrunt's include or source.
func (t *Tree) Sharers(path string) []string {
	if known, ok := t.sharers.Load(path); ok {
		return known.([]string)
	}
	home := filepath.Dir(path)
	dirs, f := slices.Clone(t.links[path]), t.byDir[home]
	switch {
	case !IsConfigFile(filepath.Base(path)):
		if slices.Contains(t.hcl, path) {
			dirs = t.MayUse(path)
		}
	case f != nil && !f.unit && mentionsName(t.sources(), home):
		for _, file := range t.hcl {
			if content, _ := text.ReadFile(file); mentionsName(content, home) {
				dirs = append(dirs, t.MayUse(file)...)
			}
		}
	}
	if len(dirs) > 0 {
		stacks, _ := t.Stacks()
		if f != nil && IsConfigFile(filepath.Base(path)) {
			dirs = append(dirs, home)
		}
		slices.Sort(dirs)
		dirs = slices.DeleteFunc(slices.Compact(dirs), func(dir string) bool { _, is := slices.BinarySearch(stacks, dir); return !is })
	}
	if t.KeepUsers != nil && len(dirs) > 1 {
		dirs = t.KeepUsers(path, dirs)
	}
	t.sharers.Store(path, dirs)
	return dirs
}

// onlyLends reports whether a directory holds nothing but files that others link to.
func (t *Tree) onlyLends(f *folder) bool {
	return !slices.ContainsFunc(slices.Concat(f.config, f.values), func(path string) bool { return len(t.links[path]) == 0 })
}
