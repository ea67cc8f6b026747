// Package gcs is OpenTofu's backend for Google Cloud Storage.
package gcs

import (
	"cmp"
	"context"
	"encoding/base64"
	"net/url"
	"os"
	"path"
	"strings"
	"sync"
	"sync/atomic"

	"google.golang.org/api/storage/v1"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/login/gcplogin"
	"github.com/tofuseal/tofuseal/internal/memo"
)

const (
	stateSuffix = ".tfstate"
	lockSuffix  = ".tflock"
)

type config struct {
	gcplogin.Login
	// Credentials hides the login's, because the backend has one more variable.
	Credentials string `arg:"credentials,secret" env:"GOOGLE_BACKEND_CREDENTIALS,GOOGLE_CREDENTIALS,GOOGLE_APPLICATION_CREDENTIALS"`
	Bucket      string `arg:"bucket,required"`
	Prefix      string `arg:"prefix"`
	CustomerKey string `arg:"encryption_key,secret" env:"GOOGLE_ENCRYPTION_KEY"`
	KMSKey      string `arg:"kms_encryption_key" env:"GOOGLE_KMS_ENCRYPTION_KEY"`
	Endpoint    string `arg:"storage_custom_endpoint" env:"GOOGLE_BACKEND_STORAGE_CUSTOM_ENDPOINT,GOOGLE_STORAGE_CUSTOM_ENDPOINT"`
	Universe    string `arg:"universe_domain" env:"GOOGLE_BACKEND_UNIVERSE_DOMAIN"`
}

type backend struct {
	fromURL bool
	bucket  string
	// prefix is empty or ends with "/".
	prefix     string
	server     string
	loginHint  string
	encryption encryption
	// alternate is nil unless the key is being changed.
	alternate *encryption
	connect   func() (*storage.Service, error)
	// bucketExists is set once a request has shown it.
	bucketExists atomic.Bool
}

// Kind describes backend "gcs".
func Kind() backends.Kind {
	return backends.Kind{
		Type:    "gcs",
		Secrets: hclargs.Secrets[config](),
		SecretVariables: map[string]string{
			"access_token": "GOOGLE_OAUTH_ACCESS_TOKEN", "credentials": "GOOGLE_BACKEND_CREDENTIALS", "encryption_key": "GOOGLE_ENCRYPTION_KEY",
		},
		LocationArgs: []string{"bucket", "prefix"},
		Open: func(settings backends.Settings) (backends.Backend, error) {
			b, err := open(settings)
			if err != nil {
				return nil, err
			}
			return b, nil
		},
		Schemes:    []string{"gs"},
		ParseURL:   parseURL,
		Inherits:   true,
		Under:      under,
		OpenBucket: openBucket,
	}
}

func open(settings backends.Settings) (*backend, error) {
	c, err := gcplogin.Decode[config](settings.Args)
	if err != nil {
		return nil, err
	}
	if strings.ContainsAny(c.Bucket, "/: ") {
		return nil, fault.New(fault.Config, `"bucket" must be a bare name, with no "gs://" and no path`)
	}
	b := &backend{bucket: c.Bucket, fromURL: settings.FromURL, loginHint: settings.LoginHint(gcplogin.Hint, "access_token")}
	// tofu cleans the path of each object, so "/a//b/" is the folder "a/b".
	if folder := path.Clean(strings.TrimLeft(c.Prefix, "/")); folder != "." {
		b.prefix = folder + "/"
	}
	if b.encryption, err = c.encryption(settings.Dir); err != nil {
		return nil, err
	}
	if settings.Alternate != nil {
		other, err := open(backends.Settings{Args: settings.Alternate, Dir: settings.Dir})
		if err != nil {
			return nil, err
		}
		b.alternate = &other.encryption
	}
	emulator := os.Getenv("STORAGE_EMULATOR_HOST")
	endpoint, err := c.endpoint(emulator)
	if err != nil {
		return nil, err
	}
	b.server = cmp.Or(endpoint.Host, c.Universe)
	c.Login.Credentials = c.Credentials
	b.connect = sync.OnceValues(func() (*storage.Service, error) {
		to := connection{c.In(settings.Dir), endpoint.String(), c.Universe, emulator != ""}
		return memo.Get(settings.Cache, to, to.open)
	})
	return b, nil
}

