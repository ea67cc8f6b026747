package main

import (
	"fmt"
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/tofuseal/tofuseal/internal/ci"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/pipelines"
	"github.com/tofuseal/tofuseal/steps/checkbackend"
	"github.com/tofuseal/tofuseal/steps/readers"
	"github.com/tofuseal/tofuseal/steps/status"
	"github.com/tofuseal/tofuseal/steps/unlock"
)

func (in *invocation) status() *cli.Command {
	var step status.Step
	command := in.step(helpers, &step, "show each state's stage, key, last write, resources and lock", "tofuseal status ./...",
		flags{
			typedOnly(text("format", &in.format, "the report's `FORMAT`: table (the default), json, or evidence to file as markdown or csv")),
			toggle("graph", &step.Graph, "print who reads whom, as a Mermaid flowchart"),
		}, in.keyFlags(opening), in.backupDirFlag())
	command.Before = func(*cli.Context) error {
		in.json = in.json || in.format == "json"
		step.Evidence, step.KeyInEnvironment = in.format == "markdown" || in.format == "csv", os.Getenv(variableOf("key")) != ""
		switch {
		case !step.Evidence && !slices.Contains([]string{"", "table", "json"}, in.format):
			return fmt.Errorf("--format takes table, json, markdown or csv, not %q", in.format)
		case step.Evidence && (in.json || step.Graph):
			return fmt.Errorf("--format %s cannot go with --json or --graph; choose one", in.format)
		}
		return nil
	}
	return command
}

func (in *invocation) writeEvidence(r *report.Report) error {
	r.Evidence.Targets = in.typed.ShownTargets()
	for _, warning := range r.Warnings {
		r.Evidence.Gaps = append(r.Evidence.Gaps, report.Gap{What: "warning", Why: warning})
	}
	if in.format == "csv" {
		return in.print(ci.Defuse, r.WriteCSV)
	}
	return in.print(ci.Defuse, r.WriteMarkdown)
}

func (in *invocation) readers() *cli.Command {
	var step readers.Step
	k := &in.options.Keys
	return in.step(helpers, &step, "check that a stack can open the states that it reads, or give it a key", "tofuseal readers --fix --key aws:alias/network",
		in.dryRunFlag(), flags{
			consent("fix", &step.Fix, "give --key to the data sources that need it"),
			typedOnly(text("key", &k.Key, "the `KEY` of a state that is read: "+keyForms)),
			typedOnly(text("key-name", &k.KeyName, "the `NAME` that the state's own stack has for its key provider")),
			typedOnly(list("source", &step.Sources, "work only on the data source with this `NAME`")),
		})
}

func (in *invocation) checkBackend() *cli.Command {
	return in.step(helpers, checkbackend.Step{}, "test a store's locks, conditional writes and versioning on a scratch key",
		"tofuseal check-backend s3://tofu-states/network.tfstate")
}

func (in *invocation) unlock() *cli.Command {
	var step unlock.Step
	command := in.step(helpers, &step, "free the lock that has this ID, and no other; status shows it, or the name of a lock that has none",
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
	command.Flags = slices.DeleteFunc(command.Flags, func(flag cli.Flag) bool {
		return !slices.Contains([]string{"json", "junit", "verbose"}, flag.Names()[0])
	})
	command.Action = func(c *cli.Context) error {
		in.typed = nil
		in.finish(report.Merge(c.Args().Slice()))
		return nil
	}
	return command
}
