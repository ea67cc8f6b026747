package s3

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/limits"
)

// CheckWrite begins an upload in parts, and abandons it. That takes s3:PutObject on
// the very key, and cannot change the object, whatever conditions the store ignores.
func (s *stateClient) CheckWrite(ctx context.Context) (missing []error) {
	b := s.backend
	tags := map[string]map[string]string{s.key: b.StateTags, s.key + lockSuffix: b.LockTags}
	keys := []string{s.key}
	if b.UseLockfile {
		keys = append(keys, s.key+lockSuffix)
	}
	for _, key := range keys {
		switch err := b.explain(b.beginAndAbandonUpload(ctx, key, tags[key]), "write", key); fault.ReasonOf(err) {
		case "":
		case fault.PermissionDenied, fault.Unavailable, fault.Interrupted:
			missing = append(missing, err)
		default:
			return []error{fault.New(fault.Unsupported, "the store takes no upload in parts: %w", err)}
		}
	}
	return missing
}

func (b *backend) beginAndAbandonUpload(ctx context.Context, key string, tags map[string]string) error {
	c, err := b.connect()
	if err != nil {
		return err
	}
	// A policy may require the headers that put sends.
	input := &s3.CreateMultipartUploadInput{Bucket: &b.Bucket, Key: &key, ACL: types.ObjectCannedACL(b.ACL), Tagging: encodeTags(tags)}
	input.SSECustomerAlgorithm, input.SSECustomerKey, input.SSECustomerKeyMD5 = b.customerHeaders()
	input.ServerSideEncryption, input.SSEKMSKeyId = b.serverEncryption()
	upload, err := c.s3.CreateMultipartUpload(ctx, input)
	if err != nil {
		return err
	}
	ctx, cancel := limits.CleanupContext(ctx)
	defer cancel()
	// One that stays has no part, so it is no object and holds no data.
	_, _ = c.s3.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &b.Bucket, Key: &key, UploadId: upload.UploadId})
	return nil
}
