package main

import (
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/estate"
)

type flags = []cli.Flag

func text(name string, into *string, usage string) cli.Flag {
	return &cli.StringFlag{Name: name, Destination: into, Usage: usage, EnvVars: []string{variableOf(name)}}
}

func toggle(name string, into *bool, usage string) cli.Flag {
	return &cli.BoolFlag{Name: name, Destination: into, Usage: usage, EnvVars: []string{variableOf(name)}, DisableDefaultText: true}
}

// consent must be typed each time.
func consent(name string, into *bool, usage string) cli.Flag {
	return typedOnly(toggle(name, into, usage))
}

func number(name string, into *int, fallback int, usage string) cli.Flag {
	return &cli.IntFlag{Name: name, Destination: into, Value: fallback, Usage: usage, EnvVars: []string{variableOf(name)}}
}

func value(name string, into cli.Generic, usage string) cli.Flag {
	return &cli.GenericFlag{Name: name, Value: into, Usage: usage, EnvVars: []string{variableOf(name)}}
}

func span(name string, into *time.Duration, usage string) cli.Flag {
	return value(name, duration{into}, usage)
}

func list(name string, into *[]string, usage string) cli.Flag {
	return &cli.StringSliceFlag{
		Name: name, Usage: usage, EnvVars: []string{variableOf(name)}, KeepSpace: true,
		Action: func(_ *cli.Context, values []string) error {
			*into = slices.DeleteFunc(values, func(value string) bool { return value == "" })
			return nil
		},
	}
}

func (in *invocation) commonFlags() flags {
	o := &in.options
	return flags{
		list("workspace", &o.Workspaces, "only the workspace `NAME`; by default, all of them"),
		list("env", &o.Environments, "only the environment `NAME`; by default, all of them"),
		value("var", variables{&o.Inputs.Variables, false}, "set a variable, as `NAME=VALUE`"),
		value("var-file", variables{&o.Inputs.Variables, true}, "set variables from `FILE`"),
		list("backend-config", &o.Inputs.BackendConfig, "complete a partial backend with `FILE` or NAME=VALUE"),
		list("include", &o.Filter.Include, "only the targets that match `GLOB`, or lie below a match"),
		list("exclude", &o.Filter.Exclude, "leave out the targets that match `GLOB`, or lie below a match"),
		text("shard", &o.Filter.Shard, "only part `I/N` of the targets, counted from 0 or from 1"),
		toggle("fail-fast", &o.FailFast, "start no further stack once one has failed"),
		number("parallel", &o.Parallel, estate.DefaultParallel, "work on `N` states at once"),
		toggle("json", &in.json, "print one JSON document, on failure too"),
		toggle("verbose", &in.verbose, "show every diff, row and warning, also where many are alike"),
		text("junit", &in.junit, "also write the results to `FILE` as a JUnit report"),
	}
}

const keyForms = "passphrase:VARIABLE, arn:aws:kms:..., aws:alias/NAME, projects/.../cryptoKeys/NAME, " +
	"https://VAULT.vault.azure.net/keys/NAME, openbao:[MOUNT/]NAME or FILE.hcl"

// What --key is for. Only a first key may come from TOFUSEAL_KEY.
const (
	firstKey = "to encrypt with"
	newKey   = "to make the primary"
	opening  = "of a file or URL"
)

func (in *invocation) keyFlags(purpose string) flags {
	k := &in.options.Keys
	key := text("key", &k.Key, "the `KEY` "+purpose+": "+keyForms)
	name := text("key-name", &k.KeyName, "the key provider's `NAME`, in place of one derived from the key")
	if purpose != firstKey {
		key, name = typedOnly(key), typedOnly(name)
	}
	return flags{key, name, list("from-key", &k.FromKeys, "also open states with `KEY`, whatever their metadata is called")}
}

func (in *invocation) backupDirFlag() flags {
	return flags{text("backup-dir", &in.options.BackupDir, "where backups are kept: a `PATH` or a bucket URL (default: "+backups.DefaultDir+")")}
}

func (in *invocation) backupKeyFlag() flags {
	return flags{text("backup-key", &in.options.Keys.BackupKey, "a recovery `KEY` that backups are encrypted with")}
}

func (in *invocation) plaintextFlag() flags {
	return flags{consent("plaintext", &in.options.Keys.Plaintext, "where there is no key, store backups and states unencrypted")}
}

func (in *invocation) dryRunFlag() flags {
	return flags{toggle("dry-run", &in.options.DryRun, "show what would change, and change nothing")}
}

func (in *invocation) lockTimeoutFlag() flags {
	return flags{span("lock-timeout", &in.options.LockTimeout, "wait up to `DURATION` for somebody else's lock")}
}

// writeFlags are those of every command that writes a state.
func (in *invocation) writeFlags() flags {
	return slices.Concat(in.dryRunFlag(), in.backupDirFlag(), in.backupKeyFlag(), in.lockTimeoutFlag(), in.accessFlags(), flags{
		consent("assume-tofu", &in.options.Inputs.AssumeTofu, "encrypt although a stack's files say that Terraform runs it"),
		consent("allow-own-key", &in.options.Keys.AllowOwnKey, "encrypt a state under a key that it manages, although a destroy would remove that"),
	})
}

// accessFlags are those of every command that may lock somebody out.
func (in *invocation) accessFlags() flags {
	o := &in.options
	return flags{
		text("base", &o.Base, "the git `REF` that everybody runs from (default: the remote's default branch)"),
		consent("allow-unmerged", &o.AllowUnmerged, "go on although the configuration is not merged yet"),
		consent("ignore-readers", &o.IgnoreReaders, "go on although a stack that reads the state, or may read it, cannot be given the key"),
	}
}

func (in *invocation) writeKeyFlag() flags {
	return flags{consent("write-key", &in.options.Inputs.WriteKey, "write the configuration in TF_ENCRYPTION into the stack's files, with variables in place of secrets")}
}

func configOnlyFlag(into *bool) flags {
	return flags{toggle("config-only", into, "edit the configuration, and leave the states alone")}
}

func (in *invocation) lastLocationFlag() flags {
	return flags{consent("last-location", &in.options.LastLocation, "no location that this run could not check needs the fallback")}
}
