package statefile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/segmentio/asm/base64"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/limits"
)

const envelopeVersion = "v0"

func (f *File) readEnvelope(fields map[string]span) error {
	f.Kind, f.writer, f.ciphertext = Envelope, fields["encryption_version"], fields["encrypted_data"]
	version, movedTo, _ := strings.Cut(f.stringAt(f.writer), fenceMarker)
	f.MovedTo = movedTo
	if version != envelopeVersion {
		return fault.New(fault.Unsupported, "its encryption_version is not %q", envelopeVersion).
			WithHint("A newer OpenTofu may have written it. Upgrade tofuseal.")
	}
	if meta := fields["meta"]; meta.present() && json.Unmarshal(f.at(meta), &f.Meta) != nil {
		return damaged("its key metadata is not valid")
	}
	if !bytes.HasPrefix(f.at(f.ciphertext), []byte(`"`)) {
		return damaged("it has no encrypted_data")
	}
	return nil
}

// NewEnvelope wraps what a method made of payload, exactly as tofu does. It leaves ciphertext alone.
func NewEnvelope(payload *File, meta map[string][]byte, ciphertext []byte) (*File, error) {
	draft, err := NewDraft(payload, meta)
	if err != nil {
		return nil, err
	}
	return draft.Fill(slices.Clip(ciphertext))
}

// Draft is an envelope with no encrypted data yet.
type Draft struct{ empty *File }

// NewDraft takes the kind, the serial and the lineage from payload.
func NewDraft(payload *File, meta map[string][]byte) (Draft, error) {
	head := struct {
		Serial  *uint64           `json:"serial,omitempty"`
		Lineage *string           `json:"lineage,omitempty"`
		Meta    map[string][]byte `json:"meta"`
	}{Meta: map[string][]byte{}}
	maps.Copy(head.Meta, meta)
	if payload.Kind == State {
		head.Serial, head.Lineage = &payload.Serial, &payload.Lineage
	}
	// Parsing the envelope while it is empty finds the spans without scanning the data.
	encoded, err := json.Marshal(head)
	if err != nil {
		return Draft{}, err
	}
	empty, err := Parse(append(encoded[:len(encoded)-1], `,"encrypted_data":"","encryption_version":"`+envelopeVersion+`"}`...))
	return Draft{empty}, err
}

// Size is that of the envelope around so many bytes of ciphertext.
func (d Draft) Size(ciphertext int) int {
	return len(d.empty.Bytes) + base64.StdEncoding.EncodedLen(ciphertext)
}

// Fill returns the envelope. It overwrites ciphertext, and needs no other buffer if that has the capacity for it.
func (d Draft) Fill(ciphertext []byte) (*File, error) {
	size := d.Size(len(ciphertext))
	if err := limits.CheckSize(int64(size)); err != nil {
		return nil, fmt.Errorf("once encrypted, %w", err)
	}
	f, inside, growth := *d.empty, d.empty.ciphertext.start+1, size-len(d.empty.Bytes)
	f.Bytes = slices.Grow(ciphertext, size-len(ciphertext))[:size]
	if err := encodeInPlace(f.Bytes, len(ciphertext), inside); err != nil {
		return nil, err
	}
	copy(f.Bytes, d.empty.Bytes[:inside])
	copy(f.Bytes[inside+growth:], d.empty.Bytes[inside:])
	f.ciphertext.end += growth
	f.writer = span{f.writer.start + growth, f.writer.end + growth}
	return &f, nil
}

// encodeInPlace turns the first size bytes of buffer into base64 that begins at offset, and checks
// that it decodes again. It starts at the end, so that it overwrites only what it has encoded.
func encodeInPlace(buffer []byte, size, offset int) error {
	const piece = 3 << 11 // Only a multiple of 3 bytes is encoded with no padding.
	raw, decoded := make([]byte, min(size, piece)), make([]byte, min(size, piece)+2)
	for start := size / piece * piece; start >= 0; start -= piece {
		raw := raw[:copy(raw, buffer[start:size])]
		encoded := buffer[offset+start/3*4:][:base64.StdEncoding.EncodedLen(len(raw))]
		base64.StdEncoding.Encode(encoded, raw)
		if n, err := base64.StdEncoding.Decode(decoded, encoded); err != nil || !bytes.Equal(decoded[:n], raw) {
			return damaged("its encrypted_data does not decode to what was encoded")
		}
	}
	return nil
}

// Ciphertext returns an envelope's encrypted_data in a buffer that the caller owns.
func (f *File) Ciphertext() ([]byte, error) {
	encoded := f.Bytes[f.ciphertext.start+1 : f.ciphertext.end-1]
	if bytes.IndexByte(encoded, '\\') >= 0 { // Some JSON tools escape "/" and "+".
		encoded = []byte(f.stringAt(f.ciphertext))
	}
	decoded := limits.Buffer(base64.StdEncoding.DecodedLen(len(encoded)))
	size, err := base64.StdEncoding.Decode(decoded, encoded)
	if err != nil {
		return nil, damaged("its encrypted_data is not valid base64")
	}
	return decoded[:size], nil
}

// Payload parses what an envelope decrypted to, and checks it against the
// envelope's own serial and lineage as tofu does.
func (f *File) Payload(plaintext []byte) (*File, error) {
	if f.holdsOpaque {
		return NewOpaque(plaintext), nil
	}
	payload, err := Parse(plaintext)
	switch {
	case err != nil:
		return nil, fault.New(fault.ReasonOf(err), "it decrypts, but not to a state: %w", err)
	case payload.Kind == Envelope:
		return nil, damaged("it decrypts to another encrypted file")
	// On a store whose serials must rise, a fence takes the next one.
	case f.serial.present() && f.Serial != payload.Serial && (f.MovedTo == "" || f.Serial != payload.Serial+1):
		return nil, damaged("its serial is %d outside the encryption and %d inside", f.Serial, payload.Serial)
	case f.Lineage != "" && f.Lineage != payload.Lineage:
		return nil, damaged("its lineage is %q outside the encryption and %q inside", f.Lineage, payload.Lineage)
	}
	return payload, nil
}

// KeyNames returns the names that an envelope's metadata is stored under, in order.
func (f *File) KeyNames() []string { return slices.Sorted(maps.Keys(f.Meta)) }

// NewOpaque takes bytes that are no state, so that they can be sealed all the same.
func NewOpaque(data []byte) *File { return &File{Kind: Opaque, Bytes: data} }

// HoldingOpaque returns an envelope whose payload is not expected to parse.
func (f *File) HoldingOpaque() *File {
	marked := *f
	marked.holdsOpaque = true
	return &marked
}
