package gcs

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"cloud.google.com/go/auth/httptransport"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"
	"google.golang.org/api/storage/v1"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/login/gcplogin"
	"github.com/tofuseal/tofuseal/internal/retry"
	"github.com/tofuseal/tofuseal/internal/web"
)

// connection is what decides whether two backends can share a client.
type connection struct {
	Login              gcplogin.Login
	Endpoint, Universe string
	// Emulated servers get no login, as with Google's own client.
	Emulated bool
}

func (c connection) open() (*storage.Service, error) {
	options := &httptransport.Options{
		BaseRoundTripper: web.Paced(web.NewTransport()), UniverseDomain: c.Universe, DisableAuthentication: c.Emulated,
		DisableTelemetry: true, Logger: gcplogin.Silent(),
	}
	if !c.Emulated {
		var err error
		if options.Credentials, err = c.Login.Open(storage.DevstorageReadWriteScope, c.Universe); err != nil {
			return nil, err
		}
	}
	client, err := httptransport.NewClient(options)
	if err != nil {
		return nil, fault.New(fault.Config, "cannot set up the Cloud Storage client: %w", err)
	}
	return storage.NewService(context.Background(), option.WithHTTPClient(client),
		option.WithEndpoint(c.Endpoint), option.WithUniverseDomain(c.Universe), option.WithLogger(gcplogin.Silent()))
}

// call makes one request about an object or folder, with retries.
func call[T any](ctx context.Context, b *backend, name string, request func(*storage.Service) (T, error)) (T, error) {
	service, err := b.connect()
	if err != nil {
		var none T
		return none, err
	}
	return retry.Do(ctx, retry.Default(), retry.Unavailable, func() (T, error) {
		result, err := request(service)
		if err != nil {
			return result, b.explain(err, b.url(name))
		}
		b.bucketExists.Store(true)
		return result, nil
	})
}

// refusal is an error that the server sent, without the library's dump of the reply.
type refusal struct {
	status       int
	code, detail string
}

func (r refusal) Error() string { return r.detail }

// refusedWith reports whether err is a bad request whose message has those lower-case words.
func refusedWith(err error, words string) bool {
	r, ok := errors.AsType[refusal](err)
	return ok && r.status == http.StatusBadRequest && strings.Contains(strings.ToLower(r.detail), words)
}

func refusalOf(reply *googleapi.Error) refusal {
	// The library leaves a download's error unparsed. It may be JSON, a sentence or a proxy's page.
	errors.As(googleapi.CheckResponseWithBody(&http.Response{StatusCode: reply.Code}, []byte(reply.Body)), &reply)
	said := cmp.Or(reply.Message, strings.TrimSpace(reply.Body))
	if said == "" || strings.HasPrefix(said, "<") {
		said = fmt.Sprintf("HTTP status %d", reply.Code)
	}
	r := refusal{status: reply.Code, detail: gcplogin.Brief(said)}
	if len(reply.Errors) > 0 {
		r.code = reply.Errors[0].Reason
	}
	return r
}

func (b *backend) explain(err error, about *url.URL) error {
	if known, ok := errors.AsType[*fault.Error](err); ok {
		return known
	}
	reply, answered := errors.AsType[*googleapi.Error](err)
	if !answered {
		unanswered := web.Unreachable(about.String(), err)
		// Neither of these passes with time.
		if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted || strings.Contains(err.Error(), "universe domain") {
			return fault.New(fault.Config, "%w", unanswered)
		}
		return unanswered
	}
	r := refusalOf(reply)
	because := func(reason fault.Reason) *fault.Error { return fault.New(reason, "%s: %w", about, r) }
	switch {
	// A hold is documented with its own code, but is seen with that of a missing permission.
	case r.code == "retentionPolicyNotMet", r.code == "objectUnderActiveHold", r.code == "forbidden" && strings.Contains(r.detail, "is under active "):
		return because(fault.Retained)
	case r.code == "rateLimitExceeded": // It comes with status 403 as well as 429.
		return because(fault.Unavailable)
	// An organisation policy refuses with the status of a stale write, and often with its code too.
	case r.code == "orgPolicyConstraintFailed", r.status == http.StatusPreconditionFailed && strings.Contains(r.detail, "constraints/"):
		return because(fault.PermissionDenied)
	case r.status == http.StatusUnauthorized:
		return because(fault.PermissionDenied).WithHint("%s", b.loginHint)
	case refusedWith(r, "encryption key"):
		return because(fault.PermissionDenied).WithHint(`"encryption_key" (or GOOGLE_ENCRYPTION_KEY) must be as it was when the object was written.`)
	case refusedWith(r, "crc32c"): // Damaged on the way, and not stored.
		return because(fault.Unavailable)
	}
	return because(fault.ForStatus(r.status))
}
