package main

import (
	"cmp"
	"errors"
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/tofuseal/tofuseal/pipelines"
	"github.com/tofuseal/tofuseal/steps/backup"
	"github.com/tofuseal/tofuseal/steps/decrypt"
	"github.com/tofuseal/tofuseal/steps/dropfallback"
	"github.com/tofuseal/tofuseal/steps/encrypt"
	"github.com/tofuseal/tofuseal/steps/reencrypt"
	"github.com/tofuseal/tofuseal/steps/verifydecrypt"
	"github.com/tofuseal/tofuseal/steps/verifylineage"
)

func (in *invocation) backup() *cli.Command {
	var step backup.Step
	return in.step(single, &step, "give each state a backup that was read back and checked",
		"tofuseal backup --backup-dir s3://tofu-backups/ --keep 30",
		in.keyFlags("to encrypt the backup of a plaintext state with"), in.plaintextFlag(), in.backupDirFlag(), in.backupKeyFlag(), in.dryRunFlag(),
		flags{typedOnly(number("keep", &step.Keep, 0, "delete all but the newest `N` backups of each lineage and recovery key; 0 keeps all"))})
}

func (in *invocation) verifyLineage() *cli.Command {
	var step verifylineage.Step
	return in.step(single, &step, "check that each state is the expected one, and has not gone back", "tofuseal verify-lineage --pin",
		flags{consent("pin", &step.Pin, "record the present lineage and serial as right, in tofuseal.lock.json")},
		referenceFlags(&step), in.backupDirFlag(), in.keyFlags(opening), in.dryRunFlag())
}

func referenceFlags(step *verifylineage.Step) flags {
	return flags{
		text("expect", &step.Expect, "the `LINEAGE` that the state must have"),
		text("against", &step.Against, "compare the lineage with that of another `TARGET`"),
	}
}

func (in *invocation) encrypt() *cli.Command {
	var step encrypt.Step
	build := func() pipelines.Pipeline {
		pipeline := pipelines.Single(step)
		pipeline.CountsPlaintext = true
		return pipeline
	}
	command := in.command(step.Name(), build, "configure a key with a plaintext fallback, and encrypt every state",
		"tofuseal encrypt-with-fallback --key passphrase:state_passphrase", in.keyFlags(firstKey), in.writeKeyFlag(), configOnlyFlag(&step.ConfigOnly), in.writeFlags())
	command.Category = single
	return command
}

func (in *invocation) reEncrypt() *cli.Command {
	var step reencrypt.Step
	command := in.step(single, &step, "put each state under the primary key and its current version", "tofuseal re-encrypt --older-than 90d",
		in.reEncryptFlags(&step), in.writeFlags())
	command.Before = in.beforeReEncrypt(&step)
	return command
}

func (in *invocation) reEncryptFlags(step *reencrypt.Step) flags {
	return slices.Concat(in.keyFlags(newKey), in.writeKeyFlag(), flags{
		span("older-than", &step.OlderThan, "also rewrite states that were last written more than `AGE` ago, such as 90d"),
	}, configOnlyFlag(&step.ConfigOnly))
}

// beforeReEncrypt has the step check TOFUSEAL_KEY. If that were ignored, a script could take a rotation for done.
func (in *invocation) beforeReEncrypt(step *reencrypt.Step) cli.BeforeFunc {
	return func(c *cli.Context) error {
		key := os.Getenv(variableOf("key"))
		if step.KeyFromVariable = key != "" && !c.IsSet("key"); !step.KeyFromVariable {
			return nil
		}
		return errors.Join(c.Set("key", key), c.Set("key-name", cmp.Or(c.String("key-name"), os.Getenv(variableOf("key-name")))))
	}
}

func (in *invocation) dropFallback() *cli.Command {
	return in.step(single, dropfallback.Step{}, "remove the fallbacks, once the primary alone opens every workspace", "tofuseal drop-fallback",
		in.lastLocationFlag(), in.accessFlags(), in.keyFlags(opening), in.backupDirFlag(), in.dryRunFlag())
}

func (in *invocation) verifyDecrypt() *cli.Command {
	step := verifydecrypt.Step{Backups: true}
	return in.step(single, &step, "check that the primary alone opens each state, or that each backup in a folder opens", "tofuseal verify-decrypt --with-tofu",
		flags{
			toggle("with-tofu", &step.WithTofu, "also have the real OpenTofu read each state"),
			toggle("plan", &step.Plan, "like --with-tofu, and require an empty plan"),
			text("tofu", &step.Binary, "the OpenTofu `BINARY` (default: tofu)"),
		}, in.keyFlags(opening), in.backupDirFlag(), in.backupKeyFlag())
}

func (in *invocation) decrypt() *cli.Command {
	var step decrypt.Step
	return in.step(single, &step, "make the states plaintext again, and the configuration say so", "tofuseal decrypt",
		in.keyFlags(opening), configOnlyFlag(&step.ConfigOnly), in.lastLocationFlag(), in.writeFlags())
}
