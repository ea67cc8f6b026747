package kubernetes

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/memo"
)

func locate(namespace, suffix, workspace string, given url.Values) string {
	query := url.Values{}
	maps.Copy(query, given)
	if query.Del("workspace"); workspace != backends.DefaultWorkspace {
		query.Set("workspace", workspace)
	}
	return (&url.URL{Scheme: "kubernetes", Host: namespace, Path: "/" + suffix, RawQuery: query.Encode()}).String()
}

func parseURL(u *url.URL) (backends.Address, error) {
	suffix, query := strings.TrimPrefix(u.Path, "/"), u.Query()
	if u.Host == "" || u.User != nil || suffix == "" {
		return backends.Address{}, fault.New(fault.Usage, "a Kubernetes URL has the form kubernetes://NAMESPACE/SUFFIX")
	}
	values := backends.QueryArgs(u).Without("workspace").With(hclargs.Strings(map[string]string{"namespace": u.Host, "secret_suffix": suffix}))
	// The dots in a label's name are not a path.
	labels := map[string]cty.Value{}
	for name := range query {
		if label, ok := strings.CutPrefix(name, "labels."); ok {
			labels[label] = cty.StringVal(query.Get(name))
		}
	}
	if len(labels) > 0 {
		values["labels"] = cty.MapVal(labels)
	}
	return backends.Address{
		Type: "kubernetes", Args: values, Defaults: kubectlDefaults(query),
		Workspace: cmp.Or(query.Get("workspace"), backends.DefaultWorkspace),
	}, nil
}

// kubectlDefaults reach the cluster that kubectl would, unless another is named.
// They set config_paths, which yields to either argument of a migration's source.
func kubectlDefaults(query url.Values) hclargs.Values {
	for _, name := range []string{"config_path", "config_paths", "in_cluster_config", "host"} {
		if value := cmp.Or(query.Get(name), os.Getenv("KUBE_"+strings.ToUpper(name))); value != "" && value != "false" {
			return nil
		}
	}
	var paths []cty.Value
	for _, path := range filepath.SplitList(cmp.Or(os.Getenv("KUBECONFIG"), "~/.kube/config")) {
		// A block's relative paths would start at the stack.
		if absolute, err := filepath.Abs(path); err == nil && path != "" && path[0] != '~' {
			path = absolute
		}
		paths = append(paths, cty.StringVal(path))
	}
	return hclargs.Values{"config_paths": cty.ListVal(paths)}
}

func under(ctx context.Context, prefix *url.URL, cache *memo.Cache) ([]string, error) {
	if prefix.Path != "/" {
		return nil, fault.New(fault.Usage, "a Kubernetes prefix has the form kubernetes://NAMESPACE/")
	}
	address, err := parseURL(prefix.JoinPath("any"))
	if err != nil {
		return nil, err
	}
	b, err := open(backends.Settings{Args: address.Defaults.With(address.Args), Cache: cache})
	if err != nil {
		return nil, err
	}
	secrets, err := b.listSecrets(ctx, stateLabel+"=true,"+suffixLabel+","+workspaceLabel)
	if err != nil {
		return nil, err
	}
	var locations []string
	for _, secret := range secrets {
		labels := secret.Metadata.Labels
		locations = append(locations, locate(prefix.Host, labels[suffixLabel], labels[workspaceLabel], prefix.Query()))
	}
	slices.Sort(locations)
	return slices.Compact(locations), nil
}
