package consul

import (
	"cmp"
	"context"
	"net/url"
	"strings"

	"github.com/hashicorp/consul/api"
	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/memo"
)

func urlArgs(u *url.URL) hclargs.Values {
	values := hclargs.Values{}
	if u.Host != "" {
		values["address"] = cty.StringVal(u.Host)
	}
	if u.User != nil {
		password, _ := u.User.Password()
		values["http_auth"] = cty.StringVal(u.User.Username() + ":" + password)
	}
	return values.With(backends.QueryArgs(u)).Without("workspace", "path")
}

func parseURL(u *url.URL) (backends.Address, error) {
	query := u.Query()
	path, workspace := cmp.Or(query.Get("path"), strings.TrimPrefix(u.Path, "/")), query.Get("workspace")
	if path == "" {
		return backends.Address{}, fault.New(fault.Usage, "the Consul URL names no key").WithHint("Write it as consul://HOST:PORT/PATH.")
	}
	if at := strings.LastIndex(path, workspaceMark); at > 0 && workspace == "" {
		if name := path[at+len(workspaceMark):]; name != "" && name != backends.DefaultWorkspace && !strings.Contains(name, "/") {
			path, workspace = path[:at], name
		}
	}
	values := urlArgs(u).With(hclargs.Values{"path": cty.StringVal(path)})
	return backends.Address{Type: "consul", Args: values, Workspace: cmp.Or(workspace, backends.DefaultWorkspace)}, nil
}

// serverURL takes config as the library has completed it.
func serverURL(address string, config *api.Config) url.URL {
	u, query := url.URL{Scheme: "consul", Host: config.Address}, url.Values{}
	if strings.Contains(config.Address+config.PathPrefix, "/") {
		u.Host = ""
		query.Set("address", address)
	}
	if config.Scheme != "http" {
		query.Set("scheme", config.Scheme)
	}
	if config.Datacenter != "" {
		query.Set("datacenter", config.Datacenter)
	}
	u.RawQuery = query.Encode()
	return u
}

func locate(server url.URL, key string) string {
	server.Path = "/" + folderOf(key)
	// A URL that ended in "/" would be taken for a prefix.
	if key != folderOf(key) {
		query := server.Query()
		query.Set("path", key)
		server.RawQuery = query.Encode()
	}
	return server.String()
}

func under(ctx context.Context, prefix *url.URL, cache *memo.Cache) ([]string, error) {
	config, err := hclargs.Decode[config](urlArgs(prefix).With(hclargs.Values{"path": cty.StringVal("/")}))
	if err != nil {
		return nil, err
	}
	c, err := connect(config.login, "", cache)
	if err != nil {
		return nil, err
	}
	keys, err := c.keys(ctx, strings.TrimPrefix(prefix.Path, "/"), "")
	if err != nil {
		return nil, err
	}
	var locations []string
	chunk := chunkPattern()
	for _, key := range keys {
		if strings.HasSuffix(key, lockSuffix) || strings.HasSuffix(key, lockInfoSuffix) || chunk.MatchString(key) {
			continue
		}
		// Consul's interface makes a folder as an empty key of this form.
		if strings.HasSuffix(key, "/") {
			pair, err := c.get(ctx, key)
			if err != nil {
				return nil, err
			}
			if pair == nil || len(pair.Value) == 0 {
				continue
			}
		}
		locations = append(locations, locate(*prefix, key))
	}
	return locations, nil
}
