package azurelogin

import (
	"net/http"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/web"
)

func TestASilentServerIsGivenUpInTwoMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		options, start := transportOptions(&memo.Cache{}), time.Now()
		options.Transport = &http.Client{Transport: web.TransportFunc(func(*http.Request) (*http.Response, error) {
			time.Sleep(limits.ServerSilence)
			return nil, os.ErrDeadlineExceeded
		})}
		_, err := Fetch[struct{}](t.Context(), runtime.NewPipeline("test", "v1", runtime.PipelineOptions{}, &options), http.MethodGet, "https://silent.test", nil)
		require.Equal(t, fault.Unavailable, Explain("Azure", err).Reason)
		require.Equal(t, 2*time.Minute, time.Since(start).Round(time.Second))
	})
}
