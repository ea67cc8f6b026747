package consul

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/hashicorp/consul/api"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/web"
)

// login says how to reach Consul. Consul's library reads the variables that are not named here.
type login struct {
	Address    string `arg:"address" env:"CONSUL_HTTP_ADDR" default:"localhost:8500"`
	Scheme     string `arg:"scheme"`
	Datacenter string `arg:"datacenter"`
	Token      string `arg:"access_token,secret"`
	HTTPAuth   string `arg:"http_auth,secret"`
	CAFile     string `arg:"ca_file" env:"CONSUL_CACERT"`
	CertFile   string `arg:"cert_file" env:"CONSUL_CLIENT_CERT"`
	KeyFile    string `arg:"key_file" env:"CONSUL_CLIENT_KEY"`
}

type client struct {
	api *api.Client
	// server is a location less its key.
	server url.URL
	// tenant is Consul Enterprise's partition and namespace, which only variables set.
	tenant string
}

func connect(l login, dir string, cache *memo.Cache) (*client, error) {
	if strings.Contains(l.Address, "@") && !strings.HasPrefix(l.Address, "unix://") {
		return nil, fault.New(fault.Config, "the Consul address holds a login").WithHint("Give it in http_auth or CONSUL_HTTP_AUTH.")
	}
	if l.Scheme != "" && l.Scheme != "http" && l.Scheme != "https" {
		return nil, fault.New(fault.Config, `the argument "scheme" must be "http" or "https"`)
	}
	l.CAFile, l.CertFile, l.KeyFile = hclargs.Path(dir, l.CAFile), hclargs.Path(dir, l.CertFile), hclargs.Path(dir, l.KeyFile)
	return memo.Get(cache, l, l.newClient)
}

func (l login) newClient() (*client, error) {
	config := api.DefaultConfig()
	config.Address, config.Scheme, config.Datacenter, config.Token = l.Address, l.Scheme, l.Datacenter, l.Token
	config.TLSConfig.CAFile, config.TLSConfig.CertFile, config.TLSConfig.KeyFile = l.CAFile, l.CertFile, l.KeyFile
	config.Transport.MaxIdleConnsPerHost = 64
	if l.HTTPAuth != "" {
		user, password, _ := strings.Cut(l.HTTPAuth, ":")
		config.HttpAuth = &api.HttpBasicAuth{Username: user, Password: password}
	}
	consul, err := api.NewClient(config)
	if err != nil {
		return nil, fault.New(fault.Config, "cannot set up the Consul client: %w", err)
	}
	// No value is large, so the limit on silence can cover a whole request.
	config.HttpClient.Timeout = limits.ServerSilence
	config.HttpClient.Transport = refusals{web.Retrying(config.HttpClient.Transport)}
	c := &client{api: consul, server: serverURL(l.Address, config)}
	if config.Partition+config.Namespace != "" {
		c.tenant = config.Partition + "/" + config.Namespace
	}
	return c, nil
}

// refusals turns statuses into faults, because the library drops a transaction's status.
type refusals struct{ next http.RoundTripper }

func (r refusals) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := r.next.RoundTrip(request)
	if err != nil || response.StatusCode < 400 || response.StatusCode == http.StatusConflict {
		return response, err
	}
	// Unlike a proxy's, Consul's own "no such key" carries an index.
	if response.StatusCode == http.StatusNotFound && (request.Method != http.MethodGet || response.Header.Get("X-Consul-Index") != "") {
		return response, nil
	}
	defer response.Body.Close()
	message := response.Status
	if strings.HasPrefix(response.Header.Get("Content-Type"), "text/plain") {
		body, _ := io.ReadAll(io.LimitReader(response.Body, 200))
		if token := request.Header.Get("X-Consul-Token"); token == "" || !strings.Contains(string(body), token) {
			message += fmt.Sprintf(" %q", strings.TrimSpace(string(body)))
		}
	}
	return nil, refused(fault.ForStatus(response.StatusCode), message)
}

func refused(reason fault.Reason, message string) error {
	err := fault.New(reason, "Consul refused the request: %s", message)
	if reason == fault.PermissionDenied {
		return err.WithHint("Check access_token or CONSUL_HTTP_TOKEN. It needs key_prefix on the path and, to lock, session write. "+
			"The argument outranks the variable, and %s", backends.SavedLoginHint)
	}
	return err
}

func describe(err error) error {
	if err == nil {
		return nil
	}
	if refusal, ok := errors.AsType[*fault.Error](err); ok {
		return refusal
	}
	return web.Unreachable("Consul", err)
}

// A deposed leader may answer from the past unless it is asked to confirm.
func reading(ctx context.Context) *api.QueryOptions {
	return (&api.QueryOptions{RequireConsistent: true}).WithContext(ctx)
}

func writing(ctx context.Context) *api.WriteOptions { return new(api.WriteOptions).WithContext(ctx) }

// get returns nil for a missing key.
func (c *client) get(ctx context.Context, key string) (*api.KVPair, error) {
	pair, _, err := c.api.KV().Get(key, reading(ctx))
	return pair, describe(err)
}

// keys is one request: Consul does not page.
func (c *client) keys(ctx context.Context, prefix, separator string) ([]string, error) {
	keys, meta, err := c.api.KV().Keys(prefix, separator, reading(ctx))
	if err == nil && meta.ResultsFilteredByACLs {
		return nil, refused(fault.PermissionDenied, fmt.Sprintf("the token may not read every key that starts with %q", prefix))
	}
	return keys, describe(err)
}

// transact does all of the operations or none. A condition that does not hold is fault.Conflict.
func (c *client) transact(ctx context.Context, operations ...*api.KVTxnOp) error {
	done, response, _, err := c.api.KV().Txn(operations, new(api.QueryOptions).WithContext(ctx))
	if err != nil || done {
		return describe(err)
	}
	var causes []string
	for _, failure := range response.Errors {
		causes = append(causes, failure.What)
	}
	message := strings.Join(causes, "; ")
	if strings.Contains(message, "Permission denied") {
		return refused(fault.PermissionDenied, message)
	}
	return refused(fault.Conflict, message)
}

func deleteKey(key string) *api.KVTxnOp     { return &api.KVTxnOp{Verb: api.KVDelete, Key: key} }
func deleteTree(prefix string) *api.KVTxnOp { return &api.KVTxnOp{Verb: api.KVDeleteTree, Key: prefix} }

// unchanged holds while key is as get found it.
func unchanged(key string, found *api.KVPair) *api.KVTxnOp {
	if found == nil {
		return &api.KVTxnOp{Verb: api.KVCheckNotExists, Key: key}
	}
	return &api.KVTxnOp{Verb: api.KVCheckIndex, Key: key, Index: found.ModifyIndex}
}
