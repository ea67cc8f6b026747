package gcs

import (
	"context"
	"strings"

	"google.golang.org/api/storage/v1"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
)

// encryptionOver says how to encrypt what replaces the state. A URL need not repeat the block's
// kms_encryption_key, and the bucket's default may be Google's own key, so the object keeps its key.
func (s *stateClient) encryptionOver(ctx context.Context, over backends.Object) (encryption, error) {
	if !s.fromURL || !over.Exists || s.encryption.customerKey != nil || s.encryption.kmsKey != "" {
		return s.encryption, nil
	}
	key, err := s.liveKey(ctx)
	if fault.Is(err, fault.NotFound) {
		return s.encryption, nil // The write's condition will fail.
	}
	return encryption{kmsKey: key}, err
}

// UnderOtherKey implements backends.ServerKeyed.
func (s *stateClient) UnderOtherKey(ctx context.Context) (bool, error) {
	if s.encryption.kmsKey == "" {
		return false, nil
	}
	key, err := s.liveKey(ctx)
	return err == nil && key != s.encryption.kmsKey, err
}

// liveKey is empty for an object that is not under a Cloud KMS key.
func (s *stateClient) liveKey(ctx context.Context) (string, error) {
	object, err := call(ctx, s.backend, s.name, func(service *storage.Service) (*storage.Object, error) {
		return service.Objects.Get(s.bucket, s.name).Fields("kmsKeyName").Context(ctx).Do()
	})
	if err != nil {
		return "", err
	}
	key, _, _ := strings.Cut(object.KmsKeyName, "/cryptoKeyVersions/")
	return key, nil
}
