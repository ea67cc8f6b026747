package retry_test

import (
	"context"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/internal/retry"
)

var errBusy = fault.New(fault.Unavailable, "busy")

func TestWhenRetriesEnd(t *testing.T) {
	for name, c := range map[string]struct {
		err         error
		takes       time.Duration
		tries       int
		least, most time.Duration
	}{
		"success":         {nil, 0, 1, 0, 0},
		"a refusal":       {fault.New(fault.PermissionDenied, "no"), 0, 1, 0, 0},
		"an unknown host": {fault.New(fault.Unavailable, "%w", &net.DNSError{IsNotFound: true}), 0, 1, 0, 0},
		"a busy server":   {errBusy, 0, 8, 8 * time.Second, 15 * time.Second},
		"a silent server": {errBusy, limits.ServerSilence, 2, 2 * time.Minute, 121 * time.Second},
		"a long upload":   {errBusy, time.Hour, 2, 2 * time.Hour, 2*time.Hour + time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			start, tries := time.Now(), 0
			last, err := retry.Do(t.Context(), retry.Default(), retry.Unavailable, func() (int, error) {
				time.Sleep(c.takes)
				tries++
				return tries, c.err
			})
			assert.Equal(t, c.err, err, name)
			assert.Equal(t, c.tries, last, name)
			assert.WithinRange(t, time.Now(), start.Add(c.least), start.Add(c.most), name)
		})
	}
}

func TestASignalEndsTheRetriesWhateverItsCause(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	_, err := retry.Do(ctx, retry.Default(), retry.Unavailable, func() (int, error) {
		cancel(io.EOF)
		return 0, errBusy
	})
	assert.Equal(t, fault.Interrupted, fault.ReasonOf(err))
}

func TestAQuotaForEachMinuteIsWaitedOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		_, err := retry.Do(t.Context(), retry.ForAMinute(), retry.Unavailable, func() (int, error) { return 0, errBusy })
		assert.Equal(t, errBusy, err)
		assert.InDelta(t, 66, time.Since(start).Seconds(), 17)
	})
}
