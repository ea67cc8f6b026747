package environments

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/pins"
	"github.com/tofuseal/tofuseal/internal/stack"
)

// maxDepth is how many folders below a stack are searched.
const maxDepth = 4

var (
	argumentFile = regexp.MustCompile(`\.(tfbackend|backend|hcl|conf|config|cfg|tfvars|tfvars\.json)$`)
	separators   = regexp.MustCompile(`[._-]`)
	// fillers are the words in a file's or folder's name that do not name an environment.
	fillers = []string{
		"backend", "backends", "tfbackend", "config", "configs", "conf", "cfg", "hcl", "json", "tfvars", "vars", "variables",
		"terraform", "tofu", "auto", "env", "envs", "environment", "environments", "state", "remote",
	}
	samples = []string{"example", "examples", "sample", "template", "dist"}
)

func isSample(name string) bool {
	return slices.ContainsFunc(separators.Split(strings.ToLower(name), -1), func(word string) bool { return slices.Contains(samples, word) })
}

// file is one of backend arguments or of variables, by its path from the stack.
type file struct {
	path string
	sets []string
	// parts are the pieces of its path that may name an environment. byFolder is set if its own name is not among them.
	parts    []string
	byFolder bool
}

func (f file) name() string { return strings.Join(f.parts[max(0, len(f.parts)-1):], "") }

func (f file) longName() string { return strings.Join(f.parts, "/") }

func (f file) setsAny(names []string) bool {
	return slices.ContainsFunc(f.sets, func(name string) bool { return slices.Contains(names, name) })
}

// discover returns the remembered environments, and those that the stack's files make beside them.
func (f Finder) discover(shape stack.BackendShape) ([]pins.Environment, error) {
	backendFiles, varFiles := f.classify(shape)
	known := map[string]bool{}
	for _, record := range f.Remembered {
		for _, path := range slices.Concat(record.BackendConfig, record.VarFiles) {
			known[path] = true
		}
	}
	sources := backendFiles
	if len(sources) == 0 {
		sources = slices.DeleteFunc(slices.Clone(varFiles), func(v file) bool { return !v.setsAny(shape.Variables) })
	}
	sources = slices.DeleteFunc(slices.Clone(sources), func(source file) bool { return known[source.path] })
	records := slices.Clone(f.Remembered)
	for _, source := range sources {
		record := pins.Environment{Name: source.name()}
		if slices.ContainsFunc(sources, func(other file) bool { return other.path != source.path && other.name() == source.name() }) {
			record.Name = source.longName()
		}
		if slices.ContainsFunc(records, func(other pins.Environment) bool { return other.Name == record.Name }) {
			return nil, ambiguous("%s and another file both describe the environment %q", source.path, record.Name)
		}
		var err error
		if record.VarFiles, err = pair(source, varFiles, len(backendFiles) == 0); err != nil {
			return nil, err
		}
		if len(backendFiles) > 0 {
			record.BackendConfig = []string{source.path}
		}
		records = append(records, record)
	}
	slices.SortFunc(records, func(a, b pins.Environment) int { return cmp.Compare(a.Name, b.Name) })
	return records, nil
}

func ambiguous(format string, a ...any) error {
	return fault.New(fault.Usage, format, a...).WithHint("Say which files belong together, with %s for the name, "+
		"as in --backend-config 'env/%[1]s.tfbackend' --var-file 'env/%[1]s.tfvars'.", Placeholder)
}

// pair returns the variable files of an environment: the nearest ones that have its name.
func pair(source file, varFiles []file, isVarFile bool) (paths []string, _ error) {
	if isVarFile && !source.byFolder {
		return []string{source.path}, nil
	}
	var matches []file
	for _, fits := range []func(file) bool{
		func(v file) bool {
			return path.Dir(v.path) == path.Dir(source.path) && (v.name() == source.name() || source.byFolder && path.Dir(v.path) != ".")
		},
		func(v file) bool { return v.longName() == source.longName() },
		func(v file) bool { return v.name() == source.name() },
	} {
		if matches = slices.DeleteFunc(slices.Clone(varFiles), func(v file) bool { return !fits(v) }); len(matches) > 0 {
			break
		}
	}
	for i, match := range matches {
		// Neighbours are used together, which is no guess unless their order would matter.
		for _, earlier := range matches[:i] {
			if path.Dir(earlier.path) != path.Dir(match.path) || match.setsAny(earlier.sets) {
				return nil, ambiguous("%s may go with %s or with %s", source.path, earlier.path, match.path)
			}
		}
		paths = append(paths, match.path)
	}
	return paths, nil
}