func (c config) encryption(dir string) (encryption, error) {
	if c.CustomerKey == "" {
		return encryption{kmsKey: c.KMSKey}, nil
	}
	if c.KMSKey != "" {
		return encryption{}, fault.New(fault.Config,
			`only one of "encryption_key" (GOOGLE_ENCRYPTION_KEY) and "kms_encryption_key" (GOOGLE_KMS_ENCRYPTION_KEY) may be set`)
	}
	key, err := base64.StdEncoding.DecodeString(strings.TrimSpace(gcplogin.FileOrText(dir, c.CustomerKey)))
	if err != nil || len(key) != 32 {
		return encryption{}, fault.New(fault.Config,
			`"encryption_key" (or GOOGLE_ENCRYPTION_KEY) must be base64 of 32 bytes, or the path of a file that holds that`)
	}
	return encryption{customerKey: key}, nil
}

// endpoint is empty for Google's own.
func (c config) endpoint(emulator string) (*url.URL, error) {
	address, scheme := c.Endpoint, "https://"
	if address == "" {
		address, scheme = emulator, "http://"
	}
	if address == "" {
		return &url.URL{}, nil
	}
	if !strings.Contains(address, "://") {
		address = scheme + address
	}
	endpoint, err := url.Parse(address)
	if err != nil || endpoint.Host == "" || (endpoint.Scheme != "https" && endpoint.Scheme != "http") {
		return nil, fault.New(fault.Config, `"storage_custom_endpoint" (or STORAGE_EMULATOR_HOST) must be a URL such as https://HOST/storage/v1/`)
	}
	if strings.Trim(endpoint.Path, "/") == "" {
		endpoint.Path = "/storage/v1/"
	}
	return endpoint, nil
}

func (b *backend) Traits() backends.Traits {
	return backends.Traits{
		Locks: true, ConditionalWrites: true, Server: b.server,
		Name: strings.TrimSuffix(b.prefix, "/"), ObjectSettings: backends.Digest(b.encryption),
	}
}

func (b *backend) Workspaces(ctx context.Context) ([]string, error) {
	objects, err := b.list(ctx, b.prefix, "name", func(request *storage.ObjectsListCall) { request.Delimiter("/") })
	if err != nil {
		return nil, err
	}
	return workspacesAmong(objects), nil
}

func workspacesAmong(objects []*storage.Object) []string {
	var workspaces []string
	for _, object := range objects {
		if workspace, ok := workspaceOf(object.Name); ok {
			workspaces = append(workspaces, workspace)
		}
	}
	return backends.WithDefault(workspaces)
}

func workspaceOf(object string) (string, bool) {
	_, file := path.Split(object)
	workspace, isState := strings.CutSuffix(file, stateSuffix)
	return workspace, isState && workspace != ""
}

func (b *backend) StateClient(workspace string) (backends.StateClient, error) {
	if workspace == "" || strings.Contains(workspace, "/") {
		return nil, fault.New(fault.Unsupported, "the gcs backend cannot hold a workspace named %q", workspace)
	}
	return &stateClient{backend: b, name: b.prefix + workspace + stateSuffix, lockName: b.prefix + workspace + lockSuffix}, nil
}

// Scratch implements backends.Scratcher. Its suffix keeps it from being listed as a workspace.
func (b *backend) Scratch(name string) (backends.Scratch, error) {
	name = b.prefix + name + ".scratch"
	return scratch{&stateClient{backend: b, name: name, lockName: name + "-lock"}}, nil
}

func (b *backend) url(object string) *url.URL {
	return &url.URL{Scheme: "gs", Host: b.bucket, Path: "/" + object}
}
