// Package console prints a run's messages, from any goroutine and with no control characters.
package console

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/tofuseal/tofuseal/internal/colour"
	"github.com/tofuseal/tofuseal/internal/fold"
	"github.com/tofuseal/tofuseal/internal/report"
)

// Console takes diffs, notices and warnings.
type Console struct {
	mutex sync.Mutex
	out   io.Writer
	said  sync.Map

	brief   bool
	painter colour.Painter
	// holdsWarnings leaves them to the closing summary.
	holdsWarnings     bool
	notices, warnings []message
}

// message is about its first argument, which is mostly a stack or a location.
type message struct{ text, subject, pattern string }

// New returns a console that prints everything to out at once.
func New(out io.Writer) *Console { return &Console{out: out} }

// NewHolding returns a console that keeps warnings for Warnings. If brief, it keeps notices too, for Flush.
func NewHolding(out io.Writer, brief, coloured bool) *Console {
	return &Console{out: out, brief: brief, painter: colour.Painter(coloured), holdsWarnings: true}
}

// Brief reports whether what is alike should be shown once, at the end.
func (c *Console) Brief() bool { return c.brief }

// Redirect sends the messages to another writer, and returns the former one.
func (c *Console) Redirect(out io.Writer) (former io.Writer) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	former, c.out = c.out, out
	return former
}

// Say prints a notice.
func (c *Console) Say(format string, a ...any) {
	if c.brief {
		c.hold(&c.notices, format, a)
	} else {
		c.print(report.Lines(fmt.Sprintf(format, a...)))
	}
}

// SayOnce keeps a thousand stacks from repeating one message. It is never held back, so it can say what the run waits for.
func (c *Console) SayOnce(format string, a ...any) {
	if text := fmt.Sprintf(format, a...); c.isNew(text) {
		c.print(report.Lines(text))
	}
}

// Warn gives a warning once.
func (c *Console) Warn(format string, a ...any) {
	switch {
	case !c.holdsWarnings:
		c.SayOnce("Warning: "+format, a...)
	case c.isNew(fmt.Sprintf(format, a...)):
		c.hold(&c.warnings, format, a)
	}
}

// Diff prints a unified diff.
func (c *Console) Diff(diff string) {
	lines := strings.Split(report.Lines(strings.TrimSuffix(diff, "\n")), "\n")
	for i, line := range lines {
		if strings.HasPrefix(line, "+") {
			lines[i] = c.painter.Paint(colour.Green, line)
		} else if strings.HasPrefix(line, "-") {
			lines[i] = c.painter.Paint(colour.Red, line)
		}
	}
	c.print(strings.Join(lines, "\n"))
}

// Flush prints the notices that were held back.
func (c *Console) Flush() {
	for _, text := range c.take(&c.notices) {
		c.print(report.Lines(text))
	}
}

// Warnings returns those that were held back.
func (c *Console) Warnings() []string { return c.take(&c.warnings) }

func (c *Console) print(text string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	fmt.Fprintln(c.out, text)
}

func (c *Console) isNew(text string) bool {
	_, said := c.said.LoadOrStore(text, true)
	return !said
}

func (c *Console) hold(into *[]message, format string, a []any) {
	m := message{text: fmt.Sprintf(format, a...)}
	m.pattern = m.text
	// A first argument with a space in it is the message itself, and no name.
	if c.brief && len(a) > 0 && !strings.ContainsAny(fmt.Sprint(a[0]), " \n") {
		m.subject = fmt.Sprint(a[0])
		m.pattern = fold.Pattern(m.text, m.subject)
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	*into = append(*into, m)
}

// take gives messages that differ only in their subject as one.
func (c *Console) take(from *[]message) (texts []string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, alike := range fold.Groups(*from, func(m message) string { return m.pattern }) {
		slices.SortFunc(alike, func(a, b message) int { return strings.Compare(a.subject, b.subject) })
		text := alike[0].text
		if subjects := fold.Distinct(alike, func(m message) string { return m.subject }); len(subjects) > 1 {
			text = strings.TrimSuffix(text, "\n") + "\n" + fold.Likewise + fold.Some(subjects[1:]) + "."
		}
		texts = append(texts, text)
	}
	*from = nil
	return texts
}
