package statefile

import (
	"bytes"
	"strconv"

	"github.com/tofuseal/tofuseal/internal/limits"
)

// Parts are a document that has not been copied into one piece.
type Parts [][]byte

// PartsWith returns the document as WithSerial would make it.
func (f *File) PartsWith(serial uint64) Parts {
	if serial == f.Serial {
		return Parts{f.Bytes}
	}
	return Parts{f.Bytes[:f.serial.start], strconv.AppendUint(nil, serial, 10), f.Bytes[f.serial.end:]}
}

// Size is that of the whole document.
func (p Parts) Size() (size int) {
	for _, part := range p {
		size += len(part)
	}
	return size
}

// Join returns the parts after lead zero bytes, in a buffer of at least that capacity.
func (p Parts) Join(lead, capacity int) []byte {
	joined := limits.Buffer(max(lead+p.Size(), capacity))[:lead]
	for _, part := range p {
		joined = append(joined, part...)
	}
	return joined
}

// Equal reports whether the parts make up data.
func (p Parts) Equal(data []byte) bool {
	for _, part := range p {
		var found bool
		if data, found = bytes.CutPrefix(data, part); !found {
			return false
		}
	}
	return len(data) == 0
}
