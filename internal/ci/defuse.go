package ci

import (
	"io"
	"sync"
	"unicode"
	"unicode/utf8"
)

// GitHub's runner obeys a line of output that starts with "::", or that holds "##["
// anywhere. Names, diffs and lock notes come from other people, and must not give it orders.
type defuser struct {
	log     io.Writer
	bracket string // stands for the "[" of "##["
	mutex   sync.Mutex
	hashes  int
	line    lineStart
}

// lineStart is what a line has held so far.
type lineStart int

const (
	blank lineStart = iota
	oneColon
	safeFromManifest
)

// Defuse returns a writer of text that breaks up workflow commands with a space.
func Defuse(log io.Writer) io.Writer { return &defuser{log: log, bracket: " ["} }

// DefuseJSON is Defuse for JSON, whose values it leaves as they are.
func DefuseJSON(log io.Writer) io.Writer { return &defuser{log: log, bracket: `\u005b`} }

func (d *defuser) Write(text []byte) (int, error) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	safe := make([]byte, 0, len(text))
	for _, c := range text {
		switch {
		case c == '[' && d.hashes >= 2:
			safe = append(safe, d.bracket...)
		case c == ':' && d.line == oneColon:
			safe = append(safe, " :"...)
		default:
			safe = append(safe, c)
		}
		d.advance(c)
	}
	if _, err := d.log.Write(safe); err != nil {
		return 0, err
	}
	return len(text), nil
}

func (d *defuser) advance(c byte) {
	if d.hashes++; c != '#' {
		d.hashes = 0
	}
	switch {
	case c == '\n' || c == '\r':
		d.line = blank
	case d.line == blank && c == ':':
		d.line = oneColon
	case d.line == blank && (c >= utf8.RuneSelf || !unicode.IsGraphic(rune(c)) || c == ' '):
		// The runner skips leading white space of every script.
	default:
		d.line = safeFromManifest
	}
}
