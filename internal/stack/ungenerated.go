package stack

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/text"
)

const (
	atmosFile = "atmos.yaml"
	cdktfFile = "cdktf.json"
)

var (
	terramateStack   = regexp.MustCompile(`(?m)^stack\s*\{`)
	terramateBackend = regexp.MustCompile(`(?m)^\s*(backend\s+"|cloud\s*\{|tm_dynamic\s+"(backend|cloud)")`)
)

// Ungenerated is a directory that looks like a stack, but lacks the backend that a tool generates.
type Ungenerated struct {
	Dir, Tool string
	// Command is what to run first, in Dir or, for Atmos, in the project's root.
	Command string
}

func isGeneratorFile(name string) bool {
	return name == atmosFile || name == cdktfFile || isTerramateFile(name)
}

func isTerramateFile(name string) bool {
	return strings.HasSuffix(strings.TrimSuffix(name, ".hcl"), ".tm")
}

// Ungenerated returns those directories, in order. It runs nothing.
func (t *Tree) Ungenerated() []Ungenerated {
	found := slices.Concat(t.terramateStacks(), t.atmosComponents(), t.cdktfProjects())
	slices.SortStableFunc(found, func(a, b Ungenerated) int { return cmp.Compare(a.Dir, b.Dir) })
	return slices.Compact(found)
}

// lacksBackend reports whether nothing in a directory says where its state is.
func (t *Tree) lacksBackend(dir string) bool {
	f := t.byDir[dir]
	return f == nil || !f.used && !f.unit && !f.settings().backend
}

func (t *Tree) terramateStacks() (found []Ungenerated) {
	// What generates the backend may lie above the tree, where it cannot be ruled out.
	_, generates := disk.FindAbove(filepath.Dir(t.root), "terramate.tm.hcl")
	for _, path := range t.generators {
		if !isTerramateFile(path) {
			continue
		}
		content, _ := text.ReadFile(path)
		generates = generates || terramateBackend.Match(content)
		if dir := filepath.Dir(path); terramateStack.Match(content) && t.lacksBackend(dir) {
			found = append(found, Ungenerated{dir, "Terramate", "terramate generate"})
		}
	}
	if !generates {
		return nil
	}
	return found
}

func (t *Tree) atmosComponents() (found []Ungenerated) {
	paths := t.generatorsNamed(atmosFile)
	if above, ok := disk.FindAbove(filepath.Dir(t.root), atmosFile); ok {
		paths = append(paths, filepath.Join(above, atmosFile))
	}
	for _, path := range paths {
		var project struct {
			Components struct {
				Terraform struct {
					BasePath string `yaml:"base_path"`
				}
			}
		}
		content, _ := text.ReadFile(path)
		_ = yaml.Unmarshal(content, &project) // The usual layout is the best guess for a file that does not parse.
		// The file often lies apart from the project, to be copied into an image, so only the path's end is compared.
		base := "/" + filepath.ToSlash(filepath.Clean(cmp.Or(project.Components.Terraform.BasePath, "components/terraform"))) + "/"
		for _, f := range t.folders {
			_, component, below := strings.Cut(filepath.ToSlash(f.dir), base)
			if below && !libraryName.MatchString(component) && len(t.callers()[f.dir]) == 0 && t.lacksBackend(f.dir) {
				found = append(found, Ungenerated{f.dir, "Atmos", "atmos terraform generate backend " + component + " -s STACK"})
			}
		}
	}
	return found
}

func (t *Tree) cdktfProjects() (found []Ungenerated) {
	for _, path := range t.generatorsNamed(cdktfFile) {
		var project struct{ Output string }
		content, _ := text.ReadFile(path)
		_ = json.Unmarshal(content, &project) // As for Atmos.
		dir := filepath.Dir(path)
		if !disk.Exists(filepath.Join(disk.From(dir, cmp.Or(project.Output, "cdktf.out")), "stacks")) {
			found = append(found, Ungenerated{dir, "CDKTF", "cdktf synth"})
		}
	}
	return found
}

func (t *Tree) generatorsNamed(name string) []string {
	return slices.DeleteFunc(slices.Clone(t.generators), func(path string) bool { return filepath.Base(path) != name })
}
