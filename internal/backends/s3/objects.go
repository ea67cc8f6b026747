package s3

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/internal/login/awslogin"
)

// The functions in this file make one kind of request each, and return the SDK's errors.

// customerHeaders are nil without SSE-C.
func (b *backend) customerHeaders() (algorithm, key, keyMD5 *string) {
	if b.CustomerKey == "" {
		return nil, nil, nil
	}
	return new("AES256"), &b.CustomerKey, &b.customerKeyMD5
}

// mayNeedAlternate goes by the status: a missing or needless key is a bad request, and a wrong one is denied.
func (b *backend) mayNeedAlternate(err error) bool {
	return b.alternate != nil && (awslogin.Status(err) == http.StatusBadRequest || awslogin.Status(err) == http.StatusForbidden)
}

type bodyReader func(ctx context.Context, body io.Reader, size int64) ([]byte, error)

// get reads the live object if version is empty.
func (b *backend) get(ctx context.Context, key, version string, read bodyReader) (backends.Object, error) {
	c, err := b.connect()
	if err != nil {
		return backends.Object{}, err
	}
	input := &s3.GetObjectInput{Bucket: &b.Bucket, Key: &key, VersionId: awslogin.Optional(version)}
	input.SSECustomerAlgorithm, input.SSECustomerKey, input.SSECustomerKeyMD5 = b.customerHeaders()
	var data []byte
	output, err := c.s3.GetObject(ctx, input, readBody(read, &data))
	// An old version may date from before the customer key.
	if version != "" && b.CustomerKey != "" && awslogin.Status(err) == http.StatusBadRequest {
		output, err = c.s3.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.Bucket, Key: &key, VersionId: &version}, readBody(read, &data))
	}
	if b.mayNeedAlternate(err) {
		if object, otherErr := b.alternate.get(ctx, key, version, read); otherErr == nil {
			object.UnderAlternate = true
			return object, nil
		}
	}
	if awslogin.Code(err) == "NoSuchKey" {
		return backends.Object{}, nil
	}
	if err != nil {
		return backends.Object{}, err
	}
	return backends.Object{
		Exists: true, Data: data, Revision: aws.ToString(output.ETag), Modified: aws.ToTime(output.LastModified),
		Replicated: replication(output.ReplicationStatus),
	}, nil
}

func (b *backend) getLive(ctx context.Context, key string) (backends.Object, error) {
	return b.getIfThere(ctx, key, limits.ReadAll)
}

// readBody reads inside the SDK's retry loop, so that a download that breaks off is tried again.
func readBody(read bodyReader, data *[]byte) func(*s3.Options) {
	step := middleware.DeserializeMiddlewareFunc("ReadBody", func(ctx context.Context, in middleware.DeserializeInput, next middleware.DeserializeHandler) (
		middleware.DeserializeOutput, middleware.Metadata, error,
	) {
		out, metadata, err := next.HandleDeserialize(ctx, in)
		if err != nil {
			return out, metadata, err
		}
		output := out.Result.(*s3.GetObjectOutput)
		defer output.Body.Close()
		*data, err = read(ctx, output.Body, aws.ToInt64(output.ContentLength))
		if err != nil && !fault.Is(err, fault.TooLarge) {
			err = &smithyhttp.RequestSendError{Err: errors.Join(ctx.Err(), err)}
		}
		return out, metadata, err
	})
	return s3.WithAPIOptions(func(stack *middleware.Stack) error { return stack.Deserialize.Add(step, middleware.Before) })
}

// head is nil for a missing object.
func (b *backend) head(ctx context.Context, key, version string) (*s3.HeadObjectOutput, error) {
	c, err := b.connect()
	if err != nil {
		return nil, err
	}
	input := &s3.HeadObjectInput{Bucket: &b.Bucket, Key: &key, VersionId: awslogin.Optional(version)}
	input.SSECustomerAlgorithm, input.SSECustomerKey, input.SSECustomerKeyMD5 = b.customerHeaders()
	output, err := c.s3.HeadObject(ctx, input)
	if b.mayNeedAlternate(err) {
		return b.alternate.head(ctx, key, version)
	}
	if awslogin.Status(err) == http.StatusNotFound {
		return nil, nil
	}
	return output, err
}

// condition is empty for a write that replaces whatever there is.
type condition struct {
	absent bool
	etag   string
}

