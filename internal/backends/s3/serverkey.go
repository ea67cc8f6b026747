package s3

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/tofuseal/tofuseal/internal/backends"
)

// serverEncryption is empty with a customer's key, and where the bucket's default applies.
func (b *backend) serverEncryption() (_ types.ServerSideEncryption, kmsKey *string) {
	switch {
	case b.CustomerKey != "":
	case b.KMSKey != "":
		return types.ServerSideEncryptionAwsKms, &b.KMSKey
	case b.Encrypt:
		return types.ServerSideEncryptionAes256, nil
	}
	return "", nil
}

// keepingServerKey returns the backend to replace an object with. A URL need not repeat the block's
// kms_key_id, and the bucket's default key may let more people read, so the object keeps its key.
func (b *backend) keepingServerKey(ctx context.Context, key string, over backends.Object) (*backend, error) {
	if !b.fromURL || !over.Exists || b.CustomerKey != "" || b.KMSKey != "" {
		return b, nil
	}
	live, err := b.head(ctx, key, "")
	if live == nil || err != nil {
		return b, err
	}
	kept := *b
	kept.KMSKey = aws.ToString(live.SSEKMSKeyId)
	return &kept, nil
}

// UnderOtherKey implements backends.ServerKeyed. S3 answers with a key's ARN, which does not show its aliases.
func (s *stateClient) UnderOtherKey(ctx context.Context) (bool, error) {
	kind, wanted := s.backend.serverEncryption()
	if wanted == nil {
		return false, nil
	}
	live, err := s.backend.head(ctx, s.key, "")
	if live == nil || err != nil {
		return false, s.backend.explain(err, "read", s.key)
	}
	found := aws.ToString(live.SSEKMSKeyId)
	if found == "" {
		return live.ServerSideEncryption != kind, nil
	}
	return !strings.HasSuffix(found, *wanted) && (!strings.Contains(*wanted, "alias/") || strings.Contains(found, "alias/")), nil
}
