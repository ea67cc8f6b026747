package reencrypt

import (
	"time"

	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/keyproviders"
)

// facts are what decides about an encrypted state.
type facts struct {
	underPrimary bool
	openedWith   string
	// justWritten is set if an earlier step of this run wrote the state.
	justWritten bool
	version     keyproviders.VersionStatus
	// written is zero if the store keeps no times. writtenAfter then stands in, if a backup tells it.
	written, writtenAfter time.Time
}

// decide says why a state has to be rewritten, or "" if it does not.
func (step Step) decide(f facts, now time.Time) string {
	switch {
	case !f.underPrimary:
		return "was under " + f.openedWith
	case f.justWritten:
		return ""
	case f.version == keyproviders.Outdated:
		return "was under an older version or settings of its key"
	case step.OlderThan == 0:
		return ""
	case f.written.IsZero() && now.Sub(f.writtenAfter) > step.OlderThan:
		return "neither the store nor a backup tells its age"
	case !f.written.IsZero() && now.Sub(f.written) > step.OlderThan:
		return "was last written on " + f.written.UTC().Format(time.DateOnly)
	}
	return ""
}

// writtenAfter is the time of the newest backup of an earlier serial: the state is no older than that.
func writtenAfter(listed []backups.Backup, live state.Snapshot) (newest time.Time) {
	for _, backup := range listed {
		if backup.Origin == "" && backup.Lineage == live.Lineage && backup.Serial < live.Serial && backup.Time.After(newest) {
			newest = backup.Time
		}
	}
	return newest
}
