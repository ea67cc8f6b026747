package web

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// host answers in memory, so that the tests can run on a false clock.
type host struct {
	mutex  sync.Mutex
	bodies []string
	answer func() (status int, retryAfter string)
}

func (h *host) RoundTrip(request *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(request.Body)
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.bodies = append(h.bodies, string(body))
	status, retryAfter := h.answer()
	return &http.Response{StatusCode: status, Header: http.Header{"Retry-After": {retryAfter}}, Body: http.NoBody}, err
}

func always(status int, retryAfter string) *host {
	return &host{answer: func() (int, string) { return status, retryAfter }}
}

// post returns 0 if there is no reply.
func post(ctx context.Context, transport http.RoundTripper, name string) int {
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+name+".test", strings.NewReader("state"))
	response, err := transport.RoundTrip(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}

func onFalseClock(t *testing.T, test func(t *testing.T, start time.Time)) {
	limiters.Clear()
	synctest.Test(t, func(t *testing.T) { test(t, time.Now()) })
}

func TestEveryRequestGetsItsTurnUnderAQuota(t *testing.T) {
	onFalseClock(t, func(t *testing.T, start time.Time) {
		used := map[time.Duration]int{}
		h := &host{answer: func() (int, string) {
			window := time.Since(start) / time.Minute
			if used[window]++; used[window] > 2 {
				return http.StatusTooManyRequests, "60"
			}
			return http.StatusOK, ""
		}}
		var group sync.WaitGroup
		for range 40 {
			group.Go(func() { assert.Equal(t, http.StatusOK, post(t.Context(), Paced(h), "a")) })
		}
		group.Wait()
		require.Equal(t, 19*time.Minute, time.Since(start))
		require.NotContains(t, h.bodies, "")
	})
}

func TestAPauseCoversOneHostAndEveryClient(t *testing.T) {
	for header, want := range map[string]time.Duration{
		"7": 7 * time.Second, "Sat, 01 Jan 2000 00:00:09 GMT": 9 * time.Second, "86400": longestPause, "soon": 0, "-1": 0, "": 0,
	} {
		onFalseClock(t, func(t *testing.T, start time.Time) {
			busy, calm := always(http.StatusServiceUnavailable, header), Paced(always(http.StatusOK, ""))
			post(t.Context(), Paced(busy), "a")
			require.Len(t, busy.bodies, 1, "it may have taken effect")
			post(t.Context(), calm, "b")
			hurried, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			require.Equal(t, http.StatusOK, post(hurried, calm, "a"))
			require.Zero(t, time.Since(start))
			post(t.Context(), calm, "a")
			require.Equal(t, want, time.Since(start), header)
		})
	}
}

func TestAHostThatServesNobodyIsGivenUp(t *testing.T) {
	onFalseClock(t, func(t *testing.T, start time.Time) {
		transport := Retrying(always(http.StatusTooManyRequests, "3600"))
		require.Equal(t, http.StatusTooManyRequests, post(t.Context(), transport, "a"))
		require.Equal(t, 5*time.Minute, time.Since(start))

		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		require.Zero(t, post(ctx, transport, "a"))
		require.Equal(t, 5*time.Minute+time.Second, time.Since(start), "a signal ends the wait")
	})
}

func TestOnlyTemporaryStatusesAreRetried(t *testing.T) {
	for status, tries := range map[int]int{200: 1, 403: 1, 501: 1, 429: 8, 502: 8} {
		onFalseClock(t, func(t *testing.T, _ time.Time) {
			h := always(status, "")
			require.Equal(t, status, post(t.Context(), Retrying(h), "a"))
			require.Equal(t, strings.Repeat("state", tries), strings.Join(h.bodies, ""))
		})
	}
}
