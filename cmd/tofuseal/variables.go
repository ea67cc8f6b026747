package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// A flag has a TOFUSEAL_ variable only if a leftover one can do no harm: it must have one
// meaning, not pick what a command overwrites, and not widen what it deletes or skips.

// typedOnly takes a flag's variable away.
func typedOnly(flag cli.Flag) cli.Flag {
	switch flag := flag.(type) {
	case *cli.StringFlag:
		flag.EnvVars = nil
	case *cli.BoolFlag:
		flag.EnvVars = nil
	case *cli.IntFlag:
		flag.EnvVars = nil
	case *cli.StringSliceFlag:
		flag.EnvVars = nil
	}
	return flag
}

func variableOf(name string) string {
	return "TOFUSEAL_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
}

// unsafeToIgnore are the flags without which a command does more, or prints a state.
var unsafeToIgnore = []string{"out", "keep-source"}

// checkIgnoredVariables tells a user who has set the variable of a flag that has none.
func (in *invocation) checkIgnoredVariables(c *cli.Context) error {
	for _, flag := range c.Command.Flags {
		name := flag.Names()[0]
		variable := variableOf(name)
		if os.Getenv(variable) == "" || c.IsSet(name) || len(flag.(cli.DocGenerationFlag).GetEnvVars()) > 0 {
			continue
		}
		if slices.Contains(unsafeToIgnore, name) {
			return fmt.Errorf("%s is set, but is not read; pass --%s, or unset it", variable, name)
		}
		fmt.Fprintf(in.stderr, "Warning: %s is set, but this command does not read it. To use it, pass --%s.\n", variable, name)
	}
	return nil
}

// checkRestoreTarget refuses the variables that would choose which state is replaced.
// Without --force, the lineage shows whether a backend's settings have led to the right one.
func checkRestoreTarget(c *cli.Context) error {
	names := []string{"workspace", "env"}
	if c.Bool("force") {
		names = append(names, "backend-config", "var", "var-file")
	}
	for _, name := range names {
		if variable := variableOf(name); c.IsSet("from") && os.Getenv(variable) != "" {
			return fmt.Errorf("%s is set, and may not choose the state that restore replaces; unset it, and pass --%s", variable, name)
		}
	}
	return nil
}
