package stack

import (
	"bytes"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/text"
)

// The names by which Terragrunt knows its files.
const (
	// UnitFile makes a directory a unit.
	UnitFile = "terragrunt.hcl"
	// StackFile lists units for Terragrunt to generate, which it usually puts in GeneratedDir.
	StackFile    = "terragrunt.stack.hcl"
	GeneratedDir = ".terragrunt-stack"
	// ValuesFile is what a generated unit or stack file gets from the file that lists it.
	ValuesFile = "terragrunt.values.hcl"
)

var (
	unitMark   = regexp.MustCompile(`(?m)^\s*"?(include\b|source"?\s*[=:])`)
	valuesMark = regexp.MustCompile(`(?m)^[^#/\n]*[=({,?:]\s*values\.\w`)
	sourceLine = regexp.MustCompile(`(?m)^[^#\n]*?\bsource\s*=\s*"(.*)"`)
)

// IsUnit reports whether Terragrunt runs the stack in dir.
func IsUnit(dir string) bool {
	return disk.Exists(filepath.Join(dir, UnitFile)) || disk.Exists(filepath.Join(dir, UnitFile+".json"))
}

// HasStackFile reports whether Terragrunt generates units below dir.
func HasStackFile(dir string) bool { return disk.Exists(filepath.Join(dir, StackFile)) }

// TerragruntFiles returns the paths of the files that Terragrunt may read, if there are units.
func (t *Tree) TerragruntFiles() []string {
	if !slices.ContainsFunc(t.folders, func(f *folder) bool { return f.unit || f.stackFile }) {
		return nil
	}
	return t.hcl
}

// StackFileDirs returns the directories in which "terragrunt stack generate" has to run.
func (t *Tree) StackFileDirs() (dirs []string) {
	for _, f := range t.folders {
		if f.stackFile && !f.scaffold && !IsGenerated(f.dir) && !t.inCatalog(f) {
			dirs = append(dirs, f.dir)
		}
	}
	return dirs
}

// MarkFailed makes a stack file's directory stand for the units that could not be
// generated from it, so that they are not taken for absent. Call it before any other method.
func (t *Tree) MarkFailed(dir string) { t.byDir[dir].failed = true }

// IsGenerated reports whether a directory is Terragrunt's copy of a unit or stack file.
func IsGenerated(dir string) bool {
	return slices.Contains(strings.Split(filepath.ToSlash(dir), "/"), GeneratedDir) || disk.Exists(filepath.Join(dir, ".terragrunt-stack-manifest"))
}

// isUnit tells a unit from a parent that has the same file name and is only included.
func (t *Tree) isUnit(f *folder) bool {
	content, err := text.ReadFile(filepath.Join(f.dir, UnitFile))
	if err != nil || len(f.config) > 0 || unitMark.Match(content) {
		return true
	}
	return !slices.ContainsFunc(t.folders, func(other *folder) bool { return other.unit && other != f && disk.Within(f.dir, other.dir) })
}

// inCatalog reports whether a unit or stack file is only there for stack files to copy.
func (t *Tree) inCatalog(f *folder) bool {
	if IsGenerated(f.dir) || disk.Exists(filepath.Join(f.dir, ValuesFile)) {
		return false
	}
	name := StackFile
	if f.unit {
		name = UnitFile
	}
	content, _ := text.ReadFile(filepath.Join(f.dir, name))
	return valuesMark.Match(content) || slices.ContainsFunc(t.catalog(), func(ending string) bool { return strings.HasSuffix(f.dir, ending) })
}

// catalogSources returns the local sources in stack files. Of a computed one, it returns
// the constant end, if that is long enough not to fit other directories by chance.
func (t *Tree) catalogSources() (endings []string) {
	for _, f := range t.folders {
		if !f.stackFile {
			continue
		}
		content, _ := text.ReadFile(filepath.Join(f.dir, StackFile))
		for _, match := range sourceLine.FindAllStringSubmatch(string(content), -1) {
			source := match[1]
			computed := strings.LastIndex(source, "}")
			if ending := filepath.Clean("/" + source[computed+1:]); computed < 0 {
				endings = append(endings, disk.Real(disk.From(f.dir, source)))
			} else if filepath.Dir(ending) != string(filepath.Separator) {
				endings = append(endings, ending)
			}
		}
	}
	return endings
}

// MayUse returns the units that may use the Terragrunt file at path, also through other files.
func (t *Tree) MayUse(path string) (dirs []string) {
	isUnitFile := func(file string) bool {
		f := t.byDir[filepath.Dir(file)]
		return f != nil && filepath.Base(file) == UnitFile && t.isUnit(f)
	}
	if isUnitFile(path) {
		return []string{filepath.Dir(path)}
	}
	for reached, i := []string{path}, 0; i < len(reached); i++ {
		for _, f := range t.folders {
			if (f.failed || f.unit && t.isUnit(f)) && disk.Within(filepath.Dir(reached[i]), f.dir) {
				dirs = append(dirs, f.dir)
			}
		}
		for _, file := range t.hcl {
			content, _ := text.ReadFile(file)
			// A file that is looked for in the parents is another one, outside this directory.
			named := mentionsName(content, reached[i]) && !bytes.Contains(content, []byte(`find_in_parent_folders("`+filepath.Base(reached[i])))
			switch {
			case !named || slices.Contains(reached, file):
			case isUnitFile(file):
				dirs = append(dirs, filepath.Dir(file))
			default:
				reached = append(reached, file)
			}
		}
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

// FetchingUnits returns the units whose source may be remote.
func (t *Tree) FetchingUnits() (dirs []string) {
	for _, path := range t.TerragruntFiles() {
		if content, _ := text.ReadFile(path); filepath.Base(path) != StackFile && mayFetch(content) {
			dirs = append(dirs, t.MayUse(path)...)
		}
	}
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(dirs))), func(dir string) bool { return t.inCatalog(t.byDir[dir]) })
}

// terragruntText returns the distinct lines of the Terragrunt files that may name a module.
func (t *Tree) terragruntText() []byte {
	var lines []string
	for _, path := range t.TerragruntFiles() {
		content, _ := text.ReadFile(path)
		for line := range strings.Lines(string(content)) {
			if strings.Contains(line, "source") {
				lines = append(lines, line)
			}
		}
	}
	slices.Sort(lines)
	return []byte(strings.Join(slices.Compact(lines), ""))
}

// mentionsName reports whether a quoted path in content ends in the last element of path.
func mentionsName(content []byte, path string) bool {
	name := filepath.Base(path)
	return text.ContainsAny(content, "/"+name+`"`, "/"+name+"/", "/"+name+"?", `"`+name+`"`)
}
