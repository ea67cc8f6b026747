package limits

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

const hugePage = 2 << 20

// preparePages cuts the time in page faults, which cost more than encrypting the
// pages. BenchmarkAgainstTofu's large rows show the gain, but only on an idle machine.
// Neither piece of advice changes the content, or matters if it is refused.
func preparePages(buffer []byte) {
	if len(buffer) < 2*hugePage {
		return
	}
	pages := buffer[-uintptr(unsafe.Pointer(&buffer[0]))%uintptr(os.Getpagesize()):]
	_ = unix.Madvise(pages, unix.MADV_HUGEPAGE)
	// Another core fetches the second half while the caller fills the first.
	go func() { _ = unix.Madvise(pages[len(pages)/2/hugePage*hugePage:], unix.MADV_POPULATE_WRITE) }()
}
