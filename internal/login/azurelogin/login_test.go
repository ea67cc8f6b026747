package azurelogin_test

import (
	"context"
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/fakes/azure"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/login/azurelogin"
	"github.com/tofuseal/tofuseal/internal/memo"
)

func TestMain(m *testing.M) { programs.Main(m) }

const tenant = "44444444-4444-4444-4444-444444444444"

// logIn runs in a stack that holds one file for each kind of credential.
func logIn(ctx context.Context, t *testing.T, env site.Env) error {
	azure.Get(t).Env().With(site.Env{"ARM_TENANT_ID": tenant, "ARM_CLIENT_ID": azure.ClientID}, env).Apply(t)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(azure.ClientSecret + "\r\n")
	require.NoError(t, err)
	dir := t.TempDir()
	for name, content := range map[string]string{
		"id": "\ufeff" + azure.ClientID + "\r\n", "secret": wide, "token": azure.IDToken, "login.pfx": string(azure.Certificate("sesame")),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	decoded, err := hclargs.Decode[struct {
		azurelogin.Identity
		azurelogin.Methods
	}](nil)
	require.NoError(t, err)
	login, err := azurelogin.New(decoded.Identity, decoded.Methods, dir)
	if err != nil {
		return err
	}
	credential, err := login.Credential(ctx, &memo.Cache{})
	if err != nil {
		return err
	}
	token, err := credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{"https://vault.test/.default"}})
	require.Equal(t, err == nil, strings.HasPrefix(token.Token, "eyJ"))
	return err
}

func TestLogins(t *testing.T) {
	cloud, oidc := azure.Get(t), site.Env{"ARM_USE_OIDC": "true", "ARM_TENANT_ID": tenant}
	certificate := site.Env{"ARM_CLIENT_CERTIFICATE_PASSWORD": "sesame", "ARM_CLIENT_SECRET": "outranked"}
	identity := site.Env{"ARM_USE_MSI": "true", "ARM_MSI_ENDPOINT": cloud.URL + "/identity"}
	for name, env := range map[string]site.Env{
		"GitHub":     cloud.GitHubLogin().With(oidc),
		"GitLab":     azure.GitLabLogin().With(oidc),
		"token file": oidc.With(site.Env{"ARM_OIDC_TOKEN_FILE_PATH": "token"}),
		"Azure Pipelines": oidc.With(site.Env{
			"SYSTEM_OIDCREQUESTURI": cloud.URL + "/pipelines", "SYSTEM_ACCESSTOKEN": azure.RequestToken,
			"ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID": azure.ServiceConnection,
		}),
		"secret before OIDC":           oidc.With(site.Env{"ARM_CLIENT_SECRET": azure.ClientSecret, "ARM_OIDC_TOKEN": "outranked"}),
		"files saved on Windows":       {"ARM_CLIENT_ID": "", "ARM_CLIENT_ID_FILE_PATH": "id", "ARM_CLIENT_SECRET_FILE_PATH": "secret"},
		"certificate file":             certificate.With(site.Env{"ARM_CLIENT_CERTIFICATE_PATH": "login.pfx"}),
		"certificate":                  certificate.With(site.Env{"ARM_CLIENT_CERTIFICATE": base64.StdEncoding.EncodeToString(azure.Certificate("sesame"))}),
		"user-assigned identity":       identity,
		"system-assigned identity":     identity.With(site.Env{"ARM_CLIENT_ID": ""}),
		"workload identity":            {"ARM_USE_AKS_WORKLOAD_IDENTITY": "true", "AZURE_FEDERATED_TOKEN_FILE": "token"},
		"CLI where OIDC lacks a token": cloud.CLILogin(t).With(oidc, site.Env{"ARM_SUBSCRIPTION_ID": azure.Subscription}),
	} {
		t.Run(name, func(t *testing.T) { require.NoError(t, logIn(t.Context(), t, env)) })
	}
}

func TestFailuresNameTheCauseAndNoSecret(t *testing.T) {
	cloud, wrong := azure.Get(t), fixtures.Canary+"wrong"
	for _, c := range []struct {
		text   string
		reason fault.Reason
		env    site.Env
	}{
		{"no login", fault.PermissionDenied, site.Env{"ARM_MSI_ENDPOINT": cloud.URL + "/identity", "ARM_OIDC_TOKEN": azure.IDToken}},
		{"AADSTS7000215", fault.PermissionDenied, site.Env{"ARM_CLIENT_SECRET": wrong}},
		{"token service answered", fault.PermissionDenied, cloud.GitHubLogin().With(site.Env{"ARM_USE_OIDC": "1", "ACTIONS_ID_TOKEN_REQUEST_TOKEN": wrong})},
		{"Identity not found", fault.PermissionDenied, site.Env{"ARM_USE_MSI": "true", "ARM_MSI_ENDPOINT": cloud.URL + "/identity", "ARM_CLIENT_ID": "other"}},
		{"not found on path", fault.PermissionDenied, site.Env{"ARM_USE_CLI": "true", "PATH": t.TempDir()}},
		{"disagree", fault.Config, site.Env{"ARM_CLIENT_SECRET": wrong, "ARM_CLIENT_SECRET_FILE_PATH": "secret"}},
		{"oidc_token_file_path", fault.Config, site.Env{"ARM_USE_OIDC": "true", "ARM_OIDC_TOKEN_FILE_PATH": "missing"}},
		{"client_certificate_password", fault.Config, site.Env{"ARM_CLIENT_CERTIFICATE_PATH": "login.pfx", "ARM_CLIENT_CERTIFICATE_PASSWORD": wrong}},
		{"ARM_ENVIRONMENT", fault.Config, site.Env{"ARM_METADATA_HOST": "", "ARM_ENVIRONMENT": "german"}},
	} {
		t.Run(c.text, func(t *testing.T) {
			err := logIn(t.Context(), t, c.env)
			require.ErrorContains(t, err, c.text)
			require.Equal(t, c.reason, fault.ReasonOf(err), "%v", err)
			require.NotContains(t, err.Error(), fixtures.Canary)
			require.NotContains(t, err.Error(), "\n")
		})
	}
}

func TestACancelledLoginIsInterrupted(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.Equal(t, fault.Interrupted, fault.ReasonOf(logIn(ctx, t, azure.SecretLogin())))
}
