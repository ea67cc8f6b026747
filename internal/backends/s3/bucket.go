package s3

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/memo"
)

// bucket holds backups below a prefix.
type bucket struct {
	backend *backend
	prefix  string
}

func openBucket(folder *url.URL, cache *memo.Cache) (backends.Bucket, error) {
	b, prefix, err := openFolder(folder, cache)
	if err != nil {
		return nil, err
	}
	return bucket{b, prefix}, nil
}

func (b bucket) Create(ctx context.Context, name string, data []byte) error {
	err := b.backend.replace(ctx, b.prefix+name, data, b.backend.StateTags, backends.Object{})
	if errors.Is(err, errChanged) {
		err = fault.New(fault.Conflict, "it already exists")
	}
	return b.backend.explain(err, "create", b.prefix+name)
}

func (b bucket) Get(ctx context.Context, name string) ([]byte, error) {
	object, err := b.backend.getLive(ctx, b.prefix+name)
	if err == nil && !object.Exists {
		err = fault.New(fault.NotFound, "it does not exist")
	}
	return object.Data, b.backend.explain(err, "read", b.prefix+name)
}

func (b bucket) List(ctx context.Context, folder string) ([]string, error) {
	keys, err := b.backend.list(ctx, b.prefix+folder)
	var names []string
	for _, key := range keys {
		if !strings.HasSuffix(key, "/") {
			names = append(names, strings.TrimPrefix(key, b.prefix))
		}
	}
	// Directory buckets list in no order.
	slices.Sort(names)
	return names, b.backend.explain(err, "list", b.prefix+folder)
}

func (b bucket) Delete(ctx context.Context, name string) error {
	return b.backend.explain(b.backend.delete(ctx, b.prefix+name, ""), "delete", b.prefix+name)
}
