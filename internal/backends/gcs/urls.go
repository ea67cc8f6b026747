package gcs

import (
	"context"
	"net/url"
	"path"
	"strings"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/memo"
)

// parseURL takes gs://BUCKET/PREFIX/WORKSPACE.tfstate, or gs://BUCKET/PREFIX for the default workspace.
func parseURL(u *url.URL) (backends.Address, error) {
	prefix, workspace := u.Path, backends.DefaultWorkspace
	if named, ok := workspaceOf(u.Path); ok {
		prefix, workspace = path.Dir(u.Path), named
	}
	values, err := argsFor(u, prefix)
	return backends.Address{Type: "gcs", Args: values, Workspace: workspace}, err
}

func argsFor(u *url.URL, prefix string) (hclargs.Values, error) {
	switch query := u.Query(); {
	// Elsewhere "#N" names a generation, so ignoring it would reach the wrong bytes.
	case u.Fragment != "":
		return nil, fault.New(fault.Usage, `a gs URL cannot name a generation with "#"`).WithHint(`Write a "#" in a name as %%23.`)
	case u.Host == "", u.User != nil, query.Has("bucket"), query.Has("prefix"):
		return nil, fault.New(fault.Usage, "a gs URL has the form gs://BUCKET/PREFIX or gs://BUCKET/PREFIX/WORKSPACE.tfstate")
	}
	place := map[string]string{"bucket": u.Host}
	if prefix = strings.Trim(prefix, "/"); prefix != "" {
		place["prefix"] = prefix
	}
	return backends.QueryArgs(u).With(hclargs.Strings(place)), nil
}

func openFolder(u *url.URL, cache *memo.Cache) (*backend, error) {
	values, err := argsFor(u, u.Path)
	if err != nil {
		return nil, err
	}
	return open(backends.Settings{Args: values, Cache: cache})
}

func under(ctx context.Context, prefix *url.URL, cache *memo.Cache) ([]string, error) {
	b, err := openFolder(prefix, cache)
	if err != nil {
		return nil, err
	}
	return b.locations(ctx, b.prefix, prefix.RawQuery)
}

// Neighbours implements backends.NeighbourLister.
func (b *backend) Neighbours(ctx context.Context) ([]string, error) { return b.locations(ctx, "", "") }

func (b *backend) locations(ctx context.Context, prefix, query string) ([]string, error) {
	names, err := b.names(ctx, prefix)
	if err != nil {
		return nil, err
	}
	var locations []string
	for _, name := range names {
		// No backend block can name an object whose path is not clean.
		if _, ok := workspaceOf(name); ok && path.Clean("/"+name) == "/"+name {
			location := b.url(name)
			location.RawQuery = query
			locations = append(locations, location.String())
		}
	}
	return locations, nil
}
