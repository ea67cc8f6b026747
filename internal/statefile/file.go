// Package statefile reads and writes the bytes of states, plans and envelopes.
// It scans a document once and never builds a tree of it.
package statefile

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/internal/text"
)

// Kind is what a file holds.
type Kind int

const (
	// State is a plaintext state.
	State Kind = iota + 1
	// Plan is a plaintext plan, which is a ZIP archive.
	Plan
	// Envelope is an encrypted state or plan.
	Envelope
	// Opaque is anything else. Parse never returns it.
	Opaque
)

// File is a parsed document. It is never changed; edits return another.
type File struct {
	Kind Kind
	// Bytes is the document in UTF-8, and otherwise as it was stored.
	Bytes []byte
	// Serial and Lineage of an envelope are only its claim, until it is opened.
	Serial  uint64
	Lineage string
	// MovedTo is the location that the fence names, if there is one.
	MovedTo string
	// Meta is an envelope's key metadata, by the name that it is stored under.
	Meta map[string][]byte
	// Blank is true for a plaintext state with no resources and no outputs.
	Blank bool
	// Tombstone is true for a fence whose content was purged. PurgedSerial was that content's.
	Tombstone    bool
	PurgedSerial uint64

	serial, writer, ciphertext span
	holdsOpaque                bool
}

// span is the place of a top-level value in Bytes. The zero span is absent.
type span struct{ start, end int }

func (s span) present() bool { return s.end > 0 }

func (f *File) at(s span) []byte { return f.Bytes[s.start:s.end] }

func damaged(format string, a ...any) *fault.Error { return fault.New(fault.Damaged, format, a...) }

// Parse recognises a state, a plan or an envelope. Anything else, zero bytes
// included, is fault.Damaged. Errors never quote the content.
func Parse(data []byte) (*File, error) {
	if bytes.HasPrefix(data, []byte("PK\x03\x04")) {
		return &File{Kind: Plan, Bytes: data}, nil
	}
	if bytes.HasPrefix(data, []byte("tfstate\x01")) {
		return nil, fault.New(fault.Unsupported, "it is a state in the binary format of the first Terraform versions").
			WithHint("OpenTofu cannot read it either. Terraform 0.6 can convert it.")
	}
	// Decoding copies, which is the largest cost for a file that needs none.
	if !bytes.HasPrefix(data, []byte("{")) {
		var err error
		if data, err = text.Decode(data); err != nil {
			return nil, damaged("it is not valid text")
		}
	}
	fields, err := scan(data)
	if err != nil {
		return nil, err
	}
	f := &File{Bytes: data, serial: fields["serial"]}
	if string(f.at(f.serial)) == "null" {
		f.serial = span{}
	}
	if f.serial.present() {
		if f.Serial, err = strconv.ParseUint(string(f.at(f.serial)), 10, 64); err != nil {
			return nil, damaged("its serial is not a whole number")
		}
	}
	f.Lineage = f.stringAt(fields["lineage"])
	if f.stringAt(fields["encryption_version"]) != "" {
		err = f.readEnvelope(fields)
	} else {
		err = f.readState(fields)
	}
	if err != nil {
		return nil, err
	}
	return f, nil
}

const rewriteHint = "OpenTofu reads it. Have tofu write it anew, as its next apply that changes anything does."

func (f *File) readState(fields map[string]span) error {
	f.Kind, f.writer = State, fields["terraform_version"]
	version := string(f.at(fields["version"]))
	// A fence and a new serial replace these two values in place.
	complete := f.serial.present() && bytes.HasPrefix(f.at(f.writer), []byte(`"`))
	// Other programs' JSON has a version too.
	stateLike := f.serial.present() || f.writer.present() || f.Lineage != "" ||
		fields["modules"].present() || fields["resources"].present() || fields["outputs"].present()
	switch {
	case fields["backend"].present() && !f.hasResources(fields):
		return damaged("it is tofu's record of backend settings, not a state")
	case !stateLike || version == "" || !complete && !slices.Contains([]string{"1", "2", "3", "4"}, version):
		return damaged("it is JSON, but not a state")
	case version == "1" || version == "2":
		return fault.New(fault.Unsupported, "it is a state of the old format version %s", version).WithHint(rewriteHint)
	case !complete:
		return fault.New(fault.Unsupported, "it is a state with no serial or no terraform_version").WithHint(rewriteHint)
	case version != "3" && version != "4":
		return fault.New(fault.Unsupported, "it is not a state of format version 3 or 4")
	}
	_, f.MovedTo, _ = strings.Cut(f.stringAt(f.writer), fenceMarker)
	f.Blank = !f.hasResources(fields)
	if purged := fields[purgedField]; purged.present() {
		f.Tombstone = true
		f.PurgedSerial, _ = strconv.ParseUint(string(f.at(purged)), 10, 64)
	}
	return nil
}

func (f *File) hasResources(fields map[string]span) bool {
	for _, name := range []string{"resources", "outputs"} {
		if value := f.at(fields[name]); len(bytes.TrimLeft(value, "[]{} \t\r\n")) > 0 && string(value) != "null" {
			return true
		}
	}
	return fields["modules"].present() && version3HasResources(f.at(fields["modules"]))
}

// stringAt returns "" for anything but a string.
func (f *File) stringAt(s span) string {
	unquoted, err := jsontext.AppendUnquote(nil, f.at(s))
	if err != nil {
		return ""
	}
	return string(unquoted)
}

// scan validates the document and finds its top-level values. Names are folded
// and the last one wins, as in the decoder that tofu uses.
func scan(data []byte) (map[string]span, error) {
	decoder := newDecoder(data)
	token, err := decoder.ReadToken()
	if errors.Is(err, io.EOF) {
		return nil, damaged("it is empty")
	}
	if err != nil || token.Kind() != '{' {
		return nil, damaged("it is not a state, a plan or an encrypted one")
	}
	fields := map[string]span{}
	for {
		if token, err = decoder.ReadToken(); err != nil {
			return nil, syntaxError(err, len(data))
		}
		if token.Kind() == '}' {
			break
		}
		name := strings.ToLower(token.String())
		value, err := decoder.ReadValue()
		if err != nil {
			return nil, syntaxError(err, len(data))
		}
		end := int(decoder.InputOffset())
		fields[name] = span{end - len(value), end}
	}
	if end := decoder.InputOffset(); len(bytes.TrimLeft(data[end:], " \t\r\n")) > 0 {
		return nil, damaged("other data follows its JSON, from byte %d", end)
	}
	return fields, nil
}

// newDecoder reads in place: jsontext does not copy from a bytes.Buffer.
func newDecoder(data []byte) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

func syntaxError(err error, size int) error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case !ok || errors.Is(err, io.ErrUnexpectedEOF):
		return damaged("it is truncated: the JSON stops after %d bytes", size)
	case strings.Contains(syntax.Err.Error(), "max depth"):
		return fault.New(fault.TooLarge, "its JSON is nested deeper than the limit of %d levels", limits.Nesting)
	}
	return damaged("its JSON is invalid at byte %d", syntax.ByteOffset)
}

// replace returns f with another value at s, and every later span moved along.
func (f *File) replace(s span, value []byte) *File {
	edited := *f
	edited.Bytes = Parts{f.Bytes[:s.start], value, f.Bytes[s.end:]}.Join(0, 0)
	growth := len(edited.Bytes) - len(f.Bytes)
	for _, other := range []*span{&edited.serial, &edited.writer, &edited.ciphertext} {
		if other.start > s.start {
			other.start += growth
		}
		if other.end >= s.end {
			other.end += growth
		}
	}
	return &edited
}
