// Package commandline prints commands that work when they are pasted: with the
// targets and flags of the run that suggests them, and with none of its secrets.
package commandline

import (
	"regexp"
	"slices"
	"strings"

	"github.com/mattn/go-shellwords"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/hclargs"
)

// Line is a command as the user typed it.
type Line struct {
	// Command is its name, such as "run encrypt".
	Command string
	// Operands come before the targets, as unlock's ID does.
	Operands, Targets []string
	Flags             []Flag
	// FlagsOf has the names of every command's flags, and whether each takes a value.
	FlagsOf map[string]map[string]bool
	// Shown is text that the run prints anyway, so that no word of it is a secret.
	Shown string
}

// Flag has no value if it is a switch.
type Flag struct {
	Name  string
	Value *string
}

// Scope is the part of a run that a command is for. The zero Scope is all of it.
type Scope struct {
	Stacks       []string
	Environments []string
}

// These mean the same to every command that has them, and say how states, keys and backups are reached.
var (
	reaching = []string{"workspace", "env", "var", "var-file", "backend-config", "backup-dir", "backup-key", "from-key", "base"}
	choosing = []string{"include", "exclude", "shard"}
)

// needAllEnvironments are the commands that finish only once they have seen every environment of a stack.
var needAllEnvironments = []string{"run encrypt", "run rotate", "run migrate", "migrate", "drop-fallback", "decrypt", "retire"}

var flagName = regexp.MustCompile(`^--[a-z-]+$`)

// Lacks reports whether a flag was not typed. It may have come from a variable.
func (l *Line) Lacks(name string) bool {
	return !slices.ContainsFunc(l.Flags, func(f Flag) bool { return f.Name == name })
}

// Again returns the same command, without the flags that are named.
func (l *Line) Again(scope Scope, without ...string) string {
	var own []string
	if len(l.Operands) > 0 {
		own = slices.Concat(l.Operands, l.Targets)
	}
	return l.spell(l.Command, own, scope, func(flag Flag) bool { return !slices.Contains(without, flag.Name) })
}

// Complete adds to a suggested command, such as "tofuseal purge --yes", what it lacks to work on the scope.
func (l *Line) Complete(suggested string, scope Scope) string {
	words, err := shellwords.Parse(strings.TrimPrefix(suggested, "tofuseal "))
	if err != nil || len(words) == 0 {
		return suggested
	}
	command, words := words[0], words[1:]
	if command == "run" && len(words) > 0 {
		command, words = "run "+words[0], words[1:]
	}
	accepted, known := l.FlagsOf[command]
	// A hint names readers for another directory, and drop-fallback with targets for a wider run than this one.
	if !known || command == "readers" {
		return suggested
	}
	wider := command == "drop-fallback" && len(words) > 0
	return l.spell(command, words, scope, func(flag Flag) bool {
		_, accepts := accepted[flag.Name]
		// A stack has its key in its configuration, and a file or URL has none.
		isKey := (flag.Name == "key" || flag.Name == "key-name" && !slices.Contains(words, "--key")) && slices.ContainsFunc(l.Targets, isDetached)
		return accepts && !slices.Contains(words, "--"+flag.Name) &&
			(isKey || slices.Contains(reaching, flag.Name) || slices.Contains(choosing, flag.Name) && !wider)
	})
}

func isDetached(target string) bool {
	return backends.IsURL(target) || strings.Contains(target, ".tfstate")
}

// spell puts the suggestion's own flags last, since the last of them may wait for a value.
func (l *Line) spell(command string, own []string, scope Scope, repeats func(Flag) bool) string {
	given := slices.IndexFunc(own, func(word string) bool { return strings.HasPrefix(word, "--") })
	if given < 0 {
		given = len(own)
	}
	targets, flags := l.narrowed(scope, own[:given], slices.DeleteFunc(slices.Clone(l.Flags), func(f Flag) bool { return !repeats(f) }))
	if !slices.Contains(own, "--env") && len(scope.Environments) > 0 && !slices.Contains(needAllEnvironments, command) {
		flags = slices.DeleteFunc(flags, func(f Flag) bool { return f.Name == "env" })
		for _, name := range scope.Environments {
			flags = append(flags, Flag{"env", &name})
		}
	}
	words, withheld := []string{"tofuseal", command}, []string(nil)
	addWord := func(word string) {
		whole, ok := l.wholeURL(word)
		if words = append(words, hclargs.ShellWord(whole)); !ok {
			withheld = append(withheld, "the URL's login and query")
		}
	}
	for _, target := range targets {
		if strings.HasPrefix(target, "-") && len(target) > 1 {
			target = "./" + target
		}
		addWord(target)
	}
	for _, flag := range flags {
		if name, secret := l.mayBeSecret(flag); secret {
			withheld = append(withheld, name)
		} else if words = append(words, "--"+flag.Name); flag.Value != nil && !l.FlagsOf[command][flag.Name] {
			words[len(words)-1] += "=" + hclargs.ShellWord(*flag.Value)
		} else if flag.Value != nil {
			addWord(*flag.Value)
		}
	}
	for _, word := range own[given:] {
		if flagName.MatchString(word) {
			words = append(words, word)
		} else {
			addWord(word)
		}
	}
	if len(withheld) > 0 {
		words = append(words, "# add "+strings.Join(slices.Compact(withheld), ", "))
	}
	return strings.Join(words, " ")
}

// narrowed returns the targets and flags that choose the scope, unless the suggestion has its own targets.
func (l *Line) narrowed(scope Scope, own []string, flags []Flag) ([]string, []Flag) {
	// A pattern gives --backend-config and --var-file only to the stacks that take them; a name does not ask.
	keepsPattern := slices.ContainsFunc(l.Targets, func(target string) bool { return strings.HasSuffix(target, "...") }) &&
		slices.ContainsFunc(flags, func(f Flag) bool { return f.Name == "backend-config" || f.Name == "var-file" })
	switch {
	case len(own) > 0 && slices.Equal(own, l.ShownTargets()):
		return own, flags
	case len(own) == 0 && len(scope.Stacks) == 0:
		return l.Targets, flags
	}
	flags = slices.DeleteFunc(flags, func(f Flag) bool { return slices.Contains(choosing, f.Name) })
	if len(own) > 0 {
		return own, flags
	}
	if !keepsPattern || slices.ContainsFunc(scope.Stacks, isDetached) || slices.Contains(scope.Stacks, ".") {
		return scope.Stacks, flags
	}
	for _, name := range scope.Stacks {
		flags = append(flags, Flag{"include", &name})
	}
	return l.Targets, flags
}

// ShownTargets returns the targets with no credentials.
func (l *Line) ShownTargets() (targets []string) {
	for _, target := range l.Targets {
		targets = append(targets, backends.Redact(target))
	}
	return targets
}
