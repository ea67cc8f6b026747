// Package console prints a run's messages, from any goroutine and with no control characters.
package console

import (
	"fmt"
	"io"
	"sync"

	"github.com/tofuseal/tofuseal/internal/report"
)

// Console takes diffs, notices and warnings.
type Console struct {
	mutex sync.Mutex
	out   io.Writer
	said  sync.Map
}

// New returns a console that prints to out.
func New(out io.Writer) *Console { return &Console{out: out} }

// Redirect sends the messages to another writer, and returns the former one.
func (c *Console) Redirect(out io.Writer) (former io.Writer) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	former, c.out = c.out, out
	return former
}

// Say prints a message.
func (c *Console) Say(format string, a ...any) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	fmt.Fprintln(c.out, report.Lines(fmt.Sprintf(format, a...)))
}

// SayOnce keeps a thousand stacks from repeating one message.
func (c *Console) SayOnce(format string, a ...any) {
	text := fmt.Sprintf(format, a...)
	if _, said := c.said.LoadOrStore(text, true); !said {
		c.Say("%s", text)
	}
}

// Warn prints a warning once.
func (c *Console) Warn(format string, a ...any) { c.SayOnce("Warning: "+format, a...) }
