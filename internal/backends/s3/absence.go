package s3

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/login/awslogin"
)

// errMayBeMissing marks a refused read of an object that could not be listed either.
var errMayBeMissing = errors.New("it may be missing")

// getIfThere reads the live object. Without s3:ListBucket, S3 denies the read of
// a missing one, but a policy may still allow a listing of that very key.
func (b *backend) getIfThere(ctx context.Context, key string, read bodyReader) (backends.Object, error) {
	object, err := b.get(ctx, key, "", read)
	if awslogin.Code(err) != "AccessDenied" {
		return object, err
	}
	switch keys, listErr := b.list(ctx, key); {
	case awslogin.Code(listErr) == "AccessDenied":
		return object, fmt.Errorf("%w: %w", errMayBeMissing, err)
	case listErr != nil:
		return object, listErr
	case slices.Contains(keys, key):
		return object, err
	}
	return backends.Object{}, nil
}
