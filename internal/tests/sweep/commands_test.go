package sweep

import (
	"slices"

	"github.com/tofuseal/tofuseal/internal/leftovers"
	"github.com/tofuseal/tofuseal/pipelines"
	"github.com/tofuseal/tofuseal/steps"
	"github.com/tofuseal/tofuseal/steps/backup"
	"github.com/tofuseal/tofuseal/steps/decrypt"
	"github.com/tofuseal/tofuseal/steps/dropfallback"
	"github.com/tofuseal/tofuseal/steps/encrypt"
	"github.com/tofuseal/tofuseal/steps/migrate"
	"github.com/tofuseal/tofuseal/steps/purge"
	"github.com/tofuseal/tofuseal/steps/reencrypt"
	"github.com/tofuseal/tofuseal/steps/restore"
	"github.com/tofuseal/tofuseal/steps/retire"
	"github.com/tofuseal/tofuseal/steps/unlock"
	"github.com/tofuseal/tofuseal/steps/verifylineage"
)

// flags are those of all the commands that the sweep runs.
type flags struct {
	Key, KeyName, BackupKey       string
	ToWorkspace                   string
	Fences                        bool
	Workspaces, Environments      []string
	LastLocation, Force, Pin, Yes bool
	To, From, LockID, At          string
	Keep                          int
}

func (f flags) options() pipelines.Options {
	return pipelines.Options{
		Keys: pipelines.Keys{Key: f.Key, KeyName: f.KeyName, BackupKey: f.BackupKey}, Workspaces: f.Workspaces, LastLocation: f.LastLocation,
		Environments: f.Environments,
	}
}

// command is a command's name, as the binary takes it.
type command string

func (c command) pipeline(f flags) pipelines.Pipeline {
	move := migrate.Step{To: f.To, ToWorkspace: f.ToWorkspace, Force: f.Force}
	switch c {
	case "run encrypt":
		return pipelines.Encrypt(verifylineage.Step{}, encrypt.Step{})
	case "run rotate":
		return pipelines.Rotate(verifylineage.Step{}, reencrypt.Step{})
	case "run migrate":
		return pipelines.Migrate(verifylineage.Step{}, move)
	}
	all := []steps.Step{
		backup.Step{Keep: f.Keep}, verifylineage.Step{Pin: f.Pin}, encrypt.Step{}, reencrypt.Step{}, dropfallback.Step{}, decrypt.Step{},
		restore.Step{From: f.From, Force: f.Force}, move, purge.Step{Fences: f.Fences, Yes: f.Yes}, retire.Step{Yes: f.Yes, Where: leftovers.Options{From: f.From}},
		unlock.Step{ID: f.LockID, At: f.At},
	}
	pipeline := pipelines.Single(all[slices.IndexFunc(all, func(step steps.Step) bool { return step.Name() == string(c) })])
	pipeline.CountsPlaintext = c == "encrypt-with-fallback"
	return pipeline
}
