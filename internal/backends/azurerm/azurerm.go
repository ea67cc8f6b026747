// Package azurerm keeps states as blobs in Azure Storage, locked by leases.
package azurerm

import (
	"context"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
)

const (
	typeName = "azurerm"
	// workspaceMark follows the key with no separator.
	workspaceMark = "env:"
)

type config struct {
	storeConfig
	Key string `arg:"key,required"`
}

type backend struct {
	store *store
	key   string
}

// Kind describes backend "azurerm".
func Kind() backends.Kind {
	return backends.Kind{
		Type:    typeName,
		Secrets: hclargs.Secrets[config](),
		SecretVariables: map[string]string{
			"access_key": "ARM_ACCESS_KEY", "sas_token": "ARM_SAS_TOKEN", "customer_provided_key": "ARM_CUSTOMER_PROVIDED_KEY",
			"client_secret": "ARM_CLIENT_SECRET", "client_certificate": "ARM_CLIENT_CERTIFICATE",
			"client_certificate_password": "ARM_CLIENT_CERTIFICATE_PASSWORD",
			"oidc_token":                  "ARM_OIDC_TOKEN", "oidc_request_token": "ARM_OIDC_REQUEST_TOKEN",
		},
		LocationArgs: []string{"storage_account_name", "container_name", "key"},
		ArgumentsSince: map[string]string{
			"customer_provided_key": "1.12.0", "encryption_scope": "1.12.0", "ado_service_connection_id": "1.12.0",
		},
		Open:       open,
		Schemes:    []string{typeName},
		Claims:     isBlobURL,
		ParseURL:   parseURL,
		Inherits:   true,
		HostArg:    "storage_account_name",
		Under:      under,
		OpenBucket: openBucket,
	}
}

func open(settings backends.Settings) (backends.Backend, error) {
	c, err := hclargs.Decode[config](settings.Args)
	if err != nil {
		return nil, err
	}
	s, err := newStore(c.storeConfig, settings.Dir, settings.Cache)
	if err != nil {
		return nil, err
	}
	s.loginHint = settings.LoginHint("", "access_key", "sas_token")
	if settings.Alternate != nil {
		if c, err = hclargs.Decode[config](settings.Alternate); err == nil {
			s.alternate, err = newStore(c.storeConfig, settings.Dir, settings.Cache)
		}
	}
	return &backend{s, c.Key}, err
}

func (b *backend) Traits() backends.Traits {
	return backends.Traits{
		Locks: true, ConditionalWrites: true, Server: b.store.account.Login.Server(), Name: b.key,
		ObjectSettings: backends.Digest(value(value(b.store.customerKey).EncryptionKey), value(value(b.store.scope).EncryptionScope)),
	}
}

func (b *backend) Workspaces(ctx context.Context) ([]string, error) {
	return b.workspaces(ctx, container.ListBlobsInclude{})
}

// RecordedWorkspaces implements backends.DeletedWorkspaceLister.
func (b *backend) RecordedWorkspaces(ctx context.Context) ([]string, error) {
	return b.workspaces(ctx, container.ListBlobsInclude{Versions: true, Deleted: true})
}

func (b *backend) workspaces(ctx context.Context, include container.ListBlobsInclude) ([]string, error) {
	var names []string
	prefix := b.key + workspaceMark
	for item, err := range b.store.list(ctx, prefix, include) {
		if err != nil {
			return nil, err
		}
		if name := strings.TrimPrefix(*item.Name, prefix); isWorkspaceName(name) {
			names = append(names, name)
		}
	}
	return backends.WithDefault(names), nil
}

func isWorkspaceName(name string) bool { return name != "" && !strings.Contains(name, "/") }

func (b *backend) StateClient(workspace string) (backends.StateClient, error) {
	switch {
	case workspace == backends.DefaultWorkspace:
		return &stateClient{store: b.store, name: b.key}, nil
	case !isWorkspaceName(workspace):
		return nil, fault.New(fault.Unsupported, "the azurerm backend cannot hold a workspace called %q", workspace)
	}
	return &stateClient{store: b.store, name: b.key + workspaceMark + workspace}, nil
}

func (b *backend) Scratch(name string) (backends.Scratch, error) {
	return scratch{&stateClient{store: b.store, name: b.key + "." + name}}, nil
}

type scratch struct{ *stateClient }

// Remove leaves what soft delete retains, which expires by itself.
func (s scratch) Remove(ctx context.Context) error {
	if err := s.Delete(ctx); err != nil {
		return err
	}
	versions, err := s.Versions(ctx)
	if err != nil && !fault.Is(err, fault.Unsupported) {
		return err
	}
	for _, version := range versions {
		if err := s.DeleteVersion(ctx, version); err != nil && !fault.Is(err, fault.Retained) {
			return err
		}
	}
	return nil
}
