package bench

import (
	"bytes"
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/internal/text"
)

// timed starts each run with no spare memory, as a new process has none. The peak is what the work allocated.
func timed(work func()) (costs []cost) {
	for range 3 * *runs {
		debug.FreeOSMemory()
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		start := time.Now()
		work()
		wall := time.Since(start)
		runtime.ReadMemStats(&after)
		costs = append(costs, cost{wall: wall, peak: int64(after.TotalAlloc - before.TotalAlloc)})
	}
	return costs
}

// BenchmarkTricks compares each piece of code that is there only for speed with the plain way. One that stops paying should go.
func BenchmarkTricks(b *testing.B) {
	results := table{first: "Trick", columns: []string{"With", "Without"}}
	add := func(name string, with, without []cost) {
		cell := func(costs []cost) string { return fmt.Sprintf("%s, %s", times(costs), memory(costs)) }
		results.rows = append(results.rows, []string{name, cell(with), cell(without)})
	}
	data := []byte(state(0, 50*mb))

	words := []string{"vault_transit_secret_backend_key", "vault_mount", "terraform_remote_state"}
	add("text.ContainsAny, to search 50 MB", timed(func() { require.False(b, text.ContainsAny(data, words...)) }), timed(func() {
		for _, word := range words {
			require.False(b, bytes.Contains(data, []byte(word)))
		}
	}))

	stored := bytes.Clone(data)
	readBack := func(ctx context.Context) []cost {
		return timed(func() {
			read, err := limits.ReadAll(ctx, bytes.NewReader(stored), int64(len(stored)))
			require.NoError(b, err)
			require.True(b, bytes.Equal(read, data))
		})
	}
	add("limits.Expecting, to read 50 MB back", readBack(limits.Expecting(b.Context(), data)), readBack(b.Context()))

	for _, c := range []struct {
		name, command string
		prepare       preparation
	}{
		{"tuneCollector, in run encrypt of 100 stacks", "run encrypt", local(100, fleetState)},
		{"tuneCollector, in audit of 200 MB", "audit", local(1, 200*mb)},
	} {
		with, without := tour{}, tour{}
		for range *runs {
			with.run(c.prepare(b), c.command)
			r := c.prepare(b)
			r.Tofuseal = r.With(site.Env{"GOGC": "100"})
			without.run(r, c.command)
		}
		add(c.name, with[c.command], without[c.command])
	}
	results.print()
}
