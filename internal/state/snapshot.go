package state

import (
	"bytes"
	"strings"
	"time"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fence"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

// Snapshot is what one read of a state showed.
type Snapshot struct {
	Exists, Encrypted bool
	// Blank is a state with no resource and no output, and Tombstone a fence that purge has emptied.
	Blank, Tombstone bool
	// Foreign is set for an object that is some other kind of file.
	Foreign bool
	// Problem says why what exists cannot be used.
	Problem error
	// Lineage and Serial are known for an envelope from OpenTofu 1.7 only once it has been opened.
	Lineage string
	Serial  uint64
	// MovedTo is set for a fence.
	MovedTo  string
	KeyNames []string
	// Meta is the keys' metadata, by those names.
	Meta map[string][]byte
	// Replicated is as in backends.Object.
	Replicated string
	Modified   time.Time
	Size       int64
}

// Exposes reports whether what is stored is a plaintext state with anything in it.
func (s Snapshot) Exposes() bool { return s.Exists && s.Problem == nil && !s.Encrypted && !s.Blank }

// Content is a snapshot with its bytes.
type Content struct {
	Snapshot
	// Stored is nil if nothing exists, and opaque if it does not parse.
	Stored *statefile.File
}

// Describe returns the facts of a file, as if a store with those traits held it.
func Describe(file *statefile.File, store backends.Traits) Snapshot {
	return Snapshot{
		Exists: true, Encrypted: file.Kind == statefile.Envelope, Blank: file.Blank, Tombstone: file.Tombstone,
		Lineage: file.Lineage, Serial: fence.Serial(file, store), MovedTo: file.MovedTo, KeyNames: file.KeyNames(), Meta: file.Meta,
		Size: int64(len(file.Bytes)),
	}
}

// isForeign reports whether neither its name nor its start makes a file look like a damaged state.
func isForeign(file *statefile.File, location string) bool {
	head := file.Bytes[:min(len(file.Bytes), 512)]
	return file.Kind == statefile.Opaque && !strings.Contains(location, "tfstate") &&
		!bytes.Contains(head, []byte(`"lineage"`)) && !bytes.Contains(head, []byte(`"terraform_version"`))
}
