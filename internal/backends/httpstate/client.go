package httpstate

import (
	"bytes"
	"context"
	"crypto/md5"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"time"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/retry"
	"github.com/tofuseal/tofuseal/internal/web"
)

// TLS holds the arguments that decide whether two backends can share connections.
type TLS struct {
	SkipVerification bool   `arg:"skip_cert_verification"`
	CACertificate    string `arg:"client_ca_certificate_pem" env:"TF_HTTP_CLIENT_CA_CERTIFICATE_PEM"`
	Certificate      string `arg:"client_certificate_pem" env:"TF_HTTP_CLIENT_CERTIFICATE_PEM"`
	PrivateKey       string `arg:"client_private_key_pem,secret" env:"TF_HTTP_CLIENT_PRIVATE_KEY_PEM"`
}

type client struct {
	config
	headers     http.Header
	connections *http.Client
	loginHint   string
}

func newClient(c config, settings backends.Settings) (*client, error) {
	headers, err := headersOf(c)
	if err != nil {
		return nil, err
	}
	connections, err := memo.Get(settings.Cache, c.TLS, c.connect)
	return &client{c, headers, connections, settings.LoginHint("Check TF_HTTP_USERNAME and TF_HTTP_PASSWORD.", "password")}, err
}

func (t TLS) connect() (*http.Client, error) {
	settings := &tls.Config{InsecureSkipVerify: t.SkipVerification}
	if t.CACertificate != "" {
		settings.RootCAs = x509.NewCertPool()
		if !settings.RootCAs.AppendCertsFromPEM([]byte(t.CACertificate)) {
			return nil, fault.New(fault.Config, `"client_ca_certificate_pem" must be a certificate in PEM form, not a file name`)
		}
	}
	if t.Certificate != "" || t.PrivateKey != "" {
		pair, err := tls.X509KeyPair([]byte(t.Certificate), []byte(t.PrivateKey))
		if err != nil {
			return nil, fault.New(fault.Config, `"client_certificate_pem" and "client_private_key_pem" must be a certificate and its key in PEM form`)
		}
		settings.Certificates = []tls.Certificate{pair}
	}
	transport := web.NewTransport()
	transport.TLSClientConfig = settings
	return &http.Client{Transport: web.Paced(transport), CheckRedirect: keepMethod}, nil
}

// keepMethod stops at a redirect that would turn a lock or write into a GET,
// whose 200 would be taken for success.
func keepMethod(next *http.Request, earlier []*http.Request) error {
	if next.Method != earlier[0].Method || len(earlier) >= 10 {
		return http.ErrUseLastResponse
	}
	return nil
}

type request struct {
	method string
	url    *url.URL
	body   []byte
	// bearer replaces Basic authentication.
	bearer string
	// read, if set, reads a reply with status 200. Any other is cut at smallReply.
	read func(context.Context, *http.Response) ([]byte, error)
}

func readState(ctx context.Context, response *http.Response) ([]byte, error) {
	return limits.ReadAll(ctx, response.Body, response.ContentLength)
}

const smallReply = 256 << 10

// reply is the last answer to a request.
type reply struct {
	status int
	header http.Header
	body   []byte
	// retried means that an earlier attempt may have taken effect.
	retried bool
	// loginHint is the client's.
	loginHint string
}

var errTemporaryStatus = fault.New(fault.Unavailable, "the status is temporary")

// send retries as the arguments say. Any status is a reply, not an error.
func (c *client) send(ctx context.Context, r request) (reply, error) {
	policy := retry.Policy{
		Tries: uint(c.RetryMax) + 1, Shortest: time.Duration(c.RetryWaitMin) * time.Second, Longest: time.Duration(c.RetryWaitMax) * time.Second,
	}
	tries := 0
	answer, err := retry.Do(ctx, policy, retry.Unavailable, func() (reply, error) {
		tries++
		answer, err := c.sendOnce(ctx, r)
		if err == nil && web.Temporary(answer.status) {
			err = errTemporaryStatus
		}
		return answer, err
	})
	answer.retried, answer.loginHint = tries > 1, c.loginHint
	if errors.Is(err, errTemporaryStatus) {
		return answer, nil
	}
	return answer, err
}

// sendOnce reads the body too, so that a reply that breaks off is retried.
func (c *client) sendOnce(ctx context.Context, r request) (reply, error) {
	prepared, err := c.prepare(ctx, r)
	if err != nil {
		return reply{}, err
	}
	response, err := c.connections.Do(prepared)
	if err != nil {
		return reply{}, web.Unreachable(r.url.Host, err)
	}
	defer response.Body.Close()
	answer := reply{status: response.StatusCode, header: response.Header}
	if r.read != nil && response.StatusCode == http.StatusOK {
		answer.body, err = r.read(ctx, response)
	} else {
		answer.body, err = io.ReadAll(io.LimitReader(response.Body, smallReply))
	}
	if err != nil && !fault.Is(err, fault.TooLarge) {
		err = web.Unreachable(r.url.Host, err)
	}
	return answer, err
}

func (c *client) prepare(ctx context.Context, r request) (*http.Request, error) {
	prepared, err := http.NewRequestWithContext(ctx, r.method, r.url.String(), bytes.NewReader(r.body))
	if err != nil {
		return nil, fault.New(fault.Config, "%q is not an HTTP method", r.method)
	}
	maps.Copy(prepared.Header, c.headers)
	if r.bearer != "" {
		prepared.Header.Set("Authorization", "Bearer "+r.bearer)
	}
	if r.body != nil {
		digest := md5.Sum(r.body)
		prepared.Header.Set("Content-Type", "application/json")
		prepared.Header.Set("Content-MD5", base64.StdEncoding.EncodeToString(digest[:]))
	}
	return prepared, nil
}

// inDoubt reports whether a request that did not succeed may have taken effect.
func (r reply) inDoubt(err error) bool {
	return err != nil || r.retried || r.status >= http.StatusInternalServerError
}

// refusal leaves out the body, where a server may echo the state.
func (r reply) refusal(action string) *fault.Error {
	refused := fault.New(fault.ForStatus(r.status), "cannot %s: the server answered %d %s", action, r.status, http.StatusText(r.status))
	switch {
	case refused.Reason == fault.PermissionDenied:
		return refused.WithHint("%s On GitLab, locking and writing need the Maintainer role and the api scope, and a job token needs the user name gitlab-ci-token.", r.loginHint)
	case r.status == http.StatusMethodNotAllowed:
		return refused.WithHint("Check update_method, lock_method and unlock_method. GitLab locks with POST and unlocks with DELETE.")
	case r.status/100 == 3:
		return refused.WithHint("Use the address that the server redirects to.")
	}
	return refused
}
