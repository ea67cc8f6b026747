package main

import (
	"fmt"
	"io"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/tofuseal/tofuseal/internal/audit"
	"github.com/tofuseal/tofuseal/internal/ci"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/git"
	"github.com/tofuseal/tofuseal/internal/leftovers"
	"github.com/tofuseal/tofuseal/internal/report"
	auditstep "github.com/tofuseal/tofuseal/steps/audit"
	"github.com/tofuseal/tofuseal/steps/purge"
)

func skipFilesFlag(where *leftovers.Options) cli.Flag {
	return list("skip-files", &where.SkipFiles, "leave out the files at or below `PATTERN`, such as test/fixtures")
}

func formerLocationFlag(where *leftovers.Options) cli.Flag {
	return text("from", &where.From, "also the `SOURCE` that the state was migrated from: a URL, or a file that holds a backend block")
}

func (in *invocation) audit() *cli.Command {
	var step auditstep.Step
	command := in.step(helpers, &step, "find the plaintext that encryption leaves behind, and the secrets to rotate",
		"tofuseal audit ./... --format sarif",
		flags{
			text("format", &in.format, "the report's `FORMAT`: table (the default), json, markdown or sarif"),
			list("ignore", &step.Ignore, "accept the findings of `RULE`: "+audit.RuleNames()),
			skipFilesFlag(&step.Where), formerLocationFlag(&step.Where),
		}, in.keyFlags(opening), in.backupDirFlag())
	command.Before = func(*cli.Context) error {
		if !slices.Contains([]string{"", "table", "json", "markdown", "sarif"}, in.format) {
			return fmt.Errorf("--format takes table, json, markdown or sarif, not %q", in.format)
		}
		in.json = in.json || in.format == "json"
		return nil
	}
	return command
}

func (in *invocation) purge() *cli.Command {
	var step purge.Step
	command := in.step(single, &step, "back up and delete the plaintext copies that audit finds; without --yes, list them", "tofuseal purge --yes",
		flags{
			consent("yes", &step.Yes, "back up and delete the copies, in place of listing them"),
			consent("fences", &step.Fences, "purge the fences whose destination is verified, and nothing else"),
			typedOnly(list("adopt", &step.Where.Adopt, "take copies with this earlier `LINEAGE` for the stack's own")),
			list("ignore", &step.Ignore, "accept what the store keeps, by audit's `RULE`: unread-copy, replicated-state or plaintext-history"),
			skipFilesFlag(&step.Where), typedOnly(formerLocationFlag(&step.Where)),
		}, in.lockTimeoutFlag(), in.keyFlags(opening), in.backupDirFlag(), in.backupKeyFlag(), in.plaintextFlag(), in.dryRunFlag())
	command.Before = func(*cli.Context) error {
		in.onlyLists = !step.Yes
		return nil
	}
	return command
}

func (in *invocation) writeAudit(found *audit.Report) error {
	if in.format == "markdown" || in.format == "sarif" {
		fmt.Fprintln(in.stderr, found.Summary())
	}
	switch in.format {
	case "markdown":
		return in.print(ci.Defuse, found.WriteMarkdown)
	case "sarif":
		root, inGit := git.Root(".")
		if !inGit {
			root = disk.Real(".")
		}
		return in.print(ci.DefuseJSON, func(w io.Writer) error { return found.WriteSARIF(w, root) })
	}
	return in.print(ci.Defuse, found.WriteTable)
}

// sayWhatRemains has the last word, so that a rollout does not look finished too soon.
func (in *invocation) sayWhatRemains(r *report.Report) {
	listed := func(result *report.Result) bool { return result.Outcome == report.WouldChange }
	switch {
	case r.Command == "retire":
		in.sayWhatToKeep(r)
	case r.Remaining != nil:
		fmt.Fprintf(in.stderr, "\n%s\n", r.Remaining)
	case in.onlyLists && slices.ContainsFunc(r.Results, listed):
		fmt.Fprintln(in.stderr, "Nothing was deleted. With --yes, each of these is encrypted into a backup and then deleted.")
	}
}
