package main

import (
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/pipelines"
	"github.com/tofuseal/tofuseal/steps/checkbackend"
	"github.com/tofuseal/tofuseal/steps/status"
	"github.com/tofuseal/tofuseal/steps/unlock"
)

func (in *invocation) status() *cli.Command {
	var step status.Step
	return in.step(helpers, &step, "show how each state is stored, and who holds its lock", "tofuseal status ./...", in.keyFlags(opening),
		flags{toggle("graph", &step.Graph, "print who reads whom, as a Mermaid flowchart")})
}

func (in *invocation) checkBackend() *cli.Command {
	return in.step(helpers, checkbackend.Step{}, "test a store's locks, conditional writes and versioning on a scratch key",
		"tofuseal check-backend s3://tofu-states/network.tfstate")
}

func (in *invocation) unlock() *cli.Command {
	var step unlock.Step
	command := in.step(helpers, &step, "free the lock that has this ID, and no other",
		"tofuseal unlock 6f1c1f0e-8d0b-4a55-9f3e-2b7c5d1e9a40", in.dryRunFlag(),
		flags{typedOnly(text("at", &step.At, "look at `LOCATION`, the --to or --from of a migration, in place of the target's own backend"))})
	command.ArgsUsage = "ID [TARGET...]"
	command.Action = func(c *cli.Context) error {
		step.ID = c.Args().First()
		return in.perform(c, pipelines.Single(step), c.Args().Tail())
	}
	return command
}

func (in *invocation) merge() *cli.Command {
	command := in.command("report", nil, "merge the JSON reports of all shards; fail if one is missing", "tofuseal report shard-*.json")
	command.Category, command.ArgsUsage = helpers, "FILE|DIR..."
	command.Flags = slices.DeleteFunc(command.Flags, func(flag cli.Flag) bool { return !slices.Contains([]string{"json", "junit"}, flag.Names()[0]) })
	command.Action = func(c *cli.Context) error {
		in.finish(report.Merge(c.Args().Slice()))
		return nil
	}
	return command
}
