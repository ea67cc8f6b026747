package limits

import (
	"runtime"
	"runtime/debug"
)

const (
	// largeBuffer is the size from which one allocation decides a run's time and memory.
	largeBuffer = 8 << 20
	// hugeBuffer is the size from which memory matters more than the time to fetch new pages.
	hugeBuffer = 128 << 20
)

// CollectBefore collects garbage before a large allocation, which takes a
// millisecond and keeps the peak at what is in use rather than twice that.
func CollectBefore(size int) {
	switch {
	case size >= hugeBuffer:
		// The gap that a slightly smaller buffer has left would otherwise stay taken.
		debug.FreeOSMemory()
	case size >= largeBuffer:
		runtime.GC()
	}
}

// Buffer returns size zero bytes.
func Buffer(size int) []byte {
	CollectBefore(size)
	buffer := make([]byte, size)
	preparePages(buffer)
	return buffer
}
