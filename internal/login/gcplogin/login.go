// Package gcplogin logs in to Google Cloud as OpenTofu's gcs backend and
// gcp_kms key provider do, and holds what else their clients share.
package gcplogin

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"net"
	"strings"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials"
	"cloud.google.com/go/auth/credentials/impersonate"
	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/internal/text"
)

// Hint says how to log in.
const Hint = `Set GOOGLE_OAUTH_ACCESS_TOKEN or GOOGLE_CREDENTIALS to a current value, or run "gcloud auth application-default login".`

const everyService = "https://www.googleapis.com/auth/cloud-platform"

// Login holds the login arguments. A token outranks credentials, wherever each
// comes from, and with neither the application default credentials apply.
type Login struct {
	AccessToken string   `arg:"access_token,secret" env:"GOOGLE_OAUTH_ACCESS_TOKEN"`
	Credentials string   `arg:"credentials,secret" env:"GOOGLE_CREDENTIALS,GOOGLE_APPLICATION_CREDENTIALS"`
	Impersonate string   `arg:"impersonate_service_account" env:"GOOGLE_BACKEND_IMPERSONATE_SERVICE_ACCOUNT,GOOGLE_IMPERSONATE_SERVICE_ACCOUNT"`
	Delegates   []string `arg:"impersonate_service_account_delegates"`
}

// Decode is hclargs.Decode, except that an empty argument yields to its variables.
func Decode[T any](values hclargs.Values) (T, error) {
	values = values.With(nil)
	maps.DeleteFunc(values, func(_ string, value cty.Value) bool {
		value, _ = value.Unmark()
		return !value.IsNull() && value.RawEquals(cty.StringVal(""))
	})
	return hclargs.Decode[T](values)
}

// FileOrText returns the content of the file that value names, or else value.
func FileOrText(dir, value string) string {
	content, err := text.ReadFile(hclargs.Path(dir, value))
	if err != nil {
		return value
	}
	return string(content)
}

// In returns l with its credentials file read, so that stacks in different
// directories can share a client.
func (l Login) In(dir string) Login {
	if l.AccessToken != "" {
		l.Credentials = ""
	} else if l.Credentials != "" {
		l.Credentials = FileOrText(dir, l.Credentials)
	}
	return l
}

// Silent replaces the libraries' logger, which at GOOGLE_SDK_GO_LOGGING_LEVEL=debug
// prints tokens and data keys.
func Silent() *slog.Logger { return slog.New(slog.DiscardHandler) }

// Open returns the credentials for one client. l is a result of In. scope is
// asked for when impersonating, and universe is empty for the public cloud.
func (l Login) Open(scope, universe string) (*auth.Credentials, error) {
	opened, err := l.own(universe)
	if err == nil && l.Impersonate != "" {
		opened, err = impersonate.NewCredentials(&impersonate.CredentialsOptions{
			Credentials: opened, TargetPrincipal: l.Impersonate, Delegates: l.Delegates,
			Scopes: []string{scope}, UniverseDomain: universe, Logger: Silent(),
		})
	}
	if err != nil {
		return nil, explain(err)
	}
	opened.TokenProvider = explained{opened.TokenProvider}
	return opened, nil
}

func (l Login) own(universe string) (*auth.Credentials, error) {
	if l.AccessToken != "" {
		return auth.NewCredentials(&auth.CredentialsOptions{
			TokenProvider:          fixedToken(strings.TrimSpace(l.AccessToken)),
			UniverseDomainProvider: auth.CredentialsPropertyFunc(func(context.Context) (string, error) { return universe, nil }),
		}), nil
	}
	if l.Credentials != "" && !json.Valid([]byte(l.Credentials)) {
		return nil, fault.New(fault.Config, `"credentials" (or GOOGLE_CREDENTIALS and the like) is neither JSON nor the path of a readable JSON file`).
			WithHint("A relative path starts in the stack's directory.")
	}
	return credentials.DetectDefault(&credentials.DetectOptions{
		CredentialsJSON: []byte(l.Credentials), //nolint:staticcheck // The user's own file, which may be of any type, as in OpenTofu.
		Scopes:          []string{everyService},
		Logger:          Silent(),
	})
}

type fixedToken string

func (t fixedToken) Token(context.Context) (*auth.Token, error) {
	return &auth.Token{Value: string(t)}, nil
}

// explained tells a refused login from a failure of the service that it was for.
type explained struct{ auth.TokenProvider }

func (e explained) Token(ctx context.Context) (*auth.Token, error) {
	ctx, cancel := context.WithTimeout(ctx, limits.ServerSilence)
	defer cancel()
	token, err := e.TokenProvider.Token(ctx)
	if err != nil {
		return nil, explain(err)
	}
	return token, nil
}

func explain(err error) error {
	if _, known := errors.AsType[*fault.Error](err); known || errors.Is(err, context.Canceled) {
		return err
	}
	if passing(err) {
		return fault.New(fault.Unavailable, "cannot log in to Google Cloud: %s", Brief(err.Error()))
	}
	return fault.New(fault.PermissionDenied, "cannot log in to Google Cloud: %s", Brief(err.Error())).WithHint(Hint)
}

func passing(err error) bool {
	if refusal, ok := errors.AsType[*auth.Error](err); ok && refusal.Response != nil {
		return fault.ForStatus(refusal.Response.StatusCode) == fault.Unavailable
	}
	_, network := errors.AsType[*net.OpError](err)
	// Impersonation and federation give the status in words only.
	return network || errors.Is(err, context.DeadlineExceeded) ||
		strings.Contains(err.Error(), "status code 5") || strings.Contains(err.Error(), "status code 429")
}
