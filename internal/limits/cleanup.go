package limits

import (
	"context"
	"time"
)

// signalGrace is how long cleaning up may take after a signal. A cancelled CI
// job is killed about 7 seconds later.
const signalGrace = 4 * time.Second

// CleanupContext returns a context that a signal ends only after signalGrace.
func CleanupContext(ctx context.Context) (context.Context, context.CancelFunc) {
	lasting, cancel := context.WithTimeout(context.WithoutCancel(ctx), ServerSilence)
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(signalGrace, cancel) })
	return lasting, func() {
		stop()
		cancel()
	}
}
