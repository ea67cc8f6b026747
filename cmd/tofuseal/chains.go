package main

import (
	"github.com/urfave/cli/v2"

	"github.com/tofuseal/tofuseal/pipelines"
	"github.com/tofuseal/tofuseal/steps/encrypt"
	"github.com/tofuseal/tofuseal/steps/migrate"
	"github.com/tofuseal/tofuseal/steps/reencrypt"
	"github.com/tofuseal/tofuseal/steps/verifylineage"
)

func (in *invocation) runEncrypt() *cli.Command {
	var check verifylineage.Step
	var step encrypt.Step
	return in.chain("encrypt", func() pipelines.Pipeline { return pipelines.Encrypt(check, step) },
		"take plaintext states all the way to enforced encryption", "tofuseal run encrypt --key aws:alias/tofu-state",
		in.keyFlags(firstKey), in.writeKeyFlag(), configOnlyFlag(&step.ConfigOnly), in.lastLocationFlag(), referenceFlags(&check), in.writeFlags())
}

func (in *invocation) runRotate() *cli.Command {
	var check verifylineage.Step
	var step reencrypt.Step
	command := in.chain("rotate", func() pipelines.Pipeline { return pipelines.Rotate(check, step) },
		"put states under a new key or key version, and drop the old one", "tofuseal run rotate --key aws:alias/tofu-state-2",
		in.reEncryptFlags(&step), in.lastLocationFlag(), referenceFlags(&check), in.writeFlags())
	command.Before = in.beforeReEncrypt(&step)
	return command
}

func (in *invocation) runMigrate() *cli.Command {
	var check verifylineage.Step
	var step migrate.Step
	return in.chain("migrate", func() pipelines.Pipeline { return pipelines.Migrate(check, step) },
		"move states to another backend, and verify them there", "tofuseal run migrate --to s3://tofu-states/network.tfstate",
		in.migrateFlags(&step), referenceFlags(&check))
}
