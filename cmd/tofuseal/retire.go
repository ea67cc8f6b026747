package main

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/steps/retire"
)

func (in *invocation) retire() *cli.Command {
	var step retire.Step
	return in.step(single, &step, "list what still needs an old key or key version; with --yes, move the copies to a key that stays",
		"tofuseal retire ./... --yes",
		flags{
			consent("yes", &step.Yes, "re-encrypt the backups and move the old versions into backups, in place of listing them"),
			typedOnly(text("old-key", &in.options.Keys.OldKey, "ask about this `KEY` alone, which may be a recovery key")),
			typedOnly(list("adopt", &step.Where.Adopt, "take copies with this earlier `LINEAGE` for the stack's own")),
			typedOnly(skipFilesFlag(&step.Where)), typedOnly(formerLocationFlag(&step.Where)),
			consent("last-location", &in.options.LastLocation, "no location that this run could not check needs an old key"),
			consent("ignore-readers", &in.options.IgnoreReaders, "no reader that this run could not evaluate needs an old key"),
			consent("allow-unmerged", &in.options.AllowUnmerged, "do not look at the default branch"),
			text("base", &in.options.Base, "the git `REF` that everybody runs from (default: the remote's default branch)"),
		}, in.lockTimeoutFlag(), in.keyFlags(opening), in.backupDirFlag(), in.backupKeyFlag(), in.dryRunFlag())
}

// sayWhatToKeep ends a run that found nothing with what that does and does not mean.
func (in *invocation) sayWhatToKeep(r *report.Report) {
	for _, result := range r.Results {
		if r.Err() == nil && result.Stack == "" && result.Hint != "" {
			fmt.Fprintf(in.stderr, "\nDone: %s.\n%s\n", result.Message, report.Lines(result.Hint))
		}
	}
}
