package s3

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/login/awslogin"
	"github.com/tofuseal/tofuseal/internal/memo"
)

// connection is shared by every backend with the same route.
type connection struct {
	s3       *s3.Client
	dynamoDB *dynamodb.Client
	// creations counts the writes that could make an earlier listing incomplete.
	creations atomic.Int64
}

type route struct {
	Login        awslogin.Login
	S3, DynamoDB string
	PathStyle    bool
}

func (b *backend) route() route {
	return route{b.Login, b.Endpoints.S3, b.Endpoints.DynamoDB, b.PathStyle}
}

func (b *backend) newConnection() (*connection, error) {
	r := b.route()
	return memo.Get(b.cache, r, func() (*connection, error) {
		cfg, err := r.Login.Config(b.cache)
		if err != nil {
			return nil, err
		}
		return &connection{
			s3: s3.NewFromConfig(cfg, func(o *s3.Options) {
				awslogin.Override(&o.BaseEndpoint, r.S3)
				o.UsePathStyle = r.PathStyle
				// Many compatible stores reject the SDK's own checksums; put sends tofu's.
				o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
				o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
			}),
			dynamoDB: dynamodb.NewFromConfig(cfg, func(o *dynamodb.Options) { awslogin.Override(&o.BaseEndpoint, r.DynamoDB) }),
		}, nil
	})
}

type bucketKey struct {
	Route         route
	Bucket, Topic string
}

// perBucket computes something once for all the stacks in a bucket.
func perBucket[V any](b *backend, topic string, build func() (V, error)) (V, error) {
	return memo.Get(b.cache, bucketKey{b.route(), b.Bucket, topic}, build)
}

// explain describes an error from S3, and is nil for none.
func (b *backend) explain(err error, verb, key string) error {
	if err == nil {
		return nil
	}
	action := fmt.Sprintf("%s %s", verb, b.url(key))
	if answer, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && answer.Response != nil {
		misdirected := answer.HTTPStatusCode() == http.StatusMovedPermanently || awslogin.Code(err) == "AuthorizationHeaderMalformed"
		if region := answer.Response.Header.Get("X-Amz-Bucket-Region"); misdirected && region != "" {
			return fault.New(fault.Config, "cannot %s: the bucket is in %s, not %s", action, region, b.Region).
				WithHint(`Set "region" to %s.`, region)
		}
	}
	switch code := awslogin.Code(err); {
	case notImplemented(err):
		return awslogin.Explain(err, action, fault.Unsupported)
	case code == "NoSuchBucket":
		return awslogin.Explain(err, action, "").WithHint("Check the bucket's name, and the endpoint if the store is not AWS.")
	case code == "InvalidObjectState": // Its status is that of a missing permission.
		return awslogin.Explain(err, action, fault.Retained).WithHint("It is archived. `aws s3api restore-object` makes it readable again.")
	case errors.Is(err, errMayBeMissing):
		return awslogin.Explain(err, action, "").WithHint("Without s3:ListBucket, S3 gives this answer for a missing object too.")
	case code == "XAmzContentSHA256Mismatch" && !b.SkipChecksum:
		return awslogin.Explain(err, action, "").WithHint("If the store is not AWS, set skip_s3_checksum = true.")
	}
	return awslogin.Explain(err, action, "")
}

func notImplemented(err error) bool {
	return awslogin.Status(err) == http.StatusNotImplemented || awslogin.Code(err) == "NotImplemented"
}

const gracePeriod = 3 * time.Second

// withGrace returns a context that outlasts ctx briefly. A request that is cut
// off may still take effect, and after the one that was meant to undo it.
func withGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(gracePeriod, cancel) })
	return lasting, func() {
		stop()
		cancel()
	}
}
