// Package s3 is OpenTofu's s3 backend, on AWS and on compatible stores.
package s3

import (
	"net/url"
	"path"
	"regexp"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/memo"
)

// Kind describes backend "s3".
func Kind() backends.Kind {
	return backends.Kind{
		Type:    "s3",
		Secrets: hclargs.Secrets[config](),
		SecretVariables: map[string]string{
			"access_key": "AWS_ACCESS_KEY_ID", "secret_key": "AWS_SECRET_ACCESS_KEY",
			"token": "AWS_SESSION_TOKEN", "sse_customer_key": "AWS_SSE_CUSTOMER_KEY",
		},
		LocationArgs:   []string{"bucket", "key", "workspace_key_prefix"},
		LockArgs:       []string{"use_lockfile", "dynamodb_table"},
		ArgumentsSince: map[string]string{"use_lockfile": "1.10.0", "state_tags": "1.11.0", "lock_tags": "1.11.0"},
		Open:           func(settings backends.Settings) (backends.Backend, error) { return open(settings) },
		Schemes:        []string{"s3"},
		ParseURL:       parseURL,
		Inherits:       true,
		Under:          under,
		OpenBucket:     openBucket,
	}
}

type backend struct {
	config
	cache *memo.Cache
	// connect waits for the first request, so that a location can be named
	// without the profile that it takes to reach it.
	connect func() (*connection, error)
	// alternate differs only in its customer key. It is nil unless that key is being changed.
	alternate *backend
	fromURL   bool
	// compared, which only a scratch key has, is set once a write has gone without its condition.
	compared *bool
}

func open(settings backends.Settings) (*backend, error) {
	c, err := decode(settings)
	if err != nil {
		return nil, err
	}
	b := &backend{config: c, cache: settings.Cache, fromURL: settings.FromURL}
	b.connect = sync.OnceValues(b.newConnection)
	if settings.Alternate == nil {
		return b, nil
	}
	other, err := decode(backends.Settings{Args: settings.Alternate, Dir: settings.Dir})
	if other.CustomerKey != c.CustomerKey {
		b.alternate = new(*b)
		b.alternate.CustomerKey, b.alternate.customerKeyMD5 = other.CustomerKey, other.customerKeyMD5
	}
	return b, err
}

func (b *backend) Traits() backends.Traits {
	return backends.Traits{
		Locks: b.UseLockfile || b.Table != "", ConditionalWrites: true, Server: b.server(), Name: b.Key, Ignored: b.ignored,
		ObjectSettings: backends.Digest(b.Encrypt, b.KMSKey, b.CustomerKey, b.ACL, b.StateTags),
	}
}

// server also finds an endpoint that only a profile names.
func (b *backend) server() string {
	if b.Endpoints.S3 == "" {
		if c, err := b.connect(); err == nil {
			return serverAt(aws.ToString(c.s3.Options().BaseEndpoint))
		}
	}
	return serverAt(b.Endpoints.S3)
}

// awsHost does not match a load balancer or an instance, which may run another store.
var awsHost = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(^|\.)s3(-fips)?(\.dualstack)?([.-][a-z]+(-[a-z]+)+-\d+)?(\.vpce)?\.amazonaws\.com$`)
})

// serverAt gives every spelling of an endpoint one name. All of AWS's own reach
// the same buckets, so they have none.
func serverAt(endpoint string) string {
	u, err := url.Parse(endpoint)
	if err != nil || u.Host == "" {
		return ""
	}
	host := strings.TrimSuffix(strings.ToLower(u.Host), map[string]string{"http": ":80", "https": ":443"}[u.Scheme])
	if awsHost().MatchString(host) {
		return ""
	}
	return u.Scheme + "://" + host + strings.TrimRight(u.EscapedPath(), "/")
}

func (b *backend) StateClient(workspace string) (backends.StateClient, error) {
	if workspace == backends.DefaultWorkspace {
		return &stateClient{backend: b, key: b.Key}, nil
	}
	if !isSegment(workspace) {
		return nil, fault.New(fault.Unsupported, "the s3 backend cannot hold a workspace named %q", workspace)
	}
	return &stateClient{backend: b, key: path.Join(b.WorkspacePrefix, workspace, b.Key)}, nil
}

func isSegment(name string) bool {
	return name != "" && name != "." && name != ".." && !strings.Contains(name, "/")
}

func (b *backend) url(key string) *url.URL {
	return &url.URL{Scheme: "s3", Host: b.Bucket, Path: "/" + key}
}
