package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/tofuseal/tofuseal/internal/ci"
	"github.com/tofuseal/tofuseal/internal/commandline"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/pipelines"
)

// invocation is one command line: what its flags set, and how it ended.
type invocation struct {
	options        pipelines.Options
	json, verbose  bool
	junit          string
	format         string
	stdout, stderr io.Writer
	// outputTaken is set where standard output has a state, and onlyLists for a deletion without --yes.
	outputTaken, onlyLists bool
	// annotations takes GitHub's workflow commands, and is nil elsewhere.
	annotations io.Writer
	// typed is nil where the results are not this command line's own.
	typed *commandline.Line
	code  int
}

// run returns the exit code.
func run(ctx context.Context, arguments []string, stdout, stderr io.Writer) int {
	in := &invocation{stdout: stdout, stderr: stderr}
	if ci.OnGitHub() {
		in.stderr, in.annotations = ci.Defuse(stderr), stderr
	}
	app := in.app()
	ordered, name := flagsFirst(app, arguments)
	in.typed = typedLine(app, ordered, name)
	if err := app.RunContext(ctx, ordered); err != nil {
		in.typed = nil
		// The flags may not have been parsed, and a script still expects its document.
		fromEnvironment, _ := strconv.ParseBool(os.Getenv(variableOf("json")))
		in.json = fromEnvironment || slices.ContainsFunc(arguments, func(word string) bool {
			return word == "--json" || word == "-json" || word == "--json=true"
		})
		help := strings.Join(strings.Fields("tofuseal "+name+" --help"), " ")
		in.finish(report.ForError(name, fault.New(fault.Usage, "%w", err).WithHint("Nothing was changed. See `%s`.", help)))
	}
	return in.code
}

func (in *invocation) app() *cli.App {
	return &cli.App{
		Name: "tofuseal", Usage: "encrypt, re-key and move OpenTofu state, in steps that are safe to run twice",
		UsageText: "tofuseal COMMAND [TARGET...] [flags]", Description: targetsHelp, Version: version,
		Writer: in.stdout, ErrWriter: in.stderr, Commands: in.commands(),
		DisableSliceFlagSeparator: true, Action: needsCommand, OnUsageError: passOn,
		ExitErrHandler: func(*cli.Context, error) {},
	}
}

const targetsHelp = `A target is a stack's directory (the current one by default), DIR/... for every stack
below it, a state file, or a URL such as s3://bucket/key; one that ends in / takes every
state under it. Exit codes: 0 done, 1 failed, 2 wrong usage, 3 waiting: run it again.

Example:
  tofuseal run encrypt --key arn:aws:kms:eu-west-1:123456789012:alias/tofu-state`

func passOn(_ *cli.Context, err error, _ bool) error { return err }

func needsCommand(c *cli.Context) error {
	if !c.Args().Present() {
		_ = cli.ShowSubcommandHelp(c)
		return fmt.Errorf("a command is missing")
	}
	return fmt.Errorf("there is no command %q. %s", c.Args().First(), suggest(c, c.Args().First()))
}

// suggest tries the chains first: by spelling alone, "encrypt" is nearest to "decrypt".
func suggest(c *cli.Context, typed string) string {
	if typed == "version" {
		return `Did you mean "--version"?`
	}
	for name := range everyCommand("", c.App.Commands) {
		if chain, ok := strings.CutPrefix(name, "run "); ok && len(typed) > 2 && typed[:3] == chain[:3] {
			return fmt.Sprintf("Did you mean %q?", name)
		}
	}
	return cli.SuggestCommand(c.Command.Subcommands, typed)
}

func (in *invocation) services() pipelines.Services {
	services := pipelines.DefaultServices()
	services.Messages, services.Output = in.stderr, in.stdout
	services.Brief, services.Colour = in.view().Brief, bool(in.view().Messages)
	services.Version, services.LockNote = "tofuseal "+version, ci.RunURL()
	return services
}

// finish prints the report, and sets the exit code.
func (in *invocation) finish(r *report.Report) {
	r.Show(in.view())
	var err error
	switch {
	case in.json:
		err = in.print(ci.DefuseJSON, r.WriteJSON)
	case r.Evidence != nil:
		err = in.writeEvidence(r)
	case r.Graph != "":
		err = in.print(ci.Defuse, r.WriteGraph)
	case r.Audit != nil:
		err = in.writeAudit(r.Audit)
	case !in.outputTaken:
		err = in.print(ci.Defuse, r.WriteTable)
	}
	r.WriteProblems(in.stderr)
	in.sayWhatRemains(r)
	if in.options.DryRun {
		fmt.Fprintln(in.stderr, "This was a dry run. Nothing was changed.")
	}
	err = errors.Join(err, in.tellCI(r))
	if in.code = r.ExitCode(); err != nil && in.code == report.ExitDone {
		fmt.Fprintln(in.stderr, "tofuseal: cannot print the report:", err)
		in.code = report.ExitFailed
	}
}
