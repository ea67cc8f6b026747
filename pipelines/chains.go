package pipelines

import (
	"github.com/tofuseal/tofuseal/steps"
	"github.com/tofuseal/tofuseal/steps/dropfallback"
	"github.com/tofuseal/tofuseal/steps/encrypt"
	"github.com/tofuseal/tofuseal/steps/migrate"
	"github.com/tofuseal/tofuseal/steps/reencrypt"
	"github.com/tofuseal/tofuseal/steps/verifydecrypt"
	"github.com/tofuseal/tofuseal/steps/verifylineage"
)

// Encrypt takes plaintext states all the way to enforced encryption.
func Encrypt(check verifylineage.Step, step encrypt.Step) Pipeline {
	check.Optional = true
	pipeline := chain("run encrypt",
		check,
		step, // Edits the configuration and the readers; backs up and encrypts each plaintext state.
		reencrypt.Step{ConfigOnly: step.ConfigOnly}, // Backs up and rewrites those that were under another key.
		dropfallback.Step{},                         // Only checks here. It edits last, if the next step passes too.
		verifydecrypt.Step{},
	)
	pipeline.ChecksPermissions = true
	return pipeline
}

// Rotate puts states under a new key or key version, and drops the old one from the configuration.
func Rotate(check verifylineage.Step, step reencrypt.Step) Pipeline {
	check.Optional = true
	return chain("run rotate",
		check,
		step,                // Edits the configuration and the readers; backs up and rewrites each state.
		dropfallback.Step{}, // Only checks here. It edits last, if the next step passes too.
		verifydecrypt.Step{},
	)
}

// Migrate moves states to another backend, and verifies them there.
func Migrate(check verifylineage.Step, step migrate.Step) Pipeline {
	check.Optional = true
	return chain("run migrate",
		check,
		step,  // Backs up, copies and fences each state; then edits the readers, the pins and the backend block.
		check, // At the destination, as is the next.
		verifydecrypt.Step{AllowPlaintext: true, AllowFallback: true},
	)
}

func chain(name string, links ...steps.Step) Pipeline {
	return Pipeline{Name: name, Steps: links, ReportsBackups: true, CountsPlaintext: true}
}
