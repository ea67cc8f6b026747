package stack

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
)

// Inputs are what the command line adds to a stack.
type Inputs struct {
	// Variables are --var and --var-file, in the order given.
	Variables []VariableInput
	// BackendConfig are NAME=VALUE pairs and file names.
	BackendConfig []string
	// Generated is what a wrapper such as Terragrunt adds to this one stack.
	Generated *Generated
	// IsShared, if set, reports whether other stacks link to the file at a real path.
	IsShared func(path string) bool
	// Saved says what becomes of the settings that "tofu init" saved.
	Saved SavedUse
	// AssumeTofu lets a stack get an encryption block although its files say that Terraform runs it.
	AssumeTofu bool
	// WriteKey has TF_ENCRYPTION written into the files of the stacks that are edited, and ignored in all.
	WriteKey bool
	// Backends tells which arguments make a location. Without it, all of them do.
	Backends backends.Table
	// Secrets are the arguments whose values no message shows.
	Secrets []string

	// amongMany is set where the inputs are meant for many stacks.
	amongMany bool
}

// Files returns the names of the files among the inputs.
func (in Inputs) Files() (names []string) {
	for _, variable := range in.Variables {
		if variable.IsFile {
			names = append(names, variable.Text)
		}
	}
	return append(names, slices.DeleteFunc(slices.Clone(in.BackendConfig), isPair)...)
}

func isPair(item string) bool { return strings.Contains(item, "=") }

// AmongMany returns the inputs for one of many stacks. It passes over the files
// that the stack lacks, and over settings that would move a complete backend block.
func (in Inputs) AmongMany(dir string, table backends.Table) Inputs {
	missing := func(name string) bool { return !disk.Exists(givenPath(dir, name)) }
	in.Variables = slices.DeleteFunc(slices.Clone(in.Variables), func(v VariableInput) bool { return v.IsFile && missing(v.Text) })
	in.BackendConfig = slices.DeleteFunc(slices.Clone(in.BackendConfig), func(item string) bool { return !isPair(item) && missing(item) })
	in.Backends, in.amongMany = table, true
	return in
}

// IsAmongMany reports whether the inputs come from AmongMany.
func (in Inputs) IsAmongMany() bool { return in.amongMany }

// ForOne returns the inputs as meant for this very stack.
func (in Inputs) ForOne() Inputs {
	in.amongMany = false
	return in
}

// VariableInput is NAME=VALUE, or the name of a file.
type VariableInput struct {
	Text   string
	IsFile bool
}

// input is a variable's value before its type is known: an expression from a
// file, or raw text.
type input struct {
	expr hcl.Expression
	raw  string
	file string
	// fetch, if set, gets raw.
	fetch func() (string, error)
	// automatic values come from files that tofu loads unasked.
	automatic bool
}

// readValues finds the variables' values for each of tofu's commands.
func (s *Stack) readValues(files *Files) (err error) {
	if s.commands, err = s.readCommands(); err != nil {
		return err
	}
	for i, c := range s.commands {
		if s.commands[i].values, err = s.inputs.read(files, s.dir, c.variables); err != nil {
			return err
		}
	}
	if s.values = s.commands[0].values; len(s.commands) > 1 {
		s.values = map[string]input{}
		for _, c := range s.commands {
			maps.Copy(s.values, c.values)
		}
	}
	return nil
}

// read collects values in tofu's order of precedence, weakest first. flags come from TF_CLI_ARGS.
func (in Inputs) read(files *Files, dir string, flags []VariableInput) (map[string]input, error) {
	values := map[string]input{}
	environment, given := os.Environ(), in.Variables
	if g := in.Generated; g != nil {
		environment, given = slices.Concat(g.Defaults, environment, g.Environment), slices.Concat(g.Variables, given)
		for name, fetch := range g.Deferred {
			values[name] = input{fetch: fetch}
		}
	}
	for _, pair := range environment {
		if assignment, ok := strings.CutPrefix(pair, "TF_VAR_"); ok {
			name, raw, _ := strings.Cut(assignment, "=")
			values[name] = input{raw: raw}
		}
	}
	names, err := files.Names(dir)
	if err != nil {
		return nil, fault.New(fault.Usage, "%w", err)
	}
	automatic := slices.DeleteFunc([]string{"terraform.tfvars", "terraform.tfvars.json"}, func(name string) bool { return !slices.Contains(names, name) })
	for _, name := range names {
		if isAutoFile(name) {
			automatic = append(automatic, name)
		}
	}
	for _, name := range automatic {
		if err := readValueFile(files, filepath.Join(dir, name), true, values); err != nil {
			return nil, err
		}
	}
	for _, given := range slices.Concat(flags, given) {
		if given.IsFile {
			if err := readValueFile(files, givenPath(dir, given.Text), false, values); err != nil {
				return nil, err
			}
			continue
		}
		name, raw, ok := strings.Cut(given.Text, "=")
		if !ok {
			return nil, fault.New(fault.Usage, "--var takes NAME=VALUE")
		}
		values[name] = input{raw: raw}
	}
	return values, nil
}

// Variants returns the stack with each variable file, in it or one level down,
// that tofu loads only when asked. Each is often one environment.
func (s *Stack) Variants(files *Files) (variants []*Stack) {
	for _, pattern := range []string{"*.tfvars*", "*/*.tfvars*"} {
		names, _ := fs.Glob(os.DirFS(s.dir), pattern)
		for _, name := range names {
			if !isValueFile(name) || isAutoFile(name) || strings.HasPrefix(name, "terraform.tfvars") {
				continue
			}
			inputs := s.inputs
			inputs.Variables = append(slices.Clip(inputs.Variables), VariableInput{filepath.Join(s.dir, name), true})
			if variant, err := load(files, s.dir, inputs, s.sources); err == nil {
				variants = append(variants, variant)
			}
		}
	}
	return variants
}

// VariableFlags returns the variables from TF_CLI_ARGS and the command line, as tofu takes them in the stack.
func (s *Stack) VariableFlags() []string {
	var flags []string
	var variables []VariableInput
	for _, c := range s.commands {
		if slices.Contains(usualCommands, c.name) {
			variables = append(variables, c.variables...)
		}
	}
	for _, given := range append(variables, s.inputs.Variables...) {
		if given.IsFile {
			flags = append(flags, "-var-file="+givenPath(s.dir, given.Text))
		} else {
			flags = append(flags, "-var="+given.Text)
		}
	}
	return flags
}

func isAutoFile(name string) bool {
	return strings.HasSuffix(strings.TrimSuffix(name, ".json"), ".auto.tfvars")
}

// givenPath starts in the stack, where tofu runs, and else in the working directory.
func givenPath(dir, path string) string {
	if inStack := disk.From(dir, path); disk.Exists(inStack) || !disk.Exists(path) {
		return inStack
	}
	return disk.Real(path)
}

func readValueFile(files *Files, path string, automatic bool, values map[string]input) error {
	exprs, err := readArguments(files, path)
	for name, expr := range exprs {
		values[name] = input{expr: expr, file: path, automatic: automatic}
	}
	return err
}

// readArguments reads a file of bare arguments, in HCL or JSON.
func readArguments(files *Files, path string) (hclargs.Expressions, error) {
	content, err := files.Read(path)
	if err != nil {
		return nil, fault.New(fault.Usage, "%w", err)
	}
	body, err := hclargs.Parse(content, disk.Display(path), strings.HasSuffix(path, ".json"))
	if err != nil {
		return nil, err
	}
	return hclargs.FromBody(body)
}
