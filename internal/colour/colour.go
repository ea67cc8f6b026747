// Package colour marks text for a terminal.
package colour

import (
	"io"
	"os"

	"golang.org/x/term"
)

// Colour is one of the terminal's own. All have codes of one length, so that a column stays aligned.
type Colour string

// Plain is the colour of ordinary text.
const (
	Red    Colour = "\x1b[31m"
	Green  Colour = "\x1b[32m"
	Yellow Colour = "\x1b[33m"
	Cyan   Colour = "\x1b[36m"
	Plain  Colour = "\x1b[39m"
)

// Painter leaves text as it is when it is false.
type Painter bool

// For paints only on a terminal, and not if NO_COLOR is set.
func For(out io.Writer) Painter {
	file, ok := out.(*os.File)
	return Painter(ok && term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb")
}

// Paint takes text whose own control characters have been removed.
func (p Painter) Paint(c Colour, text string) string {
	if !p {
		return text
	}
	return string(c) + text + string(Plain)
}
