// Package consul is OpenTofu's "consul" backend: one key for each workspace,
// with large states in chunks below it, locked by a Consul session.
package consul

import (
	"context"
	"io/fs"
	"strings"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
)

// Kind describes the backend.
func Kind() backends.Kind {
	return backends.Kind{
		Type:            "consul",
		Secrets:         hclargs.Secrets[config](),
		SecretVariables: map[string]string{"access_token": "CONSUL_HTTP_TOKEN", "http_auth": "CONSUL_HTTP_AUTH"},
		LocationArgs:    []string{"path", "address", "datacenter"},
		Open:            open,
		Schemes:         []string{"consul"},
		ParseURL:        parseURL,
		Under:           under,
	}
}

// workspaceMark joins the path and a workspace's name.
const workspaceMark = "-env:"

type config struct {
	login
	Path string `arg:"path,required"`
	Gzip bool   `arg:"gzip"`
	Lock bool   `arg:"lock" default:"true"`
}

type backend struct {
	*client
	config config
}

func open(settings backends.Settings) (backends.Backend, error) {
	config, err := hclargs.Decode[config](settings.Args)
	if err != nil {
		return nil, err
	}
	// Consul tidies such a path in a URL but not in a transaction, so a write would land beside what is read.
	if folder := folderOf(config.Path); !fs.ValidPath(folder) || folder == "." || strings.HasSuffix(config.Path, "//") {
		return nil, fault.New(fault.Config, `the Consul path %q starts with "/", or has an empty, "." or ".." part`, config.Path)
	}
	client, err := connect(config.login, settings.Dir, settings.Cache)
	if err != nil {
		return nil, err
	}
	return &backend{client, config}, nil
}

func (b *backend) Traits() backends.Traits {
	return backends.Traits{
		Locks: b.config.Lock, ConditionalWrites: true, Server: b.tenant, Name: b.config.Path,
		UnseenCopies: "Consul's Raft log and snapshots",
	}
}

func (b *backend) Workspaces(ctx context.Context) ([]string, error) {
	prefix := b.config.Path + workspaceMark
	// Consul may hide keys from a listing and not say so, but it refuses to read one.
	if _, err := b.get(ctx, prefix); err != nil {
		return nil, err
	}
	keys, err := b.keys(ctx, prefix, "/")
	if err != nil {
		return nil, err
	}
	var names []string
	for _, key := range keys {
		if name := strings.TrimPrefix(key, prefix); name != "" && !strings.Contains(name, "/") {
			names = append(names, name)
		}
	}
	return backends.WithDefault(names), nil
}

func (b *backend) StateClient(workspace string) (backends.StateClient, error) {
	if workspace == backends.DefaultWorkspace {
		return &stateClient{backend: b, key: b.config.Path}, nil
	}
	if workspace == "" || strings.Contains(workspace, "/") {
		return nil, fault.New(fault.Unsupported, "Consul cannot hold a workspace named %q", workspace)
	}
	return &stateClient{backend: b, key: b.config.Path + workspaceMark + workspace}, nil
}

// Scratch is beside the lock's keys, where a token for this state may write.
func (b *backend) Scratch(name string) (backends.Scratch, error) {
	return scratch{&stateClient{backend: b, key: folderOf(b.config.Path) + "/" + name}}, nil
}

type scratch struct{ *stateClient }

func (s scratch) Remove(ctx context.Context) error {
	return s.transact(ctx, deleteKey(s.key), deleteTree(s.key+"/"))
}

// folderOf is where a state's lock and chunks are.
func folderOf(key string) string { return strings.TrimRight(key, "/") }
