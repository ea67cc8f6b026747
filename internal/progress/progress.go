// Package progress shows how far a run over many stacks has come: as a bar on a
// terminal, and as plain lines anywhere else.
package progress

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"github.com/tofuseal/tofuseal/internal/report"
)

const (
	// A log gets a line after each longestSilence, and one for each of the first failures.
	longestSilence = 20 * time.Second
	failuresShown  = 5
)

// Meter counts finished stacks. Messages must go through it until Stop, so that they stay above the bar.
type Meter struct {
	mutex               sync.Mutex
	out                 io.Writer
	total, done, failed int
	spoke               time.Time
	display             *mpb.Progress
	bar                 *mpb.Bar
}

// Start shows nothing for a single stack.
func Start(out io.Writer, total int) *Meter {
	m := &Meter{out: out, total: total, spoke: time.Now()}
	if file, ok := out.(*os.File); ok && total > 1 && term.IsTerminal(int(file.Fd())) && os.Getenv("CI") == "" && os.Getenv("TERM") != "dumb" {
		m.display = mpb.New(mpb.WithOutput(file), mpb.WithWidth(40))
		// With no total of its own, the bar stays alive for messages until Stop.
		m.bar = m.display.AddBar(0, mpb.BarRemoveOnComplete(),
			mpb.PrependDecorators(decor.CountersNoUnit("%d/%d")), mpb.AppendDecorators(decor.Elapsed(decor.ET_STYLE_GO)))
		m.bar.SetTotal(int64(total), false)
		m.out = m.display
	}
	return m
}

func (m *Meter) Write(text []byte) (int, error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.out.Write(text)
}

// Done counts one stack. A failure is told at once. No other outcome is, since the run's last steps may yet change it.
func (m *Meter) Done(name string, outcome report.Outcome) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.done++; m.bar != nil {
		m.bar.Increment()
	}
	line := ""
	switch {
	case m.total == 1:
	case outcome == report.Failed && m.failed < failuresShown:
		m.failed++
		line = report.Line(name) + ": " + string(outcome)
	case m.bar == nil && time.Since(m.spoke) > longestSilence:
		line = "still running"
	}
	if line != "" {
		m.spoke = time.Now()
		fmt.Fprintf(m.out, "[%d/%d] %s\n", m.done, m.total, line)
	}
}

// Stop takes the bar away.
func (m *Meter) Stop() {
	if m.bar != nil {
		m.bar.SetTotal(-1, true)
		m.display.Wait()
	}
}
