// Package azurevault wraps data keys with Azure Key Vault or a managed HSM.
package azurevault

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/security/keyvault/azkeys"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/internal/login/azurelogin"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/keyproviders"
)

const (
	// The version that OpenTofu asks for, so every cloud that it reaches has it.
	apiVersion   = "7.6"
	maxKeyLength = 1024
)

type config struct {
	azurelogin.Identity
	azurelogin.KeyMethods
	VaultURI         string `arg:"vault_uri,required"`
	KeyName          string `arg:"vault_key_name,required"`
	KeyLength        int    `arg:"key_length,required"`
	Symmetric        bool   `arg:"symmetric"`
	SymmetricKeySize int    `arg:"symmetric_key_size"`
}

type metadata struct {
	Ciphertext []byte                     `json:"ciphertext"`
	IV         []byte                     `json:"iv"`
	Tag        []byte                     `json:"authentication_tag"`
	AAD        []byte                     `json:"additional_authenticated_data"`
	KeyVersion string                     `json:"key_version"`
	Algorithm  azkeys.EncryptionAlgorithm `json:"algo"`
}

// vault is what the keys that share a client have in common.
type vault struct {
	URI   string
	Login azurelogin.Login
}

type provider struct {
	vault     vault
	keyName   string
	keyLength int
	algorithm azkeys.EncryptionAlgorithm
	cache     *memo.Cache
}

// Kind describes key_provider "azure_vault".
func Kind() keyproviders.Kind {
	return keyproviders.Kind{
		Type:             "azure_vault",
		Since:            "1.11.0",
		Secrets:          hclargs.Secrets[config](),
		Identity:         []string{"vault_uri", "vault_key_name"},
		SafeFromManifest: []string{"vault_uri", "vault_key_name", "key_length", "symmetric", "symmetric_key_size", "tenant_id", "client_id", "use_cli", "use_oidc", "use_msi"},
		Canonical:        canonical,
		KeyID:            keyID,
		VersionIn:        versionIn,
		New:              newProvider,
		Parse:            parse,
	}
}

func newProvider(settings keyproviders.Settings) (keyproviders.Provider, error) {
	c, err := hclargs.Decode[config](settings.Args)
	if err != nil {
		return nil, err
	}
	switch {
	case !isVaultURI(c.VaultURI):
		return nil, fault.New(fault.Config, `"vault_uri" must be like https://NAME.vault.azure.net, where NAME has 3 to 24 letters, digits and single hyphens`)
	case len(c.KeyName) > 127 || !isPathSegment(c.KeyName):
		return nil, fault.New(fault.Config, `"vault_key_name" must have 1 to 127 letters, digits and hyphens`)
	case c.KeyLength < 1 || c.KeyLength > maxKeyLength:
		return nil, fault.New(fault.Config, `"key_length" must be from 1 to %d`, maxKeyLength)
	case c.Symmetric && !slices.Contains([]int{128, 192, 256}, c.SymmetricKeySize):
		return nil, fault.New(fault.Config, `"symmetric_key_size" must be 128, 192 or 256`)
	}
	algorithm := azkeys.EncryptionAlgorithmRSAOAEP256
	if c.Symmetric {
		algorithm = azkeys.EncryptionAlgorithm(fmt.Sprintf("A%dGCM", c.SymmetricKeySize))
	}
	login, err := azurelogin.New(c.Identity, azurelogin.Methods(c.KeyMethods), settings.Dir)
	if err != nil {
		return nil, err
	}
	return &provider{vault{strings.TrimRight(c.VaultURI, "/"), login}, c.KeyName, c.KeyLength, algorithm, settings.Cache}, nil
}

func isVaultURI(uri string) bool {
	u, err := url.Parse(uri)
	if err != nil || u.Scheme != "https" || u.User != nil || strings.Trim(u.Path, "/")+u.RawQuery != "" {
		return false
	}
	name, _, _ := strings.Cut(u.Hostname(), ".")
	valid, _ := regexp.MatchString(`^[A-Za-z](-?[A-Za-z0-9])+$`, name)
	return valid && len(name) >= 3 && len(name) <= 24
}

