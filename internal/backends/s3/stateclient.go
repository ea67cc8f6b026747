package s3

import (
	"context"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/login/awslogin"
)

type stateClient struct {
	backend *backend
	key     string
	// claims are the locks that may be ours, and locked says that all of them are.
	claims []claim
	locked bool
	// probe is set where the store's own checks are under test, and get no help.
	probe bool
}

func (s *stateClient) Location() string { return s.backend.url(s.key).String() }

// path names the state in locks and in DynamoDB.
func (s *stateClient) path() string { return s.backend.Bucket + "/" + s.key }

func (s *stateClient) Read(ctx context.Context) (backends.Object, error) {
	if s.backend.Table != "" {
		return s.readWithDigest(ctx)
	}
	return s.readObject(ctx)
}

func (s *stateClient) readObject(ctx context.Context) (backends.Object, error) {
	object, err := s.backend.getLive(ctx, s.key)
	return object, s.backend.explain(err, "read", s.key)
}

func (s *stateClient) Write(ctx context.Context, data []byte, over backends.Object) error {
	c, err := s.backend.connect()
	if err != nil {
		return err
	}
	if !over.Exists {
		defer c.creations.Add(1)
	}
	if s.backend.Table != "" {
		return s.writeWithDigest(ctx, data, over)
	}
	return s.backend.explain(s.writeObject(ctx, data, over), "write", s.key)
}

// writeObject returns the SDK's errors.
func (s *stateClient) writeObject(ctx context.Context, data []byte, over backends.Object) error {
	b, err := s.backend.keepingServerKey(ctx, s.key, over)
	if err != nil {
		return err
	}
	// With no lock the condition is the only guard, and other stores than AWS may
	// ignore it: MinIO does if the object is gone, and some always do.
	if !s.locked && !s.probe && b.server() != "" {
		live, err := b.head(ctx, s.key, "")
		// Without s3:ListBucket, an object that is still missing is denied. The condition has to do then.
		if err != nil && (over.Exists || awslogin.Status(err) != http.StatusForbidden) {
			return err
		}
		if (live != nil) != over.Exists || live != nil && aws.ToString(live.ETag) != over.Revision {
			return errChanged
		}
	}
	return b.replace(ctx, s.key, data, b.StateTags, over)
}

// Delete implements backends.Deletable. The digest goes first, since tofu refuses one that has no state.
func (s *stateClient) Delete(ctx context.Context) error {
	if s.backend.Table != "" {
		if _, err := s.digest().take(ctx); err != nil {
			return err
		}
	}
	return s.backend.explain(s.backend.delete(ctx, s.key, ""), "delete", s.key)
}
