package report

import (
	"cmp"
	"strings"
	"unicode"

	"github.com/tofuseal/tofuseal/internal/colour"
	"github.com/tofuseal/tofuseal/internal/commandline"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/fold"
)

// View says how a report is shown to a person. The zero View shows everything, with no colour.
type View struct {
	// Brief shows once what many stacks have in common.
	Brief bool
	// Table paints standard output, and Messages standard error.
	Table, Messages colour.Painter
	// Typed, if set, completes the commands that the report suggests.
	Typed *commandline.Line
}

var outcomeColours = map[Outcome]colour.Colour{Failed: colour.Red, Waiting: colour.Yellow, Changed: colour.Green, WouldChange: colour.Cyan}

func (o Outcome) colour() colour.Colour { return cmp.Or(outcomeColours[o], colour.Plain) }

// Line makes text safe for one line of a terminal or a log.
func Line(text string) string { return strings.ReplaceAll(Lines(text), "\n", " ") }

// Lines is like Line, but keeps line ends.
func Lines(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return ' '
		}
		return r
	}, text)
}

// Some lists the first few names, and counts the rest.
func Some(names []string) string { return fold.Some(names) }

// Label names a result's stack, with its environment if it has one.
func (r *Result) Label() string { return r.subject("") }

// Subject names a result's state: its stack, then its environment and workspace.
func (r *Result) Subject() string { return r.subject(r.Workspace) }

func (r *Result) subject(workspaces string) string {
	name, within := cmp.Or(r.Stack, "tofuseal"), cmp.Or(r.Environment, workspaces)
	if r.Environment != "" && workspaces != "" {
		within += ": " + workspaces
	}
	if within != "" {
		name += " (" + within + ")"
	}
	return Line(name)
}

// pattern is text without the names that are this result's own.
func (r *Result) pattern(text string) string {
	return fold.Pattern(text, r.Backup, r.Location, disk.Display(r.Location), r.Stack, r.Environment)
}
