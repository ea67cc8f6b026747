package azurelogin

import (
	"context"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/text"
)

type method string

const (
	byCertificate      method = "a client certificate"
	bySecret           method = "a client secret"
	byOIDC             method = "OIDC"
	byManagedIdentity  method = "a managed identity"
	byWorkloadIdentity method = "an AKS workload identity"
	byCLI              method = "the Azure CLI"
)

const loginHint = "Run `az login`, or set ARM_TENANT_ID and ARM_CLIENT_ID together with a client secret, a certificate, " +
	"or use_oidc and a token (GitHub Actions: the permission `id-token: write`; GitLab: ARM_OIDC_TOKEN under `id_tokens`). " +
	"A managed identity needs use_msi, and a key_provider block takes its use_ switches from no variable."

// method returns the first that has all it needs, in OpenTofu's order, or "".
func (l Login) method() method {
	application := l.TenantID != "" && l.ClientID+l.ClientIDFile != ""
	idToken := l.OIDCToken+l.OIDCTokenFile != "" || l.OIDCRequestURL != "" && l.OIDCRequestToken != ""
	switch {
	case application && l.ClientCertificate+l.ClientCertificateFile != "":
		return byCertificate
	case application && l.ClientSecret+l.ClientSecretFile != "":
		return bySecret
	case application && l.UseOIDC && idToken:
		return byOIDC
	case l.UseMSI:
		return byManagedIdentity
	case l.UseWorkloadIdentity:
		return byWorkloadIdentity
	case l.UseCLI:
		return byCLI
	}
	return ""
}

// Credential returns the run's one credential for this login. Its errors are faults.
func (l Login) Credential(ctx context.Context, cache *memo.Cache) (azcore.TokenCredential, error) {
	return memo.Get(cache, l, func() (azcore.TokenCredential, error) {
		if l.method() == "" {
			return nil, fault.New(fault.PermissionDenied, "no login to Azure is configured").WithHint(loginHint)
		}
		cloud, err := l.Cloud(ctx, cache)
		if err != nil {
			return nil, err
		}
		inner, err := l.build(cloud.ClientOptions(cache), cache)
		if err != nil {
			return nil, fault.New(fault.Config, "cannot log in to Azure with %s: %w", l.method(), err)
		}
		return credential{inner, l}, nil
	})
}

// build turns instance discovery off throughout: it would only ask Microsoft to
// vouch for a login host that the configuration has already chosen.
func (l Login) build(options azcore.ClientOptions, cache *memo.Cache) (azcore.TokenCredential, error) {
	clientID, err := valueOrFile("client_id", l.ClientID, l.ClientIDFile)
	if err != nil {
		return nil, err
	}
	switch l.method() {
	case byCertificate:
		return l.certificate(clientID, options)
	case bySecret:
		secret, err := valueOrFile("client_secret", l.ClientSecret, l.ClientSecretFile)
		if err != nil {
			return nil, err
		}
		return azidentity.NewClientSecretCredential(l.TenantID, clientID, secret,
			&azidentity.ClientSecretCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: true})
	case byOIDC:
		return azidentity.NewClientAssertionCredential(l.TenantID, clientID, l.assertion(cache, exchangeAudience(options.Cloud.ActiveDirectoryAuthorityHost)),
			&azidentity.ClientAssertionCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: true})
	case byManagedIdentity:
		return l.managedIdentity(clientID, options)
	case byWorkloadIdentity:
		return azidentity.NewWorkloadIdentityCredential(&azidentity.WorkloadIdentityCredentialOptions{
			ClientOptions: options, DisableInstanceDiscovery: true,
			TenantID: l.TenantID, ClientID: clientID, TokenFilePath: l.OIDCTokenFile,
		})
	}
	// az refuses a tenant and a subscription together.
	if l.TenantID != "" {
		return azidentity.NewAzureCLICredential(&azidentity.AzureCLICredentialOptions{TenantID: l.TenantID})
	}
	return azidentity.NewAzureCLICredential(&azidentity.AzureCLICredentialOptions{Subscription: l.SubscriptionID})
}

func valueOrFile(name, value, path string) (string, error) {
	if path == "" {
		return value, nil
	}
	content, err := text.ReadFile(path)
	if err != nil {
		return "", fault.New(fault.Config, "%s_file_path: %w", name, err)
	}
	stored := strings.TrimSpace(string(content))
	if value != "" && strings.TrimSpace(value) != stored {
		return "", fault.New(fault.Config, "%s and %[1]s_file_path disagree", name).WithHint("Set only one of them.")
	}
	return stored, nil
}

func (l Login) certificate(clientID string, options azcore.ClientOptions) (azcore.TokenCredential, error) {
	bundle, err := base64.StdEncoding.DecodeString(l.ClientCertificate)
	if err != nil {
		return nil, errors.New("client_certificate must be a PFX file in base64")
	}
	if l.ClientCertificateFile != "" {
		stored, err := os.ReadFile(l.ClientCertificateFile)
		if err != nil {
			return nil, err
		}
		if len(bundle) > 0 && string(bundle) != string(stored) {
			return nil, errors.New("client_certificate and client_certificate_path disagree")
		}
		bundle = stored
	}
	key, leaf, chain, err := pkcs12.DecodeChain(bundle, l.ClientCertificatePassword)
	if err != nil {
		return nil, errors.New("it is not a PFX file that client_certificate_password opens")
	}
	return azidentity.NewClientCertificateCredential(l.TenantID, clientID, append([]*x509.Certificate{leaf}, chain...), key,
		&azidentity.ClientCertificateCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: true})
}

func (l Login) managedIdentity(clientID string, options azcore.ClientOptions) (azcore.TokenCredential, error) {
	// The SDK has its own retry rules for the instance metadata service.
	options.Retry = policy.RetryOptions{}
	if l.MSIEndpoint != "" {
		endpoint, err := url.Parse(l.MSIEndpoint)
		if err != nil || endpoint.Host == "" {
			return nil, errors.New("msi_endpoint is not a valid URL")
		}
		options.PerCallPolicies = append(options.PerCallPolicies, sendTo{endpoint})
	}
	settings := &azidentity.ManagedIdentityCredentialOptions{ClientOptions: options}
	if clientID != "" {
		settings.ID = azidentity.ClientID(clientID)
	}
	return azidentity.NewManagedIdentityCredential(settings)
}

// sendTo applies msi_endpoint, for which the SDK has only a process-wide variable.
type sendTo struct{ endpoint *url.URL }

func (s sendTo) Do(request *policy.Request) (*http.Response, error) {
	raw := request.Raw()
	raw.URL.Scheme, raw.URL.Host, raw.URL.Path, raw.Host = s.endpoint.Scheme, s.endpoint.Host, s.endpoint.Path, s.endpoint.Host
	return request.Next()
}

// Subscription returns the configured one, or else the one selected in the Azure CLI if that is the login.
func (l Login) Subscription(ctx context.Context) (string, error) {
	if l.SubscriptionID != "" {
		return l.SubscriptionID, nil
	}
	if l.method() != byCLI {
		return "", fault.New(fault.Config, `the argument "subscription_id" (or ARM_SUBSCRIPTION_ID) is required`)
	}
	output, err := exec.CommandContext(ctx, "az", "account", "show", "--query", "id", "--output", "tsv").Output()
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	if err != nil {
		return "", fault.New(fault.PermissionDenied, "the Azure CLI did not name a subscription: %w", err).WithHint(loginHint)
	}
	return strings.TrimSpace(string(output)), nil
}
