package kubernetes

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/internal/web"
)

// cluster has client-go's logins and connections, but none of its clients: they
// bring a rate limit, and either every API type or no type at all.
type cluster struct {
	server *url.URL
	client *http.Client
	// unfinished holds the locations at which a read has found surplus parts.
	unfinished sync.Map
}

func newCluster(config *rest.Config) (*cluster, error) {
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil || server.User != nil {
		return nil, fault.New(fault.Config, "the Kubernetes host must be a URL or host:port, with no login in it")
	}
	// No object is large, so the limit on silence can cover a whole request.
	config.UserAgent, config.Timeout = "tofuseal", limits.ServerSilence
	config.Wrap(web.Retrying)
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fault.New(fault.Config, "cannot set up the Kubernetes client: %w", err)
	}
	return &cluster{server: server, client: client}, nil
}

type request struct {
	method, path string
	query        url.Values
	accept       string
	body         *object
}

// A page of whole Secrets, from a server that cannot leave their data out, fits.
const largestReply = 1 << 30

func call[Reply any](ctx context.Context, c *cluster, r request) (*Reply, error) {
	target := c.server.JoinPath(r.path)
	target.RawQuery = r.query.Encode()
	var body []byte
	if r.body != nil {
		body, _ = json.Marshal(r.body) // It was decoded from JSON, or is plain data.
	}
	prepared, err := http.NewRequestWithContext(ctx, r.method, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	prepared.Header.Set("Content-Type", "application/json")
	prepared.Header.Set("Accept", cmp.Or(r.accept, "application/json"))
	status, answer, err := c.exchange(prepared)
	if err != nil {
		return nil, err
	}
	if status/100 != 2 {
		return nil, refusal(status, answer)
	}
	var reply Reply
	if json.Unmarshal(answer, &reply) != nil {
		return nil, fault.New(fault.Unavailable, "%s did not answer as a Kubernetes API server", c.server.Host)
	}
	return &reply, nil
}

// exchange waits apart from the request, because client-go runs a login plugin with no context.
func (c *cluster) exchange(request *http.Request) (int, []byte, error) {
	var status int
	var body []byte
	done := make(chan error, 1)
	go func() {
		response, err := c.client.Do(request)
		if err == nil {
			defer response.Body.Close()
			status = response.StatusCode
			body, err = io.ReadAll(io.LimitReader(response.Body, largestReply))
		}
		done <- err
	}()
	select {
	case <-request.Context().Done():
		return 0, nil, request.Context().Err()
	case err := <-done:
		switch {
		case err == nil:
			return status, body, nil
		case strings.Contains(err.Error(), "getting credentials"):
			return 0, nil, pluginFailure(err)
		}
		return 0, nil, web.Unreachable(c.server.Host, err)
	}
}

func pluginFailure(err error) error {
	_, cause, _ := strings.Cut(err.Error(), "getting credentials: ")
	// Other causes can quote what the plugin printed.
	if !strings.HasPrefix(cause, "exec: ") {
		cause = "it printed no valid ExecCredential of that api_version"
	}
	cause, _, _ = strings.Cut(cause, "\n")
	return fault.New(fault.PermissionDenied, "the Kubernetes login plugin failed: %s", cause)
}

func refusal(code int, body []byte) error {
	var status metav1.Status
	if json.Unmarshal(body, &status) != nil || status.Kind != "Status" {
		// A proxy's 404 does not mean that the state is missing.
		reason := fault.ForStatus(code)
		if reason == fault.NotFound {
			reason = fault.Unavailable
		}
		return fault.New(reason, "the Kubernetes host answered %d %s", code, http.StatusText(code))
	}
	err := fault.New(fault.ForStatus(code), "Kubernetes refused the request: %.400s", status.Message)
	if code == http.StatusUnauthorized {
		return err.WithHint("Check the kubeconfig's user, token or KUBE_TOKEN. The argument outranks the variable, and %s", backends.SavedLoginHint)
	}
	return err
}
