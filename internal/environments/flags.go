package environments

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/pins"
	"github.com/tofuseal/tofuseal/internal/stack"
)

// fromFlags expands {env}. It does not apply without that, or to a stack that has a location of its own and none of the files.
func (f Finder) fromFlags(shape stack.BackendShape) (set Set, applies bool, _ error) {
	shared := Shared(f.Flags)
	if len(shared.BackendConfig)+len(shared.Variables) == len(f.Flags.BackendConfig)+len(f.Flags.Variables) {
		return set, false, nil
	}
	patterns := slices.DeleteFunc(f.Flags.Files(), func(name string) bool { return !hasPlaceholder(name) })
	var names []string
	for _, pattern := range patterns {
		names = append(names, f.namesMatching(pattern)...)
	}
	set.Complete = len(names) > 0
	if len(names) == 0 && (!shape.Open || len(patterns) > 0 && f.Config.Inputs().IsAmongMany()) {
		return set, false, nil
	}
	if len(patterns) == 0 {
		names, set.Complete = slices.Clone(f.Named), len(f.Remembered) > 0
	}
	for _, record := range f.Remembered {
		names = append(names, record.Name)
	}
	switch {
	case len(names) == 0 && len(patterns) > 0:
		return set, true, fault.New(fault.Usage, "no file matches %s", strings.Join(patterns, " or "))
	case len(names) == 0:
		return set, true, fault.New(fault.Usage, "nothing says what %s stands for", Placeholder).WithHint("Name each environment with --env.")
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		set.List = append(set.List, f.expand(name))
	}
	return set, true, nil
}

// namesMatching returns what {env} stands for in the files that a pattern matches, in the stack or else in the working directory.
func (f Finder) namesMatching(pattern string) (names []string) {
	for _, dir := range []string{f.Config.Dir(), disk.Real(".")} {
		parts := strings.Split(filepath.ToSlash(disk.From(dir, pattern)), Placeholder)
		globs, quoted := slices.Clone(parts), slices.Clone(parts)
		for i, part := range parts {
			globs[i], quoted[i] = globEscaper.Replace(part), regexp.QuoteMeta(part)
		}
		matches, _ := filepath.Glob(filepath.FromSlash(strings.Join(globs, "*")))
		capture := regexp.MustCompile("^" + strings.Join(quoted, "([^/]+)") + "$")
		for _, match := range matches {
			if found := capture.FindStringSubmatch(filepath.ToSlash(match)); found != nil && len(slices.Compact(found[1:])) == 1 && !isSample(found[1]) {
				names = append(names, found[1])
			}
		}
		if len(names) > 0 {
			break
		}
	}
	return names
}

var globEscaper = strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]")

func (f Finder) expand(name string) Environment {
	env := Environment{Name: name, Record: pins.Environment{Name: name}, Inputs: f.Config.Inputs().ForOne()}
	env.Inputs.BackendConfig, env.Inputs.Variables, env.Inputs.Saved = nil, nil, stack.SavedIgnored
	// A file for all environments is one that this stack may lack, if it is one of many.
	own := f.Config.Inputs().Files()
	// note returns the flag's text for this environment, and records it.
	note := func(flag, text string, isFile bool, files *[]string) (_ string, used bool) {
		filled := strings.ReplaceAll(text, Placeholder, name)
		setting, _, _ := strings.Cut(text, "=")
		switch {
		case isFile && !hasPlaceholder(text) && !slices.Contains(own, text):
			return "", false
		case isFile:
			*files = append(*files, disk.Relative(f.Config.Dir(), f.Config.GivenPath(filled)))
		case hasPlaceholder(text) || flag == "--backend-config":
			env.Record.Needs = append(env.Record.Needs, flag+" "+setting)
		}
		return filled, true
	}
	for _, item := range f.Flags.BackendConfig {
		if text, used := note("--backend-config", item, !strings.Contains(item, "="), &env.Record.BackendConfig); used {
			env.Inputs.BackendConfig = append(env.Inputs.BackendConfig, text)
		}
	}
	for _, v := range f.Flags.Variables {
		if text, used := note("--var", v.Text, v.IsFile, &env.Record.VarFiles); used {
			env.Inputs.Variables = append(env.Inputs.Variables, stack.VariableInput{Text: text, IsFile: v.IsFile})
		}
	}
	return env
}
