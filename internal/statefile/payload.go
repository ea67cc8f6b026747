package statefile

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"strconv"
)

// WithSerial returns a plaintext state that differs in its serial alone.
func (f *File) WithSerial(serial uint64) *File {
	if serial == f.Serial {
		return f
	}
	edited := f.replace(f.serial, strconv.AppendUint(nil, serial, 10))
	edited.Serial = serial
	return edited
}

// SameButSerial reports whether two plaintext states are equal byte for byte,
// apart from their serials and the white space around them.
func (f *File) SameButSerial(other *File) bool {
	return bytes.Equal(f.beforeSerial(), other.beforeSerial()) && bytes.Equal(f.afterSerial(), other.afterSerial())
}

// ContentDigest is equal for states that are SameButSerial, which then need not be in memory together.
type ContentDigest [2][sha256.Size]byte

// ContentDigest is for a plaintext state.
func (f *File) ContentDigest() ContentDigest {
	return ContentDigest{sha256.Sum256(f.beforeSerial()), sha256.Sum256(f.afterSerial())}
}

func (f *File) beforeSerial() []byte { return bytes.TrimSpace(f.Bytes[:f.serial.start]) }

func (f *File) afterSerial() []byte { return bytes.TrimSpace(f.Bytes[f.serial.end:]) }

// version3HasResources takes what it cannot read for content, which is the safe side.
func version3HasResources(modules []byte) bool {
	var decoded []struct{ Outputs, Resources map[string]struct{} }
	if json.Unmarshal(modules, &decoded) != nil {
		return true
	}
	for _, module := range decoded {
		if len(module.Outputs)+len(module.Resources) > 0 {
			return true
		}
	}
	return false
}
