// Package lineage compares a state with what pins, backups and other references say it should be.
package lineage

import (
	"time"

	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/pins"
)

// RepinHint is for a state that may rightly have changed.
const RepinHint = "If what is there now is right, record it with `tofuseal verify-lineage --pin`."

// Reference is something that says what a state should be.
type Reference struct {
	What, Lineage string
	// Serial is the lowest that is allowed.
	Serial uint64
}

// OfPin returns what a pin says.
func OfPin(pin pins.Pin) Reference { return Reference{"the pin", pin.Lineage, pin.Serial} }

// OfBackups returns what the backups since a time say, less those that force has overruled. listed has the oldest first.
func OfBackups(listed []backups.Backup, since time.Time) (references []Reference) {
	for _, backup := range listed {
		switch {
		case backup.Displaced:
			references = nil
		case backup.Time.After(since) && backup.Origin == "" && backup.Form != backups.Opaque && backup.Lineage != "":
			references = append(references, Reference{"the backup " + backup.Path, backup.Lineage, backup.Serial})
		}
	}
	return references
}

// Compare fails if a state has another lineage than a reference, or else a lower serial.
func Compare(lineage string, serial uint64, references ...Reference) error {
	const hint = "Nothing was changed. If the state was replaced by mistake, `tofuseal restore` lists its backups. " + RepinHint
	for _, r := range references {
		if lineage != r.Lineage {
			return fault.New(fault.LineageMismatch, "the state has the lineage %q, but %s has %q", lineage, r.What, r.Lineage).WithHint(hint)
		}
	}
	for _, r := range references {
		if serial < r.Serial {
			return fault.New(fault.SerialRegressed, "the state has the serial %d, but %s has %d", serial, r.What, r.Serial).WithHint(hint)
		}
	}
	return nil
}
