// Package azurelogin signs in to Azure as OpenTofu does, for the azurerm backend
// and the azure_vault key provider.
package azurelogin

import (
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
)

// Identity holds the arguments that the backend and the key provider read alike.
type Identity struct {
	Environment               string `arg:"environment" env:"ARM_ENVIRONMENT" default:"public"`
	MetadataHost              string `arg:"metadata_host" env:"ARM_METADATA_HOST"`
	TenantID                  string `arg:"tenant_id" env:"ARM_TENANT_ID"`
	SubscriptionID            string `arg:"subscription_id" env:"ARM_SUBSCRIPTION_ID"`
	ClientID                  string `arg:"client_id" env:"ARM_CLIENT_ID"`
	ClientIDFile              string `arg:"client_id_file_path" env:"ARM_CLIENT_ID_FILE_PATH"`
	ClientSecret              string `arg:"client_secret,secret" env:"ARM_CLIENT_SECRET"`
	ClientSecretFile          string `arg:"client_secret_file_path" env:"ARM_CLIENT_SECRET_FILE_PATH"`
	ClientCertificate         string `arg:"client_certificate,secret" env:"ARM_CLIENT_CERTIFICATE"`
	ClientCertificateFile     string `arg:"client_certificate_path" env:"ARM_CLIENT_CERTIFICATE_PATH"`
	ClientCertificatePassword string `arg:"client_certificate_password,secret" env:"ARM_CLIENT_CERTIFICATE_PASSWORD"`
	OIDCToken                 string `arg:"oidc_token,secret" env:"ARM_OIDC_TOKEN"`
}

// Methods holds the remaining arguments, with the variables that the backend reads.
type Methods struct {
	UseCLI              bool   `arg:"use_cli" env:"ARM_USE_CLI" default:"true"`
	UseOIDC             bool   `arg:"use_oidc" env:"ARM_USE_OIDC"`
	UseMSI              bool   `arg:"use_msi" env:"ARM_USE_MSI"`
	UseWorkloadIdentity bool   `arg:"use_aks_workload_identity" env:"ARM_USE_AKS_WORKLOAD_IDENTITY"`
	MSIEndpoint         string `arg:"msi_endpoint" env:"ARM_MSI_ENDPOINT"`
	OIDCTokenFile       string `arg:"oidc_token_file_path" env:"ARM_OIDC_TOKEN_FILE_PATH,AZURE_FEDERATED_TOKEN_FILE"`
	OIDCRequestURL      string `arg:"oidc_request_url" env:"ARM_OIDC_REQUEST_URL,ACTIONS_ID_TOKEN_REQUEST_URL,SYSTEM_OIDCREQUESTURI"`
	OIDCRequestToken    string `arg:"oidc_request_token,secret" env:"ARM_OIDC_REQUEST_TOKEN,ACTIONS_ID_TOKEN_REQUEST_TOKEN,SYSTEM_ACCESSTOKEN"`
	ServiceConnection   string `arg:"ado_service_connection_id" env:"ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID,ARM_OIDC_AZURE_SERVICE_CONNECTION_ID,AZURESUBSCRIPTION_SERVICE_CONNECTION_ID"`
}

// KeyMethods converts to Methods. OpenTofu's key provider reads fewer variables,
// and a login that only tofuseal found would lock tofu out.
type KeyMethods struct {
	UseCLI              bool   `arg:"use_cli" default:"true"`
	UseOIDC             bool   `arg:"use_oidc"`
	UseMSI              bool   `arg:"use_msi"`
	UseWorkloadIdentity bool   `arg:"use_aks_workload_identity"`
	MSIEndpoint         string `arg:"msi_endpoint"`
	OIDCTokenFile       string `arg:"oidc_token_file_path" env:"ARM_OIDC_TOKEN_FILE_PATH"`
	OIDCRequestURL      string `arg:"oidc_request_url" env:"ARM_OIDC_REQUEST_URL,ACTIONS_ID_TOKEN_REQUEST_URL"`
	OIDCRequestToken    string `arg:"oidc_request_token,secret" env:"ARM_OIDC_REQUEST_TOKEN,ACTIONS_ID_TOKEN_REQUEST_TOKEN"`
	ServiceConnection   string
}

// Login is one way to sign in to one cloud. It serves as a cache key.
type Login struct {
	Identity
	Methods
}

// New checks the arguments and contacts nothing. Relative paths start at dir.
func New(identity Identity, methods Methods, dir string) (Login, error) {
	l := Login{identity, methods}
	for _, path := range []*string{&l.ClientIDFile, &l.ClientSecretFile, &l.ClientCertificateFile, &l.OIDCTokenFile} {
		*path = hclargs.Path(dir, *path)
	}
	if _, known := cloudNamed(l.Environment); !known && l.MetadataHost == "" {
		return Login{}, fault.New(fault.Config, `the argument "environment" (or ARM_ENVIRONMENT) must be public, usgovernment or china`).
			WithHint(`For any other cloud, set "metadata_host".`)
	}
	return l, nil
}
