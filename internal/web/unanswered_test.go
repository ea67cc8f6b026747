package web_test

import (
	"net"
	"net/http"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/internal/web"
)

func TestWhichRequestsMayStillTakeEffect(t *testing.T) {
	for name, c := range map[string]struct {
		method string
		status int
		err    error
		want   bool
	}{
		"done":                 {method: http.MethodPut, status: http.StatusOK},
		"refused":              {method: http.MethodPut, status: http.StatusPreconditionFailed},
		"throttled":            {method: http.MethodPut, status: http.StatusTooManyRequests},
		"not implemented":      {method: http.MethodPut, status: http.StatusNotImplemented},
		"never connected":      {method: http.MethodPut, err: &net.OpError{Op: "dial", Err: os.ErrDeadlineExceeded}},
		"a read":               {method: http.MethodGet, status: http.StatusBadGateway},
		"a gateway gave up":    {method: http.MethodPut, status: http.StatusGatewayTimeout, want: true},
		"the server is silent": {method: "LOCK", err: &net.OpError{Op: "read", Err: os.ErrDeadlineExceeded}, want: true},
	} {
		var unanswered web.Unanswered
		request, err := http.NewRequestWithContext(unanswered.Watch(t.Context()), c.method, "http://127.0.0.1/lock", nil)
		require.NoError(t, err)
		_, _ = web.Paced(web.TransportFunc(func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: c.status}, c.err
		})).RoundTrip(request)
		assert.Equal(t, c.want, unanswered.Any(), name)
	}
}
