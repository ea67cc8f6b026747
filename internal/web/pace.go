package web

import (
	"context"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tofuseal/tofuseal/internal/limits"
)

const (
	// longestPause keeps a Retry-After of hours from holding a lock that long.
	longestPause = limits.ServerSilence
	// fruitlessPauses is how often a request waits for a host that serves nobody.
	fruitlessPauses = 2
)

// limiters has one for each host, since a quota covers all the clients of a run.
var limiters sync.Map

type limiter struct {
	mutex sync.Mutex
	until time.Time
	// served counts the replies that asked for no pause.
	served atomic.Int64
}

// Paced honours Retry-After: all requests to that host wait, whichever client
// makes them. One that got status 429 had no effect, so it is sent again for as
// long as the host serves others. Waiting for a turn thus uses up no retries.
func Paced(next http.RoundTripper) http.RoundTripper {
	return TransportFunc(func(request *http.Request) (*http.Response, error) {
		stored, _ := limiters.LoadOrStore(request.URL.Host, &limiter{})
		return stored.(*limiter).roundTrip(next, request)
	})
}

func (l *limiter) roundTrip(next http.RoundTripper, request *http.Request) (*http.Response, error) {
	ctx, send, served := request.Context(), sender(next, request), l.served.Load()
	for pauses := 0; ; pauses++ {
		if err := l.wait(ctx); err != nil {
			if request.Body != nil {
				_ = request.Body.Close()
			}
			return nil, err
		}
		response, err := send()
		noteUnanswered(request, response, err)
		if err != nil {
			return nil, err
		}
		pause := pauseIn(response)
		if pause <= 0 {
			l.served.Add(1)
			return response, nil
		}
		l.pause(pause)
		if now := l.served.Load(); now != served {
			served, pauses = now, 0
		}
		if response.StatusCode != http.StatusTooManyRequests || !repeatable(request) || pauses == fruitlessPauses || l.remaining(ctx) <= 0 {
			return response, nil
		}
		discard(response)
	}
}

func (l *limiter) pause(length time.Duration) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if until := time.Now().Add(length); until.After(l.until) {
		l.until = until
	}
}

// remaining is zero for a request that would end during the pause. It may be an
// unlock, so it takes its chance.
func (l *limiter) remaining(ctx context.Context) time.Duration {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if deadline, set := ctx.Deadline(); set && deadline.Before(l.until) {
		return 0
	}
	return time.Until(l.until)
}

func (l *limiter) wait(ctx context.Context) error {
	for left := l.remaining(ctx); left > 0; left = l.remaining(ctx) {
		select {
		case <-time.After(left):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// pauseIn reads Retry-After, which is a number of seconds or a date.
func pauseIn(response *http.Response) time.Duration {
	if response.StatusCode != http.StatusTooManyRequests && response.StatusCode != http.StatusServiceUnavailable {
		return 0
	}
	header := response.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return min(time.Duration(seconds)*time.Second, longestPause)
	}
	date, _ := http.ParseTime(header)
	return min(time.Until(date), longestPause)
}
