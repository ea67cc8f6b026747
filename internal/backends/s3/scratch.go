package s3

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/tofuseal/tofuseal/internal/backends"
)

type scratch struct{ *stateClient }

// Scratch extends the state's key, so that a policy for that prefix covers it.
func (b *backend) Scratch(name string) (backends.Scratch, error) {
	own := *b
	own.compared = new(bool)
	return scratch{&stateClient{backend: &own, key: b.Key + "." + name, probe: true}}, nil
}

func (s scratch) Compared() bool { return *s.backend.compared }

func (s scratch) Remove(ctx context.Context) error {
	b := s.backend
	if err := s.Delete(ctx); err != nil {
		return err
	}
	for _, key := range []string{s.key, s.key + lockSuffix} {
		// Few logins may delete versions, and these hold nothing of value.
		if err := b.deleteVersions(ctx, key); err != nil && !refused(err) {
			return b.explain(err, "delete the versions of", key)
		}
	}
	return nil
}

// deleteVersions takes the delete markers last, so that no version comes back to life.
func (b *backend) deleteVersions(ctx context.Context, key string) error {
	versions, markers, err := b.listVersions(ctx, key)
	if err != nil {
		return err
	}
	var ids []string
	for _, version := range versions {
		ids = append(ids, aws.ToString(version.VersionId))
	}
	for _, id := range append(ids, markers...) {
		if err := b.delete(ctx, key, id); err != nil {
			return err
		}
	}
	return nil
}
