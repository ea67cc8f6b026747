package s3

import (
	"cmp"
	"context"
	"net/url"
	"os"
	"path"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/login/awslogin"
	"github.com/tofuseal/tofuseal/internal/memo"
)

func parseURL(u *url.URL) (backends.Address, error) {
	key := strings.TrimPrefix(u.Path, "/")
	if key == "" || strings.HasSuffix(key, "/") {
		return backends.Address{}, fault.New(fault.Usage, "the URL names a folder, not a state").
			WithHint("Write it as s3://BUCKET/KEY.")
	}
	workspace := backends.DefaultWorkspace
	prefix := defaultPrefix
	if query := u.Query(); query.Has("workspace_key_prefix") {
		prefix = query.Get("workspace_key_prefix")
	}
	if rest, named := strings.CutPrefix(key, prefix+"/"); named && path.Clean(key) == key {
		if name, stack, ok := strings.Cut(rest, "/"); ok && name != backends.DefaultWorkspace {
			workspace, key = name, stack
		}
	}
	return address(u, key, workspace)
}

func address(u *url.URL, key, workspace string) (backends.Address, error) {
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil || u.Host == "" || u.User != nil || u.Fragment != "" || query.Has("bucket") || query.Has("key") {
		return backends.Address{}, fault.New(fault.Usage, "the URL is not of the form s3://BUCKET/KEY?ARGUMENT=VALUE").
			WithHint(`Credentials go in the environment, and "#", "?" and "%%" in a key are written %%23, %%3F and %%25.`)
	}
	defaults, err := defaultsFor(query)
	values := backends.QueryArgs(u).With(hclargs.Strings(map[string]string{"bucket": u.Host, "key": key}))
	a := backends.Address{Type: "s3", Args: values, Defaults: defaults, Workspace: workspace}
	if !query.Has("use_lockfile") && !query.Has("dynamodb_table") {
		a.LockingUnknown = "add what its backend block says: ?use_lockfile=true, ?dynamodb_table=NAME, or ?use_lockfile=false for no lock."
	}
	return a, err
}

// defaultsFor chooses so that tofu, too, can use the block that a URL makes.
func defaultsFor(query url.Values) (hclargs.Values, error) {
	defaults := hclargs.Values{"use_lockfile": cty.True}
	region := cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"))
	endpoint, err := awslogin.Endpoint("S3", cmp.Or(query.Get("endpoints.s3"), query.Get("endpoint")))
	if serverAt(endpoint) != "" {
		region = cmp.Or(region, "us-east-1")
		// Without these, tofu would present this store's credentials to AWS.
		for _, name := range []string{"skip_credentials_validation", "skip_requesting_account_id", "skip_region_validation"} {
			defaults[name] = cty.True
		}
		if !query.Has("force_path_style") {
			defaults["use_path_style"] = cty.True
		}
	}
	if region != "" {
		defaults["region"] = cty.StringVal(region)
	}
	return defaults, err
}

// openFolder returns a backend for a URL's bucket, and the prefix of the keys below the URL.
func openFolder(u *url.URL, cache *memo.Cache) (*backend, string, error) {
	a, err := address(u, "unused", backends.DefaultWorkspace)
	if err != nil {
		return nil, "", err
	}
	b, err := open(backends.Settings{Args: a.Defaults.With(a.Args), Cache: cache})
	return b, asFolder(strings.TrimPrefix(u.Path, "/")), err
}

func under(ctx context.Context, folder *url.URL, cache *memo.Cache) ([]string, error) {
	b, prefix, err := openFolder(folder, cache)
	if err != nil {
		return nil, err
	}
	return b.locations(ctx, prefix, folder.RawQuery)
}

// Neighbours implements backends.NeighbourLister.
func (b *backend) Neighbours(ctx context.Context) ([]string, error) { return b.locations(ctx, "", "") }

func (b *backend) locations(ctx context.Context, prefix, query string) ([]string, error) {
	keys, err := b.list(ctx, prefix)
	var locations []string
	seen := map[string]bool{}
	for _, key := range keys {
		// A state may be locked before it is first written.
		if key = strings.TrimSuffix(key, lockSuffix); !seen[key] && key != "" && !strings.HasSuffix(key, "/") {
			seen[key] = true
			location := b.url(key)
			location.RawQuery = query
			locations = append(locations, location.String())
		}
	}
	return locations, b.explain(err, "list", prefix)
}
