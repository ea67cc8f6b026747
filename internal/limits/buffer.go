package limits

import "runtime"

// largeBuffer is the size from which one allocation decides a run's time and memory.
const largeBuffer = 8 << 20

// CollectBefore collects garbage before a large allocation, which takes a
// millisecond and keeps the peak at what is in use rather than twice that.
func CollectBefore(size int) {
	if size >= largeBuffer {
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
