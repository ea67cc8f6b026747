package azurelogin

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/memo"
)

// credential turns the SDK's login errors into faults.
type credential struct {
	inner azcore.TokenCredential
	login Login
}

// assertionError keys an *error in a context. The SDK flattens the error of an
// assertion callback to text, which would lose its reason.
type assertionError struct{}

func (c credential) GetToken(ctx context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	method := c.login.method()
	if method == byCLI && c.login.TenantID == "" && c.login.SubscriptionID != "" {
		options.TenantID = "" // Key Vault names one, which az would refuse beside the subscription.
	}
	var cause error
	token, err := c.inner.GetToken(context.WithValue(ctx, assertionError{}, &cause), options)
	if err == nil {
		return token, nil
	}
	failure, failed := errors.AsType[*azidentity.AuthenticationFailedError](err)
	reason, hint := fault.PermissionDenied, ""
	switch {
	case ctx.Err() != nil:
		return token, ctx.Err()
	case cause != nil:
		reason, hint = fault.ReasonOf(cause), fault.HintOf(cause)
	case failed && failure.RawResponse != nil:
		cause = refusalOf(failure.RawResponse)
		if mayPass(failure.RawResponse, nil) {
			reason = fault.Unavailable
		}
	case failed && method != byCLI:
		reason, cause = fault.Unavailable, errors.New(firstLine(err.Error()))
	default:
		cause, hint = errors.New(firstLine(err.Error())), loginHint
	}
	// Only the text is kept, so that nobody takes this Refusal for the vault's or the store's.
	return token, fault.New(reason, "cannot log in to Azure with %s: %s", method, cause.Error()).WithHint("%s", hint)
}

// assertion gets an ID token anew for each login, since they last only minutes.
func (l Login) assertion(cache *memo.Cache, audience string) func(context.Context) (string, error) {
	return func(ctx context.Context) (string, error) {
		token, err := l.idToken(ctx, cache, audience)
		if cause, ok := ctx.Value(assertionError{}).(*error); ok {
			*cause = err
		}
		return token, err
	}
}

// exchangeAudience is the audience that a cloud expects in an ID token.
func exchangeAudience(loginURL string) string {
	suffixes := map[string]string{"https://login.microsoftonline.us/": "USGov", "https://login.chinacloudapi.cn/": "China"}
	return "api://AzureADTokenExchange" + suffixes[loginURL]
}

// idToken is the one given, as on GitLab, or one from GitHub Actions or Azure Pipelines.
func (l Login) idToken(ctx context.Context, cache *memo.Cache, audience string) (string, error) {
	if l.OIDCToken+l.OIDCTokenFile != "" {
		return valueOrFile("oidc_token", l.OIDCToken, l.OIDCTokenFile)
	}
	address, err := url.Parse(l.OIDCRequestURL)
	if err != nil {
		return "", fault.New(fault.Config, "oidc_request_url is not a valid URL")
	}
	verb, query := http.MethodGet, address.Query()
	header := http.Header{"Authorization": {"Bearer " + l.OIDCRequestToken}, "Accept": {"application/json"}}
	if l.ServiceConnection == "" {
		if !query.Has("audience") {
			query.Set("audience", audience)
		}
	} else {
		verb = http.MethodPost
		query.Set("api-version", "7.1")
		query.Set("serviceConnectionId", l.ServiceConnection)
		header.Set("Content-Type", "application/json")
		header.Set("X-TFS-FedAuthRedirect", "Suppress") // A 401 in place of a sign-in page.
	}
	address.RawQuery = query.Encode()
	reply, err := Fetch[struct{ Value, OIDCToken string }](ctx, plainPipeline(cache), verb, address.String(), header)
	if err != nil {
		return "", Explain("the CI system's token service", err)
	}
	if token := reply.Value + reply.OIDCToken; token != "" {
		return token, nil
	}
	return "", fault.New(fault.PermissionDenied, "the CI system's token service gave no token")
}
