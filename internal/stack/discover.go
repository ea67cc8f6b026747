package stack

import (
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/text"
	"github.com/tofuseal/tofuseal/internal/workers"
)

// mayHaveSettings and mayCallLocal only pick the files that are worth parsing.
func mayHaveSettings(content []byte) bool {
	return text.ContainsAny(content, "backend", cloudBlock, storeBlock, "encryption")
}

var (
	mayCallLocal = regexp.MustCompile(`source"?\s*[=:]\s*"\.`).Match
	mayFetch     = regexp.MustCompile(`source"?\s*[=:]\s*("[^.]|[^"\s])`).Match
)

var (
	placeholder = regexp.MustCompile(`\{\{.*\}\}|\{%.*%\}|<[\w -]+>|__[A-Z][A-Z_]*__|(?i:\b(change|replace)[_-]?me\b)`)
	// scripted is a placeholder only in a backend. A directory may well have such a name.
	scripted     = regexp.MustCompile(`\$[{(]?[A-Za-z_]|#\{.*\}|@@\w+@@`)
	templateName = regexp.MustCompile(`(?i)(^|/)[_.]?(templates?|skeletons?|scaffold(ing)?|boilerplate)(/|$)`)
)

// Stacks returns the root modules and Terragrunt units, and the directories that
// look like one but are templates. It runs nothing. A directory that does not
// parse counts as a stack, so that loading it reports why.
func (t *Tree) Stacks() (stacks, templates []string) { return t.stacks() }

func (t *Tree) findStacks() (stacks, templates []string) {
	callers, sources := t.callers(), t.sources()
	for _, f := range t.folders {
		var found settings
		if !f.used && !f.unit {
			found = f.settings()
		}
		borrowed := len(callers[f.dir]) > 0 || mentionsName(sources, f.dir)
		switch {
		case f.used && !f.unit, f.failed:
		case f.unit && t.inCatalog(f):
			templates = append(templates, f.dir)
			continue
		case f.unit && !t.isUnit(f):
			continue
		case !f.unit && (t.onlyLends(f) || !found.placed && (borrowed || !found.backend && !found.encryption && !found.broken)):
			continue
		case t.isTemplate(f, found):
			templates = append(templates, f.dir)
			continue
		case t.isLibrary(f, found):
			continue
		}
		stacks = append(stacks, f.dir)
	}
	slices.Sort(stacks)
	return stacks, templates
}

func (t *Tree) isTemplate(f *folder, found settings) bool {
	name := disk.Relative(t.root, f.dir)
	return f.scaffold || found.placeholder || placeholder.MatchString(name) || found.broken && templateName.MatchString(name)
}

// settings is what a directory's terraform blocks say about it.
type settings struct {
	// backend is set by any block that says where the state is, and placed by one that has arguments.
	backend, placed, encryption bool
	placeholder, broken         bool
}

func (f *folder) settings() (found settings) {
	blocks, broken := f.blocks("terraform", mayHaveSettings)
	found.broken = broken
	for _, block := range blocks {
		content, _, _ := block.Body.PartialContent(settingsSchema)
		for _, inner := range content.Blocks {
			if inner.Type == "encryption" {
				found.encryption = true
				continue
			}
			exprs, _ := hclargs.FromBody(inner.Body)
			found.backend, found.placed = true, found.placed || len(exprs) > 0 || inner.Type == storeBlock
			for _, name := range placeArguments {
				found.placeholder = found.placeholder || isPlaceholder(exprs[name])
			}
		}
	}
	return found
}

// placeArguments leaves out the credentials, in which any character may occur.
var placeArguments = []string{
	"bucket", "key", "prefix", "workspace_key_prefix", "path", "address", "organization", "workspaces",
	"storage_account_name", "container_name", "secret_suffix", "schema_name",
}

// isPlaceholder reports whether a script has to fill in the value before tofu can use it.
func isPlaceholder(expr hcl.Expression) bool {
	if expr == nil {
		return false
	}
	pairs, _ := hcl.ExprMap(expr)
	if len(pairs) > 0 {
		return slices.ContainsFunc(pairs, func(pair hcl.KeyValuePair) bool { return isPlaceholder(pair.Value) })
	}
	// "${name}" is no reference that tofu knows.
	if references := expr.Variables(); len(references) > 0 {
		return slices.ContainsFunc(references, func(t hcl.Traversal) bool { return len(t) == 1 })
	}
	return placeholder.MatchString(constantText(expr)) || scripted.MatchString(constantText(expr))
}

