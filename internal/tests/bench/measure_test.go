package bench

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tofuseal/tofuseal/fixtures/harness/cli"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
)

var (
	runs  = flag.Int("runs", 3, "how many runs each median is taken from")
	alone = flag.Bool("alone", false, "leave tofu out")
	seed  = flag.Uint64("seed", uint64(time.Now().Unix()), "what the states are made from")
)

func TestMain(m *testing.M) { programs.Main(m) }

// cost is that of one process, or of several in a row.
type cost struct {
	wall time.Duration
	peak int64
}

func (c cost) then(next cost) cost { return cost{c.wall + next.wall, max(c.peak, next.peak)} }

func (c cost) time() string {
	if c.wall < time.Second {
		return fmt.Sprintf("%d ms", c.wall.Milliseconds())
	}
	return fmt.Sprintf("%.2f s", c.wall.Seconds())
}

func (c cost) String() string { return fmt.Sprintf("%s, %d MB", c.time(), c.peak/1e6) }

// measure runs a program that must end with 0 or that code. Its output goes to a file
// in its directory, or nowhere.
func measure(p programs.Program, code int, output string, arguments ...string) (c cost) {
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
		file, err := os.Create(filepath.Join(p.Dir, output))
		assert.NoError(p.T, err)
		defer file.Close()
		command.Stdout = file
	}
	_ = command.Run()
	assert.Contains(p.T, []int{0, code}, command.ProcessState.ExitCode(), "%q\n%.2000s", arguments[1:], &messages)
	_, err = fmt.Fscan(record, &c.wall, &c.peak)
	assert.NoError(p.T, err)
	return c
}

// median takes time and memory each by itself.
func median(costs []cost) cost {
	if len(costs) == 0 {
		return cost{}
	}
	middle := func(compare func(a, b cost) int) cost {
		return slices.SortedFunc(slices.Values(costs), compare)[len(costs)/2]
	}
	return cost{
		wall: middle(func(a, b cost) int { return cmp.Compare(a.wall, b.wall) }).wall,
		peak: middle(func(a, b cost) int { return cmp.Compare(a.peak, b.peak) }).peak,
	}
}

// row prints a line of a Markdown table.
func row(cells ...string) {
	line := "|"
	for _, cell := range cells {
		line += " " + cell + " |"
	}
	fmt.Println(line)
}

func header(cells ...string) {
	fmt.Println()
	row(cells...)
	row(slices.Repeat([]string{"---"}, len(cells))...)
}
