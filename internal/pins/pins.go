// Package pins reads and writes tofuseal.lock.json, which records the lineage
// that each of a stack's states must have.
package pins

import (
	"cmp"
	"slices"
	"time"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/versioned"
)

// FileName is the file's name in a stack's directory.
const FileName = "tofuseal.lock.json"

const formatVersion = 1

// Pin is what one state must be.
type Pin struct {
	// Location is a URL, or a path from the stack's directory.
	Location string `json:"location"`
	// Server tells apart equal locations on different servers.
	Server    string `json:"server,omitempty"`
	Workspace string `json:"workspace"`
	Lineage   string `json:"lineage"`
	// Serial is the lowest that is allowed.
	Serial uint64 `json:"serial"`
	// Time overrules the backups that were taken before it.
	Time time.Time `json:"time,omitzero"`
}

// Pins are those of one stack, in all its locations.
type Pins []Pin

// File is the whole document.
type File struct {
	FormatVersion int           `json:"format_version"`
	Pins          Pins          `json:"pins"`
	Sources       Sources       `json:"sources,omitempty"`
	Environments  []Environment `json:"environments,omitempty"`
}

// Parse reads the file. name is for messages.
func Parse(data []byte, name string) (File, error) {
	parsed, err := versioned.Decode[File](data, name, formatVersion)
	if err == nil && slices.ContainsFunc(parsed.Pins, func(pin Pin) bool { return pin.Location == "" || pin.Workspace == "" }) {
		err = fault.New(fault.Damaged, "%s has a pin with no location or workspace", name)
	}
	if fault.Is(err, fault.Damaged) {
		return File{}, fault.New(fault.Config, "%w", err).WithHint("Get it back from version control, or remove it and run `tofuseal verify-lineage --pin`.")
	}
	return parsed, err
}

// Encode returns the file's content, in an order that keeps diffs small.
func (f File) Encode() ([]byte, error) {
	sorted := append(Pins{}, f.Pins...)
	slices.SortFunc(sorted, func(a, b Pin) int {
		return cmp.Or(cmp.Compare(a.Location, b.Location), cmp.Compare(a.Server, b.Server))
	})
	environments := slices.SortedFunc(slices.Values(f.Environments), func(a, b Environment) int { return cmp.Compare(a.Name, b.Name) })
	return versioned.Encode(File{formatVersion, sorted, f.Sources, environments})
}

// Find returns the pin of a location. One server can have several addresses, as
// from inside and outside a cluster, so the server only chooses among several pins.
func (p Pins) Find(location, server string) (found Pin, ok bool) {
	for _, pin := range p {
		if pin.Location == location && (!ok || pin.Server == server) {
			found, ok = pin, true
		}
	}
	return found, ok
}

// With returns the pins with pin in place of any for the same state.
func (p Pins) With(pin Pin) Pins {
	return append(slices.DeleteFunc(slices.Clone(p), func(old Pin) bool {
		return old.Location == pin.Location && (old.Server == pin.Server || old.Lineage == pin.Lineage)
	}), pin)
}

// Without returns the pins less that one.
func (p Pins) Without(pin Pin) Pins {
	return slices.DeleteFunc(slices.Clone(p), func(old Pin) bool { return old.Location == pin.Location && old.Server == pin.Server })
}
