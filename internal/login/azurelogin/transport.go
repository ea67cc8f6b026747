package azurelogin

import (
	"context"
	"errors"
	"maps"
	"net"
	"net/http"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/retry"
	"github.com/tofuseal/tofuseal/internal/web"
)

type clientKey struct{}

func transportOptions(cache *memo.Cache) azcore.ClientOptions {
	client, _ := memo.Get(cache, clientKey{}, func() (*http.Client, error) {
		return &http.Client{Transport: web.Paced(web.NewTransport())}, nil
	})
	// The waits add up to more than Key Vault's throttling window of ten seconds.
	return azcore.ClientOptions{
		Transport: client, Retry: policy.RetryOptions{MaxRetries: 5, RetryDelay: 250 * time.Millisecond, ShouldRetry: mayPass},
		PerCallPolicies: []policy.Policy{grantPatience{}}, PerRetryPolicies: []policy.Policy{spendPatience{}},
	}
}

// mayPass spares a mistyped account or vault name the whole backoff.
func mayPass(response *http.Response, err error) bool {
	if err == nil {
		return web.Temporary(response.StatusCode)
	}
	return !retry.Misaddressed(err)
}

func isUnknownHost(err error) bool {
	lookup, ok := errors.AsType[*net.DNSError](err)
	return ok && lookup.IsNotFound
}

func plainPipeline(cache *memo.Cache) runtime.Pipeline {
	return runtime.NewPipeline("tofuseal", "v1", runtime.PipelineOptions{}, new(transportOptions(cache)))
}

// Fetch sends a request with no body and decodes its JSON reply.
func Fetch[T any](ctx context.Context, pipeline runtime.Pipeline, method, address string, header http.Header) (T, error) {
	var reply T
	request, err := runtime.NewRequest(ctx, method, address)
	if err != nil {
		return reply, fault.New(fault.Config, "its address is not a valid URL")
	}
	maps.Copy(request.Raw().Header, header)
	response, err := pipeline.Do(request)
	switch {
	case err != nil:
		return reply, err
	case response.StatusCode != http.StatusOK:
		return reply, runtime.NewResponseError(response)
	case runtime.UnmarshalAsJSON(response, &reply) != nil:
		return reply, fault.New(fault.Other, "its reply is not the JSON expected")
	}
	return reply, nil
}
