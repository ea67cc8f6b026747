package main

import (
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/tofuseal/tofuseal/pipelines"
	"github.com/tofuseal/tofuseal/steps"
)

const (
	chains  = "Chains"
	single  = "Steps"
	helpers = "Tools"
)

func (in *invocation) commands() []*cli.Command {
	return []*cli.Command{
		{
			Name: "run", Category: chains, Usage: "run a chain of steps: encrypt, rotate or migrate", Action: needsCommand, OnUsageError: passOn,
			Description: example("tofuseal run encrypt --key passphrase:state_passphrase"), HideHelpCommand: true,
			Subcommands: []*cli.Command{in.runEncrypt(), in.runRotate(), in.runMigrate()},
		},
		in.backup(),
		in.verifyLineage(),
		in.encrypt(),
		in.reEncrypt(),
		in.dropFallback(),
		in.verifyDecrypt(),
		in.migrate(),
		in.restore(),
		in.decrypt(),
		in.purge(),
		in.retire(),
		in.audit(),
		in.status(),
		in.readers(),
		in.pull(),
		in.checkBackend(),
		in.unlock(),
		in.merge(),
		in.completion(),
	}
}

func example(line string) string { return "Example:\n  " + line }

// command calls build once the flags have been parsed.
func (in *invocation) command(name string, build func() pipelines.Pipeline, usage, line string, own ...flags) *cli.Command {
	return &cli.Command{
		Name: name, Usage: usage, ArgsUsage: "[TARGET...]", Description: example(line),
		Flags: append(slices.Concat(own...), in.commonFlags()...), OnUsageError: passOn, HideHelpCommand: true,
		Action: func(c *cli.Context) error { return in.perform(c, build(), c.Args().Slice()) },
	}
}

func (in *invocation) perform(c *cli.Context, pipeline pipelines.Pipeline, targets []string) error {
	if err := in.checkIgnoredVariables(c); err != nil {
		return err
	}
	in.finish(pipeline.Run(c.Context, targets, in.options, in.services()))
	return nil
}

func (in *invocation) chain(name string, build func() pipelines.Pipeline, usage, line string, own ...flags) *cli.Command {
	command := in.command(name, build, usage, line, own...)
	command.Description = "Runs " + strings.Join(build().StepNames(), ", ") + ".\n\n" + command.Description
	return command
}

// step takes a pointer to the struct that the flags fill.
func (in *invocation) step(category string, step steps.Step, usage, line string, own ...flags) *cli.Command {
	command := in.command(step.Name(), func() pipelines.Pipeline { return pipelines.Single(step) }, usage, line, own...)
	command.Category = category
	return command
}
