package main

import (
	"errors"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/estate"
	"github.com/tofuseal/tofuseal/internal/targets"
	"github.com/tofuseal/tofuseal/pipelines"
	"github.com/tofuseal/tofuseal/steps/pull"
	"github.com/tofuseal/tofuseal/steps/restore"
)

func (in *invocation) restore() *cli.Command {
	var step restore.Step
	command := in.step(single, &step, "make a backup or another state file the live state; without --from, list the backups",
		"tofuseal restore --from errored.tfstate",
		flags{
			typedOnly(text("from", &step.From, "a backup or state `FILE`, a bucket URL, or version:ID from the store's own history")),
			consent("force", &step.Force, "replace a state of another lineage, or a fence"),
		}, in.keyFlags(opening), in.plaintextFlag(), in.writeFlags())
	command.Before = checkRestoreTarget
	return command
}

func (in *invocation) pull() *cli.Command {
	step := pull.Step{Input: os.Stdin}
	command := in.step(helpers, &step, "print the plaintext of one state, backup or plan; - reads standard input", "tofuseal pull --workspace prod --out prod.json",
		flags{
			typedOnly(text("from", &step.From, "in place of the live state, a backup or state `FILE`, a bucket URL, or version:ID")),
			typedOnly(text("out", &step.Out, "write to `FILE`, readable only by you, in place of standard output")),
		}, in.keyFlags(opening), in.backupDirFlag(), in.backupKeyFlag())
	command.ArgsUsage = "[TARGET | -]"
	command.Action = func(c *cli.Context) error {
		arguments := c.Args().Slice()
		// A file needs no stack, and no backend that answers, unless only those lead to its key.
		needsStack := strings.HasPrefix(step.From, estate.VersionPrefix) || c.IsSet("env") || disk.Exists("terragrunt.hcl")
		if len(arguments) == 0 && step.From != "" && !needsStack {
			arguments = []string{targets.Input} // The one target that stands for no place.
		}
		return in.perform(c, pipelines.Single(step), arguments)
	}
	command.Before = func(*cli.Context) error {
		if in.outputTaken = step.Out == ""; in.json && in.outputTaken {
			return errors.New("--json needs --out, since the report and the plaintext cannot both go to standard output")
		}
		return nil
	}
	return command
}