// classify returns the files that give the backend a location, and the variable files that tofu loads only when asked.
func (f Finder) classify(shape stack.BackendShape) (backendFiles, varFiles []file) {
	paths := f.walk(".", 0)
	isBackendFile := func(path string) bool { return strings.HasSuffix(path, ".tfbackend") }
	if !shape.Open && !slices.ContainsFunc(paths, isBackendFile) {
		return nil, nil
	}
	for _, path := range paths {
		found := describe(path, shape.Kind.Type)
		found.sets = stack.ArgumentNames(f.Files, filepath.Join(f.Config.Dir(), path))
		isVars := strings.Contains(filepath.Base(path), ".tfvars")
		locates := found.setsAny(shape.Kind.LocationArgs)
		switch {
		case isBackendFile(path) && f.isOfAnotherType(path, shape.Kind.Type):
		// One that does not parse is listed, so that loading it says why.
		case isBackendFile(path) && (locates || len(found.sets) == 0 && shape.Open),
			shape.Open && locates && (!isVars || !slices.ContainsFunc(found.sets, f.Config.Declares) || strings.Contains(path, "backend")):
			backendFiles = append(backendFiles, found)
		case isVars:
			varFiles = append(varFiles, found)
		}
	}
	return backendFiles, varFiles
}

// isOfAnotherType reads the type in a name such as prod.gcs.tfbackend.
func (f Finder) isOfAnotherType(name, own string) bool {
	named := strings.TrimPrefix(path.Ext(strings.TrimSuffix(name, ".tfbackend")), ".")
	_, err := f.Config.Inputs().Backends.ByType(named)
	return err == nil && named != own
}

// walk lists the files that may hold arguments, and stays out of other modules.
func (f Finder) walk(dir string, depth int) (paths []string) {
	entries, _ := os.ReadDir(filepath.Join(f.Config.Dir(), dir))
	isModule := func(entry fs.DirEntry) bool {
		return stack.IsConfigFile(entry.Name()) || entry.Name() == stack.UnitFile
	}
	if depth > 0 && slices.ContainsFunc(entries, isModule) {
		return nil
	}
	for _, entry := range entries {
		name := entry.Name()
		automatic := depth == 0 && (strings.HasPrefix(name, "terraform.tfvars") || strings.Contains(name, ".auto.tfvars"))
		switch {
		case strings.HasPrefix(name, ".") || name == "node_modules" || name == "terraform.tfstate.d" || isSample(name) || automatic:
		case argumentFile.MatchString(name) && !entry.IsDir():
			paths = append(paths, path.Join(dir, name))
		case depth < maxDepth && (entry.IsDir() || entry.Type()&fs.ModeSymlink != 0 && !stack.IsConfigFile(name)):
			paths = append(paths, f.walk(path.Join(dir, name), depth+1)...)
		}
	}
	return paths
}

func describe(name, backendType string) file {
	found := file{path: name}
	for piece := range strings.SplitSeq(name, "/") {
		piece = trimFillers(piece, backendType)
		if found.byFolder = piece == ""; !found.byFolder {
			found.parts = append(found.parts, piece)
		}
	}
	return found
}

// trimFillers leaves "eu-prod" of "backend-eu-prod.s3.tfbackend".
func trimFillers(name, backendType string) string {
	words := separators.Split(name, -1)
	isFiller := func(word string) bool {
		return slices.Contains(fillers, strings.ToLower(word)) || word == backendType && word != backends.LocalType
	}
	for len(words) > 0 && isFiller(words[0]) {
		name, words = name[min(len(words[0])+1, len(name)):], words[1:]
	}
	// "local" is a backend's type after a dot, and an environment's name elsewhere.
	for len(words) > 0 && (isFiller(words[len(words)-1]) || strings.HasSuffix(name, "."+backendType)) {
		name, words = name[:max(0, len(name)-len(words[len(words)-1])-1)], words[:len(words)-1]
	}
	return name
}
