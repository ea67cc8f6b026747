package bench

import (
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
	"github.com/tofuseal/tofuseal/internal/report"
)

var (
	runs   = flag.Int("runs", 3, "how many runs each median is taken from")
	alone  = flag.Bool("alone", false, "leave tofu out")
	seed   = flag.Uint64("seed", uint64(time.Now().Unix()), "what the states are made from")
	binary = flag.String("binary", "", "the absolute path of another build of tofuseal to measure")
)

func TestMain(m *testing.M) { programs.Main(m) }

// cost is that of one process, or of several in a row.
type cost struct {
	wall, cpu time.Duration
	peak      int64
}

func (c cost) then(next cost) cost {
	return cost{c.wall + next.wall, c.cpu + next.cpu, max(c.peak, next.peak)}
}

func (c cost) time() string {
	if c.wall < time.Second {
		return fmt.Sprintf("%d ms", c.wall.Milliseconds())
	}
	return fmt.Sprintf("%.2f s", c.wall.Seconds())
}

// measure runs a program that must exit 0. Its output goes to the file at that path, or nowhere.
func measure(p programs.Program, output string, arguments ...string) cost {
	return measureExiting(p, []int{0}, output, arguments...)
}

// measureExiting may be called from any goroutine.
func measureExiting(p programs.Program, codes []int, output string, arguments ...string) (c cost) {
	record, err := os.CreateTemp(p.Env["HOME"], "cost")
	if !assert.NoError(p.T, err) {
		return c
	}
	defer record.Close()
	arguments, p.Path = append([]string{record.Name(), p.Path}, arguments...), cli.Measurer(p.T)
	var messages bytes.Buffer
	command := p.Command(arguments...)
	command.Stderr = &messages
	if output != "" {
		if !filepath.IsAbs(output) {
			output = filepath.Join(p.Dir, output)
		}
		file, err := os.Create(output)
		assert.NoError(p.T, err)
		defer file.Close()
		command.Stdout = file
	}
	_ = command.Run()
	if code := command.ProcessState.ExitCode(); !slices.Contains(codes, code) {
		printed, _ := os.ReadFile(output)
		p.T.Errorf("%q exited %d\n%.2000s\n%.1000s", arguments[1:], code, &messages, printed)
	}
	_, err = fmt.Fscan(record, &c.wall, &c.peak)
	assert.NoError(p.T, err)
	c.cpu = command.ProcessState.UserTime() + command.ProcessState.SystemTime()
	if testing.Verbose() {
		fmt.Printf("%.40q: %s, %v of CPU, %d MB\n", arguments[2:], c.time(), c.cpu.Round(time.Millisecond), c.peak/mb)
	}
	return c
}

// measureReport also returns what tofuseal says that it did.
func measureReport(root cli.Tofuseal, codes []int, arguments ...string) (cost, report.Report) {
	path := filepath.Join(root.Env["HOME"], "report.json")
	c := measureExiting(root.Program, codes, path, append(arguments, "--json")...)
	printed, err := os.ReadFile(path)
	require.NoError(root.T, err)
	var done report.Report
	require.NoError(root.T, json.Unmarshal(printed, &done))
	return c, done
}

func byTime(a, b cost) int { return cmp.Compare(a.wall, b.wall) }

func median(costs []cost) cost { return slices.SortedFunc(slices.Values(costs), byTime)[len(costs)/2] }

func slowest(costs []cost) cost { return slices.MaxFunc(costs, byTime) }

func peak(costs []cost) int64 {
	return slices.MaxFunc(costs, func(a, b cost) int { return cmp.Compare(a.peak, b.peak) }).peak
}

// times gives the median, and the slowest run in brackets.
func times(costs []cost) string {
	if len(costs) == 1 {
		return costs[0].time()
	}
	return fmt.Sprintf("%s (%s)", median(costs).time(), slowest(costs).time())
}

func memory(costs []cost) string { return fmt.Sprintf("%d MB", peak(costs)/mb) }

// ratio is how many times as long a takes as b, at the median.
func ratio(a, b []cost) float64 { return float64(median(a).wall) / float64(median(b).wall) }
