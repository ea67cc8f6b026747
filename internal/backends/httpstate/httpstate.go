// Package httpstate is the "http" backend, with what GitLab adds to it.
package httpstate

import (
	"context"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
)

type config struct {
	Address       string            `arg:"address,required" env:"TF_HTTP_ADDRESS"`
	UpdateMethod  string            `arg:"update_method" env:"TF_HTTP_UPDATE_METHOD" default:"POST"`
	LockAddress   string            `arg:"lock_address" env:"TF_HTTP_LOCK_ADDRESS"`
	LockMethod    string            `arg:"lock_method" env:"TF_HTTP_LOCK_METHOD" default:"LOCK"`
	UnlockAddress string            `arg:"unlock_address" env:"TF_HTTP_UNLOCK_ADDRESS"`
	UnlockMethod  string            `arg:"unlock_method" env:"TF_HTTP_UNLOCK_METHOD" default:"UNLOCK"`
	Username      string            `arg:"username" env:"TF_HTTP_USERNAME"`
	Password      string            `arg:"password,secret" env:"TF_HTTP_PASSWORD"`
	Headers       map[string]string `arg:"headers,secret"`
	RetryMax      uint16            `arg:"retry_max" env:"TF_HTTP_RETRY_MAX" default:"2"`
	RetryWaitMin  uint16            `arg:"retry_wait_min" env:"TF_HTTP_RETRY_WAIT_MIN" default:"1"`
	RetryWaitMax  uint16            `arg:"retry_wait_max" env:"TF_HTTP_RETRY_WAIT_MAX" default:"30"`
	TLS
}

type backend struct {
	*client
	// lock and unlock are nil where no locking is configured.
	address, lock, unlock *url.URL
	// gitlab is nil for any other server.
	gitlab *project
	probed *probed
}

// Kind describes backend "http".
func Kind() backends.Kind {
	return backends.Kind{
		Type:            "http",
		Secrets:         hclargs.Secrets[config](),
		SecretVariables: map[string]string{"password": "TF_HTTP_PASSWORD", "client_private_key_pem": "TF_HTTP_CLIENT_PRIVATE_KEY_PEM"},
		LocationArgs:    []string{"address", "lock_address", "unlock_address"},
		Open: func(settings backends.Settings) (backends.Backend, error) {
			b, err := open(settings)
			if err != nil {
				return nil, err
			}
			return b, nil
		},
		Schemes:  []string{"http", "https"},
		ParseURL: parseURL,
		Under:    under,
	}
}

func open(settings backends.Settings) (*backend, error) {
	c, err := hclargs.Decode[config](settings.Args)
	if err != nil {
		return nil, err
	}
	// An empty method would be sent as GET, and its 200 taken for success.
	if c.UpdateMethod == "" || c.LockMethod == "" || c.UnlockMethod == "" {
		return nil, fault.New(fault.Config, `"update_method", "lock_method" and "unlock_method" must not be empty`)
	}
	b := &backend{}
	if b.address, err = parseAddress("address", c.Address); err != nil {
		return nil, err
	}
	if b.lock, err = parseAddress("lock_address", c.LockAddress); err != nil {
		return nil, err
	}
	if b.unlock, err = parseAddress("unlock_address", c.UnlockAddress); err != nil {
		return nil, err
	}
	b.gitlab = projectOf(b.address)
	if b.probed, err = newProbed(settings.Cache); err != nil {
		return nil, err
	}
	b.client, err = newClient(c, settings)
	return b, err
}

func parseAddress(argument, text string) (*url.URL, error) {
	if text == "" {
		return nil, nil
	}
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return nil, fault.New(fault.Config, "the argument %q must be an http or https URL", argument)
	}
	return u, nil
}

func (b *backend) Workspaces(context.Context) ([]string, error) {
	return backends.WithDefault(nil), nil
}

func (b *backend) StateClient(workspace string) (backends.StateClient, error) {
	if workspace != backends.DefaultWorkspace {
		return nil, fault.New(fault.Unsupported, "the http backend has no workspaces, so it cannot hold %q", workspace).
			WithHint("Give each workspace its own address, by putting {workspace} in the URL.")
	}
	return &stateClient{backend: b}, nil
}

func (b *backend) Traits() backends.Traits {
	traits := backends.Traits{Locks: b.lock != nil, RisingSerials: b.gitlab != nil, ProbesHistory: b.gitlab != nil, Server: hiddenIdentity(b.address)}
	traits.Name = strings.Trim(path.Base(b.address.Path), "./")
	if b.gitlab == nil {
		traits.UnseenCopies = "any earlier versions that the server keeps"
	}
	return traits
}

// headersOf applies tofu's rules for the headers argument.
func headersOf(c config) (http.Header, error) {
	headers := http.Header{}
	for name, value := range c.Headers {
		headers.Set(strings.TrimSpace(name), strings.TrimSpace(value))
	}
	switch {
	case headers.Values("Content-Type") != nil || headers.Values("Content-MD5") != nil:
		return nil, fault.New(fault.Config, `the argument "headers" must not set Content-Type or Content-MD5`)
	case headers.Values("Authorization") != nil && c.Username != "":
		return nil, fault.New(fault.Config, `only one of "username" and an Authorization header may be set`)
	case c.Username != "":
		(&http.Request{Header: headers}).SetBasicAuth(c.Username, c.Password)
	}
	return headers, nil
}
