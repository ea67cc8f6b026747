package main

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// leastGarbage keeps the collector from running all the time while the heap is small.
	leastGarbage = 24 << 20
	// firstHeap is the size to which Go applies the percentage before it has collected.
	firstHeap = 4 << 20
)

// tuneCollector lets garbage reach leastGarbage, and as much again as the collector has to scan. So it does
// not grow with a large state, whose bytes cost the collector nothing. BenchmarkTricks compares that with Go's default.
func tuneCollector() {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	metrics.Read(samples)
	live, garbage := max(samples[0].Value.Uint64(), firstHeap), samples[1].Value.Uint64()+leastGarbage
	debug.SetGCPercent(int(max(1, 100*garbage/live)))
	// It runs again after the next collection.
	runtime.AddCleanup(new(*int), func(again func()) { again() }, tuneCollector)
}
