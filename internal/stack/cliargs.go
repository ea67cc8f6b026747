package stack

import (
	"os"
	"slices"
	"strings"

	"github.com/mattn/go-shellwords"
	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
)

const (
	cliArgsVariable = "TF_CLI_ARGS"
	initCommand     = "init"
)

// usualCommands are run in every stack. Any other counts only if the environment gives it variables.
var usualCommands = []string{initCommand, "apply", "plan"}

// command is one of tofu's commands, with what the environment adds to its command line.
type command struct {
	name          string
	variables     []VariableInput
	backendConfig []string
	// namesState is set by the flags that make the local backend use another file.
	namesState bool
	// values are what the command finds for each variable.
	values map[string]input
}

// readCommands returns the usual commands last, so that plan has the last word. With
// no flags in the environment they are all alike, and it returns one.
func (s *Stack) readCommands() ([]command, error) {
	environment := os.Environ()
	if g := s.inputs.Generated; g != nil {
		environment = slices.Concat(environment, g.Environment)
	}
	var names []string
	found := false
	for _, pair := range environment {
		variable, _, _ := strings.Cut(pair, "=")
		found = found || strings.HasPrefix(variable, cliArgsVariable)
		// "test" has states of its own, in memory.
		name, ok := strings.CutPrefix(variable, cliArgsVariable+"_")
		if ok && name != "test" && name == strings.ToLower(name) && !slices.Contains(usualCommands, name) {
			names = append(names, name)
		}
	}
	if !found {
		return []command{{}}, nil
	}
	slices.Sort(names)
	var commands []command
	for _, name := range slices.Concat(slices.Compact(names), usualCommands) {
		c := command{name: name}
		if err := s.addFlags(&c, cliArgsVariable+"_"+name); err != nil {
			return nil, err
		}
		if len(c.variables) == 0 && !c.namesState && !slices.Contains(usualCommands, name) {
			continue
		}
		// tofu puts the general flags after the command's own, so they win.
		if err := s.addFlags(&c, cliArgsVariable); err != nil {
			return nil, err
		}
		commands = append(commands, c)
	}
	return commands, nil
}

func (s *Stack) addFlags(c *command, variable string) error {
	words, err := shellwords.Parse(s.inputs.Generated.getenv(variable))
	if err != nil {
		return fault.New(fault.Config, "%s cannot be split into words", variable).WithHint("Check its quotes.")
	}
	for ; len(words) > 0; words = words[1:] {
		flag, value, joined := strings.Cut(words[0], "=")
		if strings.HasPrefix(flag, "--") {
			flag = flag[1:]
		}
		if !slices.Contains([]string{"-var", "-var-file", "-backend-config", "-state", "-state-out"}, flag) {
			continue
		}
		if !joined {
			if words = words[1:]; len(words) == 0 {
				return fault.New(fault.Config, "%s in %s has no value", flag, variable)
			}
			value = words[0]
		}
		if flag == "-var-file" || flag == "-backend-config" && value != "" && !isPair(value) {
			// One environment may serve many stacks, and tofu cannot run with it in those that lack the file.
			if !disk.Exists(disk.From(s.dir, value)) && (s.inputs.amongMany || s.Detached) {
				continue
			} else if !disk.Exists(disk.From(s.dir, value)) {
				return fault.New(fault.Config, "%s names the file %s, which the stack lacks", variable, value)
			}
		}
		switch flag {
		case "-backend-config":
			c.backendConfig = append(c.backendConfig, value)
		case "-state", "-state-out":
			c.namesState = true
		default:
			if flag == "-var" && !isPair(value) {
				return fault.New(fault.Config, "-var in %s takes NAME=VALUE", variable)
			}
			c.variables = append(c.variables, VariableInput{Text: value, IsFile: flag == "-var-file"})
		}
	}
	return nil
}

// initFlags returns the -backend-config values that the environment gives to "tofu init".
func (s *Stack) initFlags() []string {
	if i := slices.IndexFunc(s.commands, func(c command) bool { return c.name == initCommand }); i >= 0 {
		return s.commands[i].backendConfig
	}
	return nil
}

// checkAgreement fails if tofu's commands would find different values for a variable.
// A command that finds none does not count: it fails, or gets one on its command line.
func (s *Stack) checkAgreement(v *variable, withInit bool) error {
	if len(s.commands) == 1 {
		return nil
	}
	var first string
	var expected cty.Value
	for _, c := range s.commands {
		given, err := v.from(c.values)
		if err == nil {
			given, err = v.complete(given)
		}
		switch {
		case err != nil || c.name == initCommand && !withInit:
		case first == "":
			first, expected = c.name, given
		case !given.RawEquals(expected):
			return fault.New(fault.Config, "tofu's commands disagree about var.%s: with %s_%s and %s_%s, it has two values",
				v.name, cliArgsVariable, first, cliArgsVariable, c.name).
				WithHint("Give both commands the same -var and -var-file, or choose with --var or --var-file.")
		}
	}
	return nil
}