func isPathSegment(text string) bool {
	return strings.Trim(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-") == ""
}

func (p *provider) client(ctx context.Context) (*azkeys.Client, error) {
	return memo.Get(p.cache, p.vault, func() (*azkeys.Client, error) {
		credential, err := p.vault.Login.Credential(ctx, p.cache)
		if err != nil {
			return nil, err
		}
		cloud, err := p.vault.Login.Cloud(ctx, p.cache)
		if err != nil {
			return nil, err
		}
		options := &azkeys.ClientOptions{ClientOptions: cloud.ClientOptions(p.cache)}
		options.APIVersion = apiVersion
		return azkeys.NewClient(p.vault.URI, credential, options)
	})
}

// NewKey uses encrypt rather than wrapKey, as OpenTofu does.
func (p *provider) NewKey(ctx context.Context) (keyproviders.Key, error) {
	ctx, cancel := context.WithTimeout(ctx, limits.KeyCall)
	defer cancel()
	client, err := p.client(ctx)
	if err != nil {
		return keyproviders.Key{}, err
	}
	secret := make([]byte, p.keyLength)
	_, _ = rand.Read(secret) // It never fails.
	reply, err := client.Encrypt(ctx, p.keyName, "", azkeys.KeyOperationParameters{Algorithm: &p.algorithm, Value: secret}, nil)
	if azurelogin.RefusalIn(err).Status == http.StatusBadRequest {
		return keyproviders.Key{}, fault.New(fault.Config, "%w", p.explain("encrypt", err)).
			WithHint("The key must be RSA, or else AES with symmetric = true and its symmetric_key_size in the key_provider block.")
	}
	if err != nil {
		return keyproviders.Key{}, p.explain("encrypt", err)
	}
	if reply.KID == nil || reply.KID.Version() == "" || len(reply.Result) == 0 {
		return keyproviders.Key{}, fault.New(fault.Other, "the key %s gave no ciphertext or no version", p.keyID())
	}
	m := metadata{reply.Result, reply.IV, reply.AuthenticationTag, reply.AdditionalAuthenticatedData, reply.KID.Version(), p.algorithm}
	encoded, err := json.Marshal(m)
	return keyproviders.Key{Secret: secret, Metadata: encoded, Version: m.KeyVersion}, err
}

// OpenKey takes the algorithm from the file, as OpenTofu does.
func (p *provider) OpenKey(ctx context.Context, stored []byte) (keyproviders.Key, error) {
	m, err := keyproviders.DecodeMetadata[metadata](stored)
	switch {
	case err != nil:
		return keyproviders.Key{}, err
	// Other types store a "ciphertext" too.
	case len(m.Ciphertext) == 0 || m.KeyVersion == "" && m.Algorithm == "":
		return keyproviders.Key{}, keyproviders.ErrNoMetadata
	case !isPathSegment(m.KeyVersion):
		return keyproviders.Key{}, fault.New(fault.Damaged, "the key version in the file is not valid")
	}
	ctx, cancel := context.WithTimeout(ctx, limits.KeyCall)
	defer cancel()
	client, err := p.client(ctx)
	if err != nil {
		return keyproviders.Key{}, err
	}
	algorithm := cmp.Or(m.Algorithm, p.algorithm)
	reply, err := client.Decrypt(ctx, p.keyName, m.KeyVersion, azkeys.KeyOperationParameters{
		Algorithm: &algorithm, Value: m.Ciphertext, IV: m.IV, AuthenticationTag: m.Tag, AdditionalAuthenticatedData: m.AAD,
	}, nil)
	if err != nil {
		return keyproviders.Key{}, p.explainDecrypt(m.KeyVersion, err)
	}
	if len(reply.Result) == 0 {
		return keyproviders.Key{}, fault.New(fault.Other, "the key %s gave an empty data key", p.keyID())
	}
	key := keyproviders.Key{Secret: reply.Result, Version: m.KeyVersion}
	if algorithm != p.algorithm || len(key.Secret) != p.keyLength {
		key.VersionStatus = keyproviders.Outdated
	}
	return key, nil
}

func versionIn(stored []byte) string {
	m, _ := keyproviders.DecodeMetadata[metadata](stored)
	return m.KeyVersion
}

func (p *provider) keyID() string { return p.vault.URI + "/keys/" + p.keyName }

// IsResource recognises the key and the vault or HSM that holds it.
func (p *provider) IsResource(resourceType string, attributes map[string]string) bool {
	var got, want string
	switch resourceType {
	case "azurerm_key_vault_key":
		got, want = attributes["versionless_id"], p.keyID()
	case "azurerm_key_vault_managed_hardware_security_module_key":
		got, want = attributes["id"], p.keyID()
	case "azurerm_key_vault":
		got, want = attributes["vault_uri"], p.vault.URI
	case "azurerm_key_vault_managed_hardware_security_module":
		got, want = attributes["hsm_uri"], p.vault.URI
	default:
		return false
	}
	return strings.EqualFold(strings.TrimRight(got, "/"), want)
}

func (p *provider) ResourceTypes() []string {
	return []string{"azurerm_key_vault"}
}
