package web

import (
	"errors"
	"io"
	"net/http"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/retry"
)

// TransportFunc is a function as an http.RoundTripper.
type TransportFunc func(*http.Request) (*http.Response, error)

// RoundTrip calls f.
func (f TransportFunc) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// Temporary reports whether a request that got this status may succeed later.
func Temporary(status int) bool {
	return fault.ForStatus(status) == fault.Unavailable && status != http.StatusNotImplemented
}

var errTemporaryStatus = errors.New("the status is temporary")

// Retrying is Paced, and repeats a request after a broken connection or a
// Temporary status. It returns the last answer as it is. A request may arrive twice.
func Retrying(next http.RoundTripper) http.RoundTripper {
	next = Paced(next)
	return TransportFunc(func(request *http.Request) (*http.Response, error) {
		send, temporary := sender(next, request), func(err error) bool { return repeatable(request) && !retry.Misaddressed(err) }
		var response *http.Response
		_, err := retry.Do(request.Context(), retry.Default(), temporary, func() (_ struct{}, err error) {
			discard(response)
			if response, err = send(); err == nil && Temporary(response.StatusCode) {
				err = errTemporaryStatus
			}
			return struct{}{}, err
		})
		if err != nil && !errors.Is(err, errTemporaryStatus) {
			discard(response)
			return nil, err
		}
		return response, nil
	})
}

func repeatable(request *http.Request) bool {
	return request.GetBody != nil || request.Body == nil || request.Body == http.NoBody
}

// sender returns a function that sends request, and may be called again if that is repeatable.
func sender(next http.RoundTripper, request *http.Request) func() (*http.Response, error) {
	sent := false
	return func() (*http.Response, error) {
		if !sent || request.GetBody == nil {
			sent = true
			return next.RoundTrip(request)
		}
		body, err := request.GetBody()
		if err != nil {
			return nil, err
		}
		again := request.Clone(request.Context())
		again.Body = body
		return next.RoundTrip(again)
	}
}

// discard reads a short reply to its end, so that its connection is used again.
func discard(response *http.Response) {
	if response != nil {
		_, _ = io.CopyN(io.Discard, response.Body, 4096)
		_ = response.Body.Close()
	}
}
