package gcs

import (
	"context"
	"net/url"
	"strings"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/memo"
)

type folder struct{ *backend }

func openBucket(u *url.URL, cache *memo.Cache) (backends.Bucket, error) {
	b, err := openFolder(u, cache)
	if err != nil {
		return nil, err
	}
	return folder{b}, nil
}

func (f folder) Create(ctx context.Context, name string, data []byte) error {
	_, err := f.upload(ctx, f.prefix+name, data, absent, f.encryption)
	return err
}

func (f folder) Get(ctx context.Context, name string) ([]byte, error) {
	return f.downloadCopy(ctx, f.prefix+name, live)
}

func (f folder) List(ctx context.Context, below string) ([]string, error) {
	names, err := f.names(ctx, f.prefix+below)
	for i, name := range names {
		names[i] = strings.TrimPrefix(name, f.prefix)
	}
	return names, err
}

func (f folder) Delete(ctx context.Context, name string) error {
	return f.remove(ctx, f.prefix+name, anyway)
}