// blocks parses the files that are worthParsing.
func (f *folder) blocks(blockType string, worthParsing func([]byte) bool) (blocks hcl.Blocks, broken bool) {
	for _, file := range f.texts() {
		path, content, err := file.path, file.content, file.err
		if err == nil && !worthParsing(content) {
			continue
		}
		body, parseErr := hclargs.Parse(content, path, strings.HasSuffix(path, ".json"))
		if err != nil || parseErr != nil {
			broken = true
			continue
		}
		found, _, _ := body.PartialContent(fileSchema)
		blocks = append(blocks, found.Blocks.OfType(blockType)...)
	}
	return blocks, broken
}

func constantText(expr hcl.Expression) string {
	if expr == nil {
		return ""
	}
	value, diagnostics := expr.Value(nil)
	if diagnostics.HasErrors() || value.IsNull() || value.Type() != cty.String {
		return ""
	}
	return value.AsString()
}

// findCallers maps the real path of each local module to the directories that call it.
func (t *Tree) findCallers() map[string][]string {
	callers := map[string][]string{}
	for _, f := range t.folders {
		blocks, _ := f.blocks("module", mayCallLocal)
		for _, block := range blocks {
			if source := constantText(argumentsOf(block)["source"]); isLocalSource(source) {
				called := disk.Real(filepath.Join(f.dir, source))
				callers[called] = append(callers[called], f.dir)
			}
		}
	}
	return callers
}

func isLocalSource(source string) bool {
	source = strings.ReplaceAll(source, `\`, "/")
	return strings.HasPrefix(source, "./") || strings.HasPrefix(source, "../")
}

// Mentioning returns the stacks that may have one of words in their own files, in
// a local module, or in what Terragrunt makes of them. Where no file has one, it parses nothing.
func (t *Tree) Mentioning(words ...string) []string {
	return t.having(func(content []byte) bool { return text.ContainsAny(content, words...) })
}

// FetchingModules returns the stacks that may call a module that is not local.
func (t *Tree) FetchingModules() []string {
	stacks := t.having(func(content []byte) bool { return text.ContainsAny(content, "module") && mayFetch(content) })
	return slices.Compact(slices.Sorted(slices.Values(append(stacks, t.FetchingUnits()...))))
}

var (
	// ownSource matches an address with a host or a protocol, and any module that is named for reading state.
	ownSource     = regexp.MustCompile(`source\w*"?\s*[=:]\s*"([\w-]+::|\w+://\w|git@|\w[\w-]*\.[\w.:-]+/|[^".][^"\n]*remote[_-]state)[^"\n]*`)
	publicSource  = regexp.MustCompile(`["/](registry\.(terraform\.io|opentofu\.org)|github\.com/terraform-[a-z]+-modules)/`)
	namedForState = regexp.MustCompile(`remote[_-]state`)
)

// FetchingOwnModules returns the stacks that may call a fetched module that knows of the team's states.
// One from a public registry is written for everybody, and does not.
func (t *Tree) FetchingOwnModules() []string {
	return t.having(func(content []byte) bool {
		return slices.ContainsFunc(ownSource.FindAll(content, -1), func(source []byte) bool { return !publicSource.Match(source) || namedForState.Match(source) })
	})
}

func (t *Tree) having(match func(content []byte) bool) (stacks []string) {
	reached := make([]string, len(t.folders))
	workers.Each(t.folders, runtime.GOMAXPROCS(0), func(i int, f *folder) {
		if slices.ContainsFunc(f.texts(), func(file fileText) bool { return match(file.content) }) {
			reached[i] = f.dir
		}
	})
	reached = slices.DeleteFunc(reached, func(dir string) bool { return dir == "" })
	var callers map[string][]string
	if len(reached) > 0 {
		callers = t.callers()
	}
	seen := map[string]bool{}
	var borrowable []string
	for sources := t.sources(); len(reached) > 0; reached = reached[1:] {
		f := t.byDir[reached[0]]
		if seen[f.dir] {
			continue
		}
		seen[f.dir], reached = true, append(reached, callers[f.dir]...)
		sourced, found := mentionsName(sources, f.dir), settings{}
		if !f.used && !f.unit {
			found = f.settings()
		}
		if sourced {
			borrowable = append(borrowable, f.dir)
		}
		// With no backend and no state yet, a directory that nothing calls is still a reader.
		if f.used || f.unit || !t.onlyLends(f) && !t.isTemplate(f, found) && !t.isLibrary(f, found) &&
			(found.placed || !sourced && len(callers[f.dir]) == 0) {
			stacks = append(stacks, f.dir)
		}
	}
	for _, path := range t.TerragruntFiles() {
		content, _ := text.ReadFile(path)
		if match(content) || slices.ContainsFunc(borrowable, func(dir string) bool { return mentionsName(content, dir) }) {
			stacks = append(stacks, t.MayUse(path)...)
		}
	}
	slices.Sort(stacks)
	return slices.DeleteFunc(slices.Compact(stacks), func(dir string) bool { return t.byDir[dir].unit && t.inCatalog(t.byDir[dir]) })
}
