package main

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// ballast is never touched, so it takes no memory. It keeps the collector from
// running all the time while the heap is small.
var ballast []byte

// tuneCollector lets garbage reach half of the ballast, and as much again as the collector has to scan.
// BenchmarkTricks compares that with Go's default.
func tuneCollector() {
	ballast = make([]byte, 48<<20)
	debug.SetGCPercent(50)
	afterCollection(discountStates)
}

// discountStates keeps garbage from growing with a large state, whose bytes cost the collector nothing.
func discountStates() {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	metrics.Read(samples)
	live, garbage := samples[0].Value.Uint64(), samples[1].Value.Uint64()+uint64(len(ballast))/2
	debug.SetGCPercent(int(max(1, 100*garbage/max(live, uint64(len(ballast))))))
	afterCollection(discountStates)
}

func afterCollection(work func()) { runtime.AddCleanup(new(*int), func(work func()) { work() }, work) }
