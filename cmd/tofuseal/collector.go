package main

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// spareGarbage keeps the collector from running all the time while the heap is small.
const spareGarbage = 32 << 20

// paceCollector lets garbage reach spareGarbage plus half of what the collector has to scan, now and after
// each collection. By default it may reach the size of the heap, which doubles the memory of a large state,
// although that state's bytes cost the collector nothing. BenchmarkTricks shows both gains.
func paceCollector() {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	metrics.Read(samples)
	// The runtime takes no heap for smaller than 4 MiB.
	live := max(samples[0].Value.Uint64(), 4<<20)
	debug.SetGCPercent(int(100 * (spareGarbage + min(samples[1].Value.Uint64(), live)/2) / live))
	runtime.AddCleanup(new(*int), func(struct{}) { paceCollector() }, struct{}{})
}
