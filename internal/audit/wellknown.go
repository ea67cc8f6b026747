package audit

import (
	"slices"
	"strings"
)

// A state records the marks that come from the configuration, but not always
// those in a provider's schema. These tables stand in for the schemas.

// secretEndings are the last words of names that hold a secret on any resource.
var secretEndings = []string{
	"password", "passwd", "passphrase", "secret", "secret_key", "secret_access_key", "secret_string", "secret_binary",
	"secret_data", "secret_value", "token", "api_key", "apikey", "license_key", "shared_key", "preshared_key", "master_key",
	"private_key", "private_key_pem", "private_key_openssh", "private_key_pem_pkcs8", "client_key", "connection_string",
	"primary_key", "secondary_key", "primary_access_key", "secondary_access_key", "instrumentation_key", "webhook_url",
	"kube_config_raw", "kube_admin_config_raw", "kubeconfig", "smtp_password_v4",
}

// safeNames end like secrets, and are none.
var safeNames = []string{"creation_token", "client_token", "idempotency_token", "next_token", "encrypted_secret", "encrypted_password"}

// secretAttributes lists, by resource type, the top-level attributes whose names give nothing away.
var secretAttributes = map[string][]string{
	"aws_api_gateway_api_key":            {"value"},
	"aws_kms_ciphertext":                 {"plaintext"},
	"aws_kms_secrets":                    {"plaintext"},
	"aws_ssm_parameter":                  {"value"},
	"aws_ssm_parameters_by_path":         {"values"},
	"azuread_application_password":       {"value"},
	"azuread_service_principal_password": {"value"},
	"azurerm_key_vault_secret":           {"value"},
	"github_actions_secret":              {"plaintext_value"},
	"github_actions_environment_secret":  {"plaintext_value"},
	"github_actions_organization_secret": {"plaintext_value"},
	"gitlab_group_variable":              {"value"},
	"gitlab_project_variable":            {"value"},
	"google_apikeys_key":                 {"key_string"},
	"google_kms_secret":                  {"plaintext"},
	"helm_release":                       {"set_sensitive"},
	"kubernetes_secret":                  {"data", "binary_data"},
	"kubernetes_secret_v1":               {"data", "binary_data"},
	"local_sensitive_file":               {"content", "content_base64"},
	"random_bytes":                       {"base64", "hex"},
	"random_password":                    {"result"},
	"sops_file":                          {"data", "raw"},
	"vault_generic_secret":               {"data", "data_json"},
	"vault_kv_secret":                    {"data", "data_json"},
	"vault_kv_secret_v2":                 {"data", "data_json"},
}

// topLevel returns the attribute that a path starts in, also where it is flat.
func topLevel(path []string) string {
	name, _, _ := strings.Cut(path[0], ".")
	return name
}

// attributeName stops at a listed attribute, below which a flat name holds the secret's own keys.
func attributeName(resourceType string, path []string) string {
	if name := topLevel(path); slices.Contains(secretAttributes[resourceType], name) {
		return name
	}
	return strings.Join(path, ".")
}

func isWellKnown(resourceType string, path []string, isText bool) bool {
	name := path[len(path)-1]
	if len(path) == 1 && slices.Contains(secretAttributes[resourceType], topLevel(path)) {
		return !strings.HasSuffix(name, ".%") && !strings.HasSuffix(name, ".#") // The size of a flat collection.
	}
	// At Google, "secret" is a secret's name.
	return isText && isSecretName(name) && (name != "secret" || !strings.HasPrefix(resourceType, "google_secret_manager_"))
}

func isSecretName(name string) bool {
	name = strings.ToLower(name)
	for _, ending := range secretEndings {
		if before, ok := strings.CutSuffix(name, ending); ok && (before == "" || strings.ContainsAny(before[len(before)-1:], "_-.")) {
			return !slices.Contains(safeNames, name)
		}
	}
	return false
}
