package main

import (
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/tofuseal/tofuseal/steps/migrate"
)

func (in *invocation) migrate() *cli.Command {
	var step migrate.Step
	return in.step(single, &step, "move each state to another backend or workspace and fence the source, or change the backend's settings",
		"tofuseal migrate --to gs://tofu-states/network", in.migrateFlags(&step))
}

func (in *invocation) migrateFlags(step *migrate.Step) flags {
	return slices.Concat(flags{
		typedOnly(text("to", &step.To, "the `DEST`: a URL, or a file that holds a backend block; may have {key}, {stack}, {env} and {workspace}")),
		typedOnly(text("to-workspace", &step.ToWorkspace, "the new `NAME` of the workspace that --workspace names")),
		typedOnly(text("from", &step.From, "the `SOURCE`, in the same form, if the backend block does not name it")),
		consent("keep-source", &step.KeepSource, "copy without fencing the source"),
		consent("force", &step.Force, "back up and replace another state at the destination"),
	}, in.keyFlags("to encrypt with at the destination"), in.plaintextFlag(), in.writeFlags())
}
