package sweep

import (
	"os"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	casesBetweenLooks = 20
	// spareDescriptors are more than those cases open.
	spareDescriptors = 800
)

var started struct {
	sync.Mutex
	cases int
}

// awaitConnections keeps the sweep within its limits. A run leaves its idle connections
// to the end of the process, so here they stay until they are collected or time out.
func awaitConnections(t *testing.T) {
	started.Lock()
	defer started.Unlock()
	if started.cases++; started.cases%casesBetweenLooks != 0 {
		return
	}
	runtime.GC()
	var limit syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	require.Eventually(t, func() bool {
		open, err := os.ReadDir("/dev/fd")
		return err == nil && uint64(len(open))+spareDescriptors < limit.Cur
	}, 3*time.Minute, 200*time.Millisecond, "the runs leave too many files open")
}