// put sends the headers that tofu would.
func (b *backend) put(ctx context.Context, key string, data []byte, tags map[string]string, when condition) error {
	c, err := b.connect()
	if err != nil {
		return err
	}
	input := &s3.PutObjectInput{
		Bucket: &b.Bucket, Key: &key, Body: bytes.NewReader(data), ContentType: new("application/json"),
		ACL: types.ObjectCannedACL(b.ACL), Tagging: encodeTags(tags), IfMatch: awslogin.Optional(when.etag),
	}
	if when.absent {
		input.IfNoneMatch = new("*")
	}
	input.SSECustomerAlgorithm, input.SSECustomerKey, input.SSECustomerKeyMD5 = b.customerHeaders()
	input.ServerSideEncryption, input.SSEKMSKeyId = b.serverEncryption()
	var options []func(*s3.Options)
	if !b.SkipChecksum {
		sum := sha256.Sum256(data)
		input.ChecksumSHA256 = new(base64.StdEncoding.EncodeToString(sum[:]))
		options = append(options, signWith(sum))
	}
	_, err = c.s3.PutObject(ctx, input, options...)
	return err
}

// signWith spares the signer from hashing the body again.
func signWith(sum [sha256.Size]byte) func(*s3.Options) {
	step := middleware.InitializeMiddlewareFunc("KnownPayloadHash", func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (
		middleware.InitializeOutput, middleware.Metadata, error,
	) {
		return next.HandleInitialize(v4.SetPayloadHash(ctx, hex.EncodeToString(sum[:])), in)
	})
	return s3.WithAPIOptions(func(stack *middleware.Stack) error { return stack.Initialize.Add(step, middleware.After) })
}

func encodeTags(tags map[string]string) *string {
	query := url.Values{}
	for name, value := range tags {
		query.Set(name, value)
	}
	// Not every store reads "+" as a space.
	return awslogin.Optional(strings.ReplaceAll(query.Encode(), "+", "%20"))
}

// delete removes the live object if version is empty.
func (b *backend) delete(ctx context.Context, key, version string) error {
	c, err := b.connect()
	if err != nil {
		return err
	}
	_, err = c.s3.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.Bucket, Key: &key, VersionId: awslogin.Optional(version)})
	if code := awslogin.Code(err); code == "NoSuchKey" || code == "NoSuchVersion" {
		return nil
	}
	return err
}

var errCutShort = fault.New(fault.Unavailable, "the listing was cut short, with no way to continue it")

// list returns the keys that start with prefix.
func (b *backend) list(ctx context.Context, prefix string) ([]string, error) {
	c, err := b.connect()
	if err != nil {
		return nil, err
	}
	var keys []string
	input := &s3.ListObjectsV2Input{Bucket: &b.Bucket, Prefix: &prefix}
	for {
		page, err := c.s3.ListObjectsV2(ctx, input)
		if err != nil {
			return nil, err
		}
		for _, object := range page.Contents {
			keys = append(keys, aws.ToString(object.Key))
		}
		if !aws.ToBool(page.IsTruncated) {
			return keys, nil
		}
		next := aws.ToString(page.NextContinuationToken)
		if next == "" || next == aws.ToString(input.ContinuationToken) {
			return nil, errCutShort
		}
		input.ContinuationToken = &next
	}
}

// listVersions returns the versions of exactly that key, and the IDs of its delete markers.
func (b *backend) listVersions(ctx context.Context, key string) (versions []types.ObjectVersion, markers []string, _ error) {
	err := b.eachVersionPage(ctx, key, func(page *s3.ListObjectVersionsOutput) bool {
		// The key sorts before all others with its prefix, such as the lock file's many versions.
		passed := false
		for _, version := range page.Versions {
			if aws.ToString(version.Key) == key {
				versions = append(versions, version)
			} else {
				passed = true
			}
		}
		for _, marker := range page.DeleteMarkers {
			if aws.ToString(marker.Key) == key {
				markers = append(markers, aws.ToString(marker.VersionId))
			}
		}
		return !passed
	})
	return versions, markers, err
}

// eachVersionPage goes on for as long as visit returns true.
func (b *backend) eachVersionPage(ctx context.Context, prefix string, visit func(*s3.ListObjectVersionsOutput) bool) error {
	c, err := b.connect()
	if err != nil {
		return err
	}
	input := &s3.ListObjectVersionsInput{Bucket: &b.Bucket, Prefix: &prefix}
	for {
		page, err := c.s3.ListObjectVersions(ctx, input)
		if err != nil || !visit(page) || !aws.ToBool(page.IsTruncated) {
			return err
		}
		if aws.ToString(page.NextKeyMarker) == "" || aws.ToString(page.NextKeyMarker) == aws.ToString(input.KeyMarker) &&
			aws.ToString(page.NextVersionIdMarker) == aws.ToString(input.VersionIdMarker) {
			return errCutShort
		}
		input.KeyMarker, input.VersionIdMarker = page.NextKeyMarker, page.NextVersionIdMarker
	}
}
