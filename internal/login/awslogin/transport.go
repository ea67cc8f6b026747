package awslogin

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"golang.org/x/net/http/httpproxy"

	"github.com/tofuseal/tofuseal/internal/web"
)

const defaultAttempts = 5

func (l Login) httpClient() *awshttp.BuildableClient {
	proxies := httpproxy.FromEnvironment()
	proxies.HTTPProxy = *cmp.Or(l.HTTPProxy, &proxies.HTTPProxy)
	proxies.HTTPSProxy = *cmp.Or(l.HTTPSProxy, &proxies.HTTPSProxy)
	proxies.NoProxy = cmp.Or(l.NoProxy, proxies.NoProxy)
	proxyFor := proxies.ProxyFunc()

	// The SDK's own read timeout also runs during an upload, and would cut off a long one.
	return awshttp.NewBuildableClient().WithReadTimeout(0).WithTransportOptions(func(t *http.Transport) {
		t.Proxy = func(r *http.Request) (*url.URL, error) { return proxyFor(r.URL) }
		ours := web.NewTransport()
		t.DialContext, t.IdleConnTimeout = ours.DialContext, ours.IdleConnTimeout
		t.MaxIdleConns, t.MaxIdleConnsPerHost = ours.MaxIdleConns, ours.MaxIdleConnsPerHost
		t.TLSClientConfig.InsecureSkipVerify = l.Insecure
	})
}

// paced adds Retry-After, which some S3-compatible stores send.
func paced(client aws.HTTPClient) aws.HTTPClient {
	return smithyhttp.ClientDoFunc(web.Paced(web.TransportFunc(client.Do)).RoundTrip)
}

func (l Login) retryer() aws.Retryer {
	standard := func(o *retry.StandardOptions) {
		o.MaxAttempts = cmp.Or(l.MaxRetries, defaultAttempts)
		o.Backoff, o.BaseDelay = nil, 100*time.Millisecond
		// With a shared quota, one state's bad luck would leave the others no retries.
		o.RateLimiter = ratelimit.None
		o.Retryables = append([]retry.IsErrorRetryable{retry.IsErrorRetryableFunc(retryable)}, o.Retryables...)
	}
	var retryer aws.RetryerV2 = retry.NewStandard(standard)
	if aws.RetryMode(l.RetryMode) == aws.RetryModeAdaptive {
		retryer = retry.NewAdaptiveMode(func(o *retry.AdaptiveModeOptions) { o.StandardOptions = append(o.StandardOptions, standard) })
	}
	if l.MaxRetries == 0 {
		return impatient{retryer}
	}
	return retryer
}

// impatient stops at a retry that meets silence. One dead connection is still
// survived, and a dead server does not cost a minute for every attempt.
type impatient struct{ aws.RetryerV2 }

func (r impatient) RetryDelay(attempt int, err error) (time.Duration, error) {
	if attempt > 1 && (errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.DeadlineExceeded)) {
		return 0, &retry.MaxAttemptsError{Attempt: attempt, Err: err}
	}
	delay, failure := r.RetryerV2.RetryDelay(attempt, err)
	// R2 takes one write of a key in each second, and all of the SDK's waits may end sooner.
	if Status(err) == http.StatusTooManyRequests {
		delay = max(delay, time.Second)
	}
	return delay, failure
}

// passingCodes are S3's and DynamoDB's for a race, and S3's for throttling behind
// SSE-KMS and for an upload that was damaged on the way.
var passingCodes = []string{
	"ConditionalRequestConflict", "OperationAborted", "ReplicatedWriteConflictException", "KMS.ThrottlingException", "BadDigest", "IncompleteBody",
}

// retryable corrects the SDK's choice.
func retryable(err error) aws.Ternary {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return aws.FalseTernary
	}
	if Status(err) == http.StatusTooManyRequests || slices.Contains(passingCodes, Code(err)) || errors.Is(err, io.ErrUnexpectedEOF) {
		return aws.TrueTernary
	}
	return aws.UnknownTernary
}
