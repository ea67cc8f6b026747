package web

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync/atomic"

	"github.com/tofuseal/tofuseal/internal/retry"
)

// Unanswered notes whether a request to change something may still take effect. After a timeout
// or a gateway's error, the server can act on it later than on the retry, and on what followed that.
type Unanswered struct{ any atomic.Bool }

type unansweredKey struct{}

// Watch returns a context whose requests are noted, if they go through Paced.
func (u *Unanswered) Watch(ctx context.Context) context.Context {
	return context.WithValue(ctx, unansweredKey{}, u)
}

// Any reports whether there was such a request.
func (u *Unanswered) Any() bool { return u.any.Load() }

func noteUnanswered(request *http.Request, response *http.Response, err error) {
	u, watched := request.Context().Value(unansweredKey{}).(*Unanswered)
	if !watched || request.Method == http.MethodGet || request.Method == http.MethodHead {
		return
	}
	if err != nil && !neverSent(err) || err == nil && response.StatusCode >= 500 && Temporary(response.StatusCode) {
		u.any.Store(true)
	}
}

func neverSent(err error) bool {
	failed, ok := errors.AsType[*net.OpError](err)
	return ok && failed.Op == "dial" || retry.Misaddressed(err)
}
