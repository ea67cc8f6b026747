// Package hcp is HCP Terraform and Terraform Enterprise, as the cloud block and
// backend "remote" configure them.
package hcp

import (
	"cmp"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/hashicorp/go-tfe"
	"github.com/zclconf/go-cty/cty"
	"golang.org/x/net/idna"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/memo"
)

// The default host is Terraform's; OpenTofu has none.
type remoteConfig struct {
	Hostname     string `arg:"hostname" default:"app.terraform.io"`
	Organization string `arg:"organization,required"`
	Token        string `arg:"token,secret"`
	Workspaces   struct {
		Name   string `arg:"name"`
		Prefix string `arg:"prefix"`
	} `arg:"workspaces"`
}

// Terraform also takes tags as a map of keys and values.
type cloudConfig[Tags []string | map[string]string] struct {
	Hostname     string `arg:"hostname" env:"TF_CLOUD_HOSTNAME" default:"app.terraform.io"`
	Organization string `arg:"organization,required" env:"TF_CLOUD_ORGANIZATION"`
	Token        string `arg:"token,secret"`
	Workspaces   struct {
		Name    string `arg:"name"`
		Tags    Tags   `arg:"tags"`
		Project string `arg:"project" env:"TF_CLOUD_PROJECT"`
	} `arg:"workspaces"`
}

type backend struct {
	account
	organization string
	cache        *memo.Cache

	// One of name, prefix and the tags chooses the workspaces. localName is what tofu calls name.
	name, localName, prefix string
	tags                    []string
	bindings                []*tfe.TagBinding
	project                 string
}

// CloudKind describes the cloud block, and hcp:// URLs.
func CloudKind() backends.Kind {
	kind := newKind("cloud", openCloud)
	kind.Schemes, kind.ParseURL = []string{"hcp"}, parseURL
	kind.Under = under
	return kind
}

// RemoteKind describes backend "remote".
func RemoteKind() backends.Kind { return newKind("remote", openRemote) }

func newKind(blockType string, open func(backends.Settings) (backends.Backend, error)) backends.Kind {
	return backends.Kind{
		Type:         blockType,
		Secrets:      hclargs.Secrets[remoteConfig](),
		Blocks:       []string{"workspaces"},
		LocationArgs: []string{"organization", "workspaces", "hostname"},
		Open:         open,
	}
}

func openRemote(settings backends.Settings) (backends.Backend, error) {
	c, err := hclargs.Decode[remoteConfig](settings.Args)
	if err != nil {
		return nil, err
	}
	if (c.Workspaces.Name == "") == (c.Workspaces.Prefix == "") {
		return nil, fault.New(fault.Config, `the "workspaces" block needs exactly one of "name" and "prefix"`)
	}
	return checked(&backend{
		account: account{c.Hostname, c.Token}, organization: c.Organization, cache: settings.Cache,
		name: c.Workspaces.Name, localName: backends.DefaultWorkspace, prefix: c.Workspaces.Prefix,
	})
}

func openCloud(settings backends.Settings) (backends.Backend, error) {
	b, tags, err := decodeCloud[[]string](settings)
	if err == nil {
		b.tags = tags
	} else if keyed, pairs, keyedErr := decodeCloud[map[string]string](settings); keyedErr == nil {
		b = keyed
		for _, key := range slices.Sorted(maps.Keys(pairs)) {
			b.bindings = append(b.bindings, &tfe.TagBinding{Key: key, Value: pairs[key]})
		}
	} else {
		return nil, err
	}
	if !b.tagged() {
		b.name = cmp.Or(b.name, os.Getenv("TF_WORKSPACE"))
	}
	if (b.name != "") == b.tagged() {
		return nil, fault.New(fault.Config, `the "workspaces" block needs exactly one of "name" (or TF_WORKSPACE) and "tags"`)
	}
	b.localName = b.name
	return checked(b)
}

func decodeCloud[Tags []string | map[string]string](settings backends.Settings) (*backend, Tags, error) {
	c, err := hclargs.Decode[cloudConfig[Tags]](settings.Args)
	return &backend{
		account: account{c.Hostname, c.Token}, organization: c.Organization, cache: settings.Cache,
		name: c.Workspaces.Name, project: c.Workspaces.Project,
	}, c.Workspaces.Tags, err
}

func checked(b *backend) (backends.Backend, error) {
	b.Host = canonicalHost(b.Host)
	if u, err := url.Parse("https://" + b.Host); err != nil || b.Host == "" || u.Host != b.Host {
		return nil, fault.New(fault.Config, `the argument "hostname" must be a host name alone, such as app.terraform.io`)
	}
	if !isName(b.organization) || b.name != "" && !isName(b.name) {
		return nil, fault.New(fault.Config, `"organization" and "workspaces.name" may hold only letters, digits, "-" and "_"`)
	}
	return b, nil
}

// canonicalHost is "" for a name that is not valid.
func canonicalHost(host string) string {
	ascii, err := idna.ToASCII(strings.TrimSuffix(strings.ToLower(host), ":443"))
	if err != nil {
		return ""
	}
	return ascii
}

// isName reports whether name can stand for itself in a URL's path.
func isName(name string) bool { return url.PathEscape(name) == name && strings.Trim(name, ".") != "" }

func parseURL(u *url.URL) (backends.Address, error) {
	organization, name, _ := strings.Cut(strings.TrimPrefix(u.Path, "/"), "/")
	if u.Host == "" || u.User != nil || !isName(organization) || !isName(name) {
		return backends.Address{}, fault.New(fault.Usage, "an HCP Terraform URL is hcp://HOST/ORGANIZATION/WORKSPACE")
	}
	query := u.Query()
	query.Set("workspaces.name", name)
	values := backends.QueryArgs(&url.URL{RawQuery: query.Encode()})
	values["hostname"], values["organization"] = cty.StringVal(u.Host), cty.StringVal(organization)
	return backends.Address{Type: "cloud", Args: values, Workspace: name}, nil
}

func (b *backend) Traits() backends.Traits {
	return backends.Traits{
		Name:              cmp.Or(b.name, strings.TrimRight(b.prefix, "-_")),
		Locks:             true,
		FencedByLock:      true,
		RefusesEncryption: refusesEncryption,
		UnseenCopies:      "the plans and logs of the workspace's runs",
	}
}

const refusesEncryption = "tofu sends a state's outputs to HCP Terraform in the clear, even with encryption on"
