// Package audit finds the plaintext that encryption leaves behind, and names the
// secrets in it. Nothing that it returns or prints holds a secret's value.
package audit

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"slices"
	"strconv"

	"github.com/tofuseal/tofuseal/internal/jsonwalk"
	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/internal/statefile"
	"github.com/tofuseal/tofuseal/internal/text"
)

// Form is what a copy is, in the words of a report.
type Form string

// The forms that Examine knows.
const (
	State     Form = "plaintext state"
	Fragment  Form = "damaged plaintext state"
	Plan      Form = "plaintext plan"
	Rendering Form = "output of tofu show -json"
	Encrypted Form = "encrypted file"
)

// Copy describes a file or a stored version. It holds no content.
type Copy struct {
	Form Form
	// Lineage and Serial of a plan are those of the state that it was made from.
	Lineage string
	Serial  uint64
	MovedTo string
	// Blank is true for a state with no resources and no outputs.
	Blank bool
	// KeyNames are the names that an encrypted file's metadata is stored under.
	KeyNames []string
	// Meta is that metadata.
	Meta    map[string][]byte
	Secrets []Secret
}

// Exposes reports whether the copy has anything readable in it.
func (c Copy) Exposes() bool { return c.Form != Encrypted && !c.Blank }

// headSize is how much of a file decides whether the rest is read.
const headSize = 4096

var gzipMagic = []byte{0x1f, 0x8b}

// mayBeCopy tells from the first headSize bytes whether a file may be a plaintext copy.
func mayBeCopy(head []byte) bool {
	if bytes.HasPrefix(head, gzipMagic) {
		head = expand(head, headSize)
	}
	if isPlan(head) {
		return true
	}
	head, _ = text.Decode(head)
	if !bytes.HasPrefix(bytes.TrimLeft(head, " \t\r\n"), []byte("{")) {
		return false
	}
	// With its keys sorted, a document starts with a long value rather than with these.
	telling := false
	for name := range jsonwalk.New(head).Members() {
		if name == "encrypted_data" {
			return false
		}
		telling = telling || slices.Contains(tellingNames, name)
	}
	return telling
}

var tellingNames = []string{
	"terraform_version", "lineage", "format_version",
	"outputs", "resources", "modules", "check_results", "checks", "configuration",
}

// isPlan looks at the name of an archive's first entry.
func isPlan(data []byte) bool {
	const nameOffset = 30
	return bytes.HasPrefix(data, []byte("PK\x03\x04")) && bytes.HasPrefix(data[min(nameOffset, len(data)):], []byte("tfplan"))
}

// expand returns as much of a gzip stream as is whole.
func expand(compressed []byte, limit int64) []byte {
	reader, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return nil
	}
	data, _ := io.ReadAll(io.LimitReader(reader, limit))
	return data
}

// readable undoes compression and other text encodings.
func readable(data []byte) []byte {
	if bytes.HasPrefix(data, gzipMagic) {
		data = expand(data, limits.StateBytes)
	}
	if !bytes.HasPrefix(data, []byte("{")) && !isPlan(data) {
		data, _ = text.Decode(data)
	}
	return data
}

// Examiner is Examine or Recognise.
type Examiner func(data []byte) (Copy, bool)

// Search says which files a scan is for.
type Search struct {
	// mayMatch tells from the first headSize bytes whether the rest is read.
	mayMatch func(head []byte) bool
	match    Examiner
}

// ForPlaintext finds the copies that have anything readable in them.
func ForPlaintext(examine Examiner) Search {
	return Search{mayBeCopy, func(data []byte) (Copy, bool) {
		found, ok := examine(data)
		return found, ok && found.Exposes()
	}}
}

// ForEncrypted finds encrypted states and plans.
func ForEncrypted() Search {
	return Search{mayBeEncrypted, func(data []byte) (Copy, bool) {
		found, _ := Recognise(data)
		return found, found.Form == Encrypted
	}}
}

func mayBeEncrypted(head []byte) bool {
	head = readable(head)
	return bytes.HasPrefix(bytes.TrimLeft(head, " \t\r\n"), []byte("{")) && text.ContainsAny(head, `"meta"`, `"encrypted_data"`)
}

// Parse reads a file that a scan has found, whatever its compression and text encoding.
func Parse(data []byte) (*statefile.File, error) { return statefile.Parse(readable(data)) }

// Examine recognises a copy by its content, and lists its secrets.
func Examine(data []byte) (Copy, bool) {
	var found collector
	c := examine(data, &found)
	c.Secrets = found.found
	return c, c.Form != ""
}

// Recognise is Examine without the secrets, which take most of the time.
func Recognise(data []byte) (Copy, bool) {
	c := examine(data, nil)
	return c, c.Form != ""
}

// examine returns a copy with no Form for anything else. secrets may be nil.
func examine(data []byte, secrets *collector) Copy {
	data = readable(data)
	if isPlan(data) {
		return examinePlan(data, secrets)
	}
	file, err := statefile.Parse(data)
	switch {
	case err != nil:
		return examineOther(data, secrets)
	case file.Kind == statefile.Plan:
		return Copy{} // Some other archive.
	}
	return describe(file, secrets)
}

// Describe is Examine for a state or an envelope that is already parsed.
func Describe(file *statefile.File) Copy {
	var found collector
	c := describe(file, &found)
	c.Secrets = found.found
	return c
}

func describe(file *statefile.File, secrets *collector) Copy {
	c := Copy{Form: State, Lineage: file.Lineage, Serial: file.Serial, MovedTo: file.MovedTo, Blank: file.Blank}
	if file.Kind == statefile.Envelope {
		c.Form, c.KeyNames, c.Meta = Encrypted, file.KeyNames(), file.Meta
	} else {
		secrets.inState(file.Bytes)
	}
	return c
}

// examinePlan reads the two states that a plan carries.
func examinePlan(data []byte, secrets *collector) Copy {
	plan := Copy{Form: Plan}
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return plan
	}
	for _, name := range []string{"tfstate-prev", "tfstate"} {
		entry, err := archive.Open(name)
		if err != nil {
			continue
		}
		content, _ := limits.ReadAll(context.Background(), entry, -1)
		if file, err := statefile.Parse(content); err == nil && file.Kind == statefile.State {
			plan.Lineage, plan.Serial = file.Lineage, file.Serial
			secrets.inState(content)
		}
	}
	return plan
}

// examineOther recognises what tofu would not load, but people can read.
func examineOther(data []byte, secrets *collector) Copy {
	var c Copy
	has, w := map[string]bool{}, jsonwalk.New(data)
	for name := range w.Members() {
		switch has[name] = true; name {
		case "lineage":
			c.Lineage = w.Text()
		case "serial":
			c.Serial, _ = strconv.ParseUint(string(w.Raw()), 10, 64)
		}
	}
	switch {
	case has["format_version"] && has["terraform_version"] && (has["values"] || has["planned_values"]):
		c.Form = Rendering
		secrets.inRendering(data)
	case (c.Lineage != "" || has["serial"] && has["version"]) && !has["backend"] && (has["outputs"] || has["resources"] || has["modules"]):
		c.Form = Fragment
		secrets.inState(data)
	}
	return c
}
