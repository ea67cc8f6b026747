package statefile

import (
	"encoding/json"
	"fmt"
	"strings"
)

// The marker spoils a version string, so tofu refuses the file and prints the text.
const fenceMarker = " MOVED to "

// Fenced returns a state or envelope that names the location it moved to.
func (f *File) Fenced(location string) *File { return f.withFence(fenceMarker+location, location) }

// Unfenced returns the file as it was before it was fenced.
func (f *File) Unfenced() *File {
	if f.MovedTo == "" {
		return f
	}
	return f.withFence("", "")
}

func (f *File) withFence(suffix, location string) *File {
	version, _, _ := strings.Cut(f.stringAt(f.writer), fenceMarker)
	quoted, _ := json.Marshal(version + suffix) // A string always encodes.
	edited := f.replace(f.writer, quoted)
	edited.MovedTo = location
	return edited
}

// purgedField tells a tombstone fence from that of a state which really was empty.
const purgedField = "tofuseal_purged_serial"

// AsTombstone returns a fenced plaintext state's fence with no content. heldSerial
// is the serial that the state had when it moved.
func (f *File) AsTombstone(heldSerial uint64) (*File, error) {
	lineage, _ := json.Marshal(f.Lineage) // A string always encodes.
	return Parse(fmt.Appendf(nil, `{"version":4,"terraform_version":%s,"serial":%d,"lineage":%s,%q:%d,"outputs":{},"resources":[]}`+"\n",
		f.at(f.writer), f.Serial, lineage, purgedField, heldSerial))
}
