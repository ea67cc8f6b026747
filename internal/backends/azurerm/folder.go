package azurerm

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/memo"
)

// folder is the blobs whose names start with prefix, which is empty or ends with "/".
type folder struct {
	store  *store
	prefix string
}

func openFolder(u *url.URL, cache *memo.Cache) (folder, error) {
	address, prefix, err := splitURL(u)
	if err != nil {
		return folder{}, err
	}
	c, err := hclargs.Decode[storeConfig](address.Defaults.With(address.Args))
	if err != nil {
		return folder{}, err
	}
	if prefix != "" && !strings.HasSuffix(prefix, "/") {
		prefix += "/"
	}
	s, err := newStore(c, "", cache)
	return folder{s, prefix}, err
}

func openBucket(u *url.URL, cache *memo.Cache) (backends.Bucket, error) {
	f, err := openFolder(u, cache)
	if err != nil {
		return nil, err
	}
	return f, nil
}

// under keeps the URL's own form, since its host can name the cloud.
func under(ctx context.Context, prefix *url.URL, cache *memo.Cache) ([]string, error) {
	f, err := openFolder(prefix, cache)
	if err != nil {
		return nil, err
	}
	names, err := f.List(ctx, "")
	if err != nil {
		return nil, err
	}
	locations := make([]string, len(names))
	for i, name := range names {
		location := f.store.location(f.prefix + name)
		location.Scheme, location.Host, location.RawQuery = prefix.Scheme, prefix.Host, prefix.RawQuery
		locations[i] = location.String()
	}
	return locations, nil
}

func (f folder) Create(ctx context.Context, name string, data []byte) error {
	client, err := f.store.blob(ctx, f.prefix+name)
	if err != nil {
		return err
	}
	_, err = f.store.upload(ctx, client, data, nil, unchangedSince("", ""))
	return err
}

func (f folder) Get(ctx context.Context, name string) ([]byte, error) {
	client, err := f.store.blob(ctx, f.prefix+name)
	if err != nil {
		return nil, err
	}
	return f.store.downloadCopy(ctx, client)
}

func (f folder) List(ctx context.Context, below string) ([]string, error) {
	var names []string
	for item, err := range f.store.list(ctx, f.prefix+below, container.ListBlobsInclude{}) {
		if err != nil {
			return nil, err
		}
		names = append(names, strings.TrimPrefix(*item.Name, f.prefix))
	}
	slices.Sort(names)
	return names, nil
}

func (f folder) Delete(ctx context.Context, name string) error {
	return f.store.delete(ctx, f.prefix+name, "")
}

// Neighbours implements backends.NeighbourLister.
func (b *backend) Neighbours(ctx context.Context) ([]string, error) {
	locations, err := folder{store: b.store}.List(ctx, "")
	for i, name := range locations {
		locations[i] = b.store.location(name).String()
	}
	return locations, err
}
