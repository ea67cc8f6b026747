package progress_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tofuseal/tofuseal/internal/progress"
	"github.com/tofuseal/tofuseal/internal/report"
)

func TestAQuickRunLogsOnlyItsFirstFailures(t *testing.T) {
	var log strings.Builder
	meter := progress.Start(&log, 1000)
	meter.Done("a\nb", report.Failed)
	for i := range 999 {
		meter.Done(fmt.Sprint(i), []report.Outcome{report.Changed, report.Failed}[i%2])
	}
	meter.Stop()
	lines := strings.Split(strings.TrimSpace(log.String()), "\n")
	assert.Len(t, lines, 5)
	assert.Equal(t, "[1/1000] a b: failed", lines[0])
	assert.NotContains(t, log.String(), "changed")
}

func TestOneStackShowsOnlyItsMessages(t *testing.T) {
	var log strings.Builder
	meter := progress.Start(&log, 1)
	fmt.Fprint(meter, "message")
	meter.Done("a", report.Failed)
	assert.Equal(t, "message", log.String())
}
