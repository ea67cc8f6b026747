package leftovers

import (
	"cmp"
	"slices"

	"github.com/tofuseal/tofuseal/internal/audit"
	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/state"
)

// liveFacts are what is known of the live state.
type liveFacts struct {
	lineage string
	serial  uint64
	// contentSince is the serial since which only tofuseal has written it. Those writes
	// raise the serial, and so make a copy from a failed apply look older than it is.
	contentSince uint64
	// traced is set if the backups lead from the live state back to its last plaintext.
	traced bool
}

// traceBack follows the backups, oldest first in listed, back from the digest of the stored bytes.
func traceBack(live state.Snapshot, digest string, listed []backups.Backup) liveFacts {
	f := liveFacts{lineage: live.Lineage, serial: live.Serial, contentSince: live.Serial}
	for _, backup := range slices.Backward(listed) {
		if backup.ReplacedBy == digest {
			digest = cmp.Or(backup.Source, backup.SHA256)
			f.contentSince = backup.Serial
			f.traced = backup.Form == backups.Sealed && backup.Source == ""
		}
	}
	return f
}

// verdict says whether a copy may go.
type verdict int

const (
	mayGo verdict = iota
	// mayGoIfEqual is a copy that may go only if it has the live state's outputs and resources.
	mayGoIfEqual
	newer
	foreign
)

// decide takes the lineages that the user has adopted. errored is for the file that tofu writes when
// it cannot store an apply: without the backups, its lower serial may be no more than the work of rotations.
func decide(live liveFacts, c audit.Copy, adopted []string, errored bool) verdict {
	isState := c.Form == audit.State || c.Form == audit.Fragment
	own := c.Lineage == live.lineage
	switch {
	case !own && !slices.Contains(adopted, c.Lineage) && (isState || c.Lineage != ""):
		return foreign
	case own && c.Serial > live.serial:
		return newer
	case own && isState && c.Serial >= live.contentSince, errored && !live.traced:
		return mayGoIfEqual
	}
	return mayGo
}

// AnotherLineage is why a copy that is not the stack's own stays.
func AnotherLineage(lineage string) error {
	if lineage == "" {
		return fault.New(fault.LineageMismatch, "nothing shows that it is this stack's")
	}
	return fault.New(fault.LineageMismatch, "it has the lineage %q; --adopt takes that for this stack's", lineage)
}
