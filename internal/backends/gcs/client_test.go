package gcs

import (
	"net/http"
	"net/url"
	"testing"

	"google.golang.org/api/googleapi"

	"github.com/tofuseal/tofuseal/internal/backends/backendtest"
	"github.com/tofuseal/tofuseal/internal/fault"
)

func TestNotEvery403IsAMissingPermission(t *testing.T) {
	for code, want := range map[string]fault.Reason{
		"objectUnderActiveHold": fault.Retained, "rateLimitExceeded": fault.Unavailable, "forbidden": fault.PermissionDenied,
	} {
		reply := &googleapi.Error{Code: http.StatusForbidden, Body: `{"error":{"message":"no","errors":[{"reason":"` + code + `"}]}}`}
		backendtest.RequireReason(t, want, new(backend).explain(reply, &url.URL{}))
	}
}
