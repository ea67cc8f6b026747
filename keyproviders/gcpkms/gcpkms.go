// Package gcpkms has Google Cloud KMS wrap random data keys.
package gcpkms

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"path"
	"regexp"
	"strings"
	"sync"

	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/login/gcplogin"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/keyproviders"
)

const (
	maxKeyLength = 1024
	maxAADBytes  = 64 << 10
	keyForm      = "projects/P/locations/L/keyRings/R/cryptoKeys/K"
	// KMS encrypts under a version's name but does not decrypt under it.
	noVersionHint = `Name the key itself, without "/cryptoKeyVersions/N".`
)

type config struct {
	gcplogin.Login
	Name      string `arg:"kms_encryption_key,required"`
	KeyLength int    `arg:"key_length,required"`
	AAD       string `arg:"additional_authenticated_data"`
}

type metadata struct {
	Ciphertext []byte `json:"ciphertext"`
}

type provider struct {
	name      string
	keyLength int
	aad       []byte
	connect   func() (*client, error)
}

// Kind describes key_provider "gcp_kms".
func Kind() keyproviders.Kind {
	return keyproviders.Kind{
		Type:           "gcp_kms",
		Since:          "1.7.0",
		ArgumentsSince: map[string]string{"additional_authenticated_data": "1.13.0"},
		Secrets:        hclargs.Secrets[config](),
		// The file does not store the authenticated data, so other data is another key.
		Identity:         []string{"kms_encryption_key", "additional_authenticated_data"},
		SafeFromManifest: []string{"kms_encryption_key", "key_length", "additional_authenticated_data", "impersonate_service_account"},
		KeyID:            func(values hclargs.Values) string { return values.Text("kms_encryption_key") },
		New:              newProvider,
		Parse:            parse,
	}
}

func isKeyName(name string) bool {
	matched, _ := regexp.MatchString(`^projects/[\w.:-]+/locations/[\w-]+/keyRings/[\w-]+/cryptoKeys/[\w-]+$`, name)
	return matched
}

func parse(text string) (hclargs.Values, error) {
	if !strings.HasPrefix(text, "projects/") || strings.HasSuffix(text, ".hcl") {
		return nil, nil
	}
	if !isKeyName(text) {
		return nil, fault.New(fault.Usage, "a Cloud KMS key has the form %s", keyForm).WithHint(noVersionHint)
	}
	return hclargs.Values{"kms_encryption_key": cty.StringVal(text), "key_length": cty.NumberIntVal(32)}, nil
}

func newProvider(settings keyproviders.Settings) (keyproviders.Provider, error) {
	c, err := gcplogin.Decode[config](settings.Args)
	if err != nil {
		return nil, err
	}
	aad, err := base64.StdEncoding.DecodeString(c.AAD)
	switch {
	case err != nil || len(aad) > maxAADBytes:
		return nil, fault.New(fault.Config, `"additional_authenticated_data" must be base64 of at most 64 KiB`)
	case !isKeyName(c.Name):
		return nil, fault.New(fault.Config, `"kms_encryption_key" must have the form %s`, keyForm).WithHint(noVersionHint)
	case c.KeyLength < 1 || c.KeyLength > maxKeyLength:
		return nil, fault.New(fault.Config, `"key_length" must be from 1 to %d`, maxKeyLength)
	}
	return &provider{c.Name, c.KeyLength, aad, sync.OnceValues(func() (*client, error) {
		login := c.In(settings.Dir)
		return memo.Get(settings.Cache, login, func() (*client, error) { return newClient(login) })
	})}, nil
}

func (p *provider) NewKey(ctx context.Context) (keyproviders.Key, error) {
	secret := make([]byte, p.keyLength)
	if _, err := rand.Read(secret); err != nil {
		return keyproviders.Key{}, err
	}
	reply, err := p.encrypt(ctx, secret)
	if err != nil {
		return keyproviders.Key{}, err
	}
	encoded, err := json.Marshal(metadata{reply.Ciphertext})
	return keyproviders.Key{Secret: secret, Metadata: encoded, Version: path.Base(reply.Name)}, err
}

// OpenKey gives no Version: KMS says only whether it was the primary one.
func (p *provider) OpenKey(ctx context.Context, stored []byte) (keyproviders.Key, error) {
	m, err := keyproviders.DecodeMetadata[metadata](stored)
	if err != nil {
		return keyproviders.Key{}, err
	}
	if len(m.Ciphertext) == 0 {
		return keyproviders.Key{}, keyproviders.ErrNoMetadata
	}
	reply, err := p.decrypt(ctx, m.Ciphertext)
	if err != nil {
		return keyproviders.Key{}, err
	}
	key := keyproviders.Key{Secret: reply.Plaintext, VersionStatus: keyproviders.Outdated}
	if reply.UsedPrimary && len(key.Secret) == p.keyLength {
		key.VersionStatus = keyproviders.Current
	}
	return key, nil
}

// IsResource implements keyproviders.Managed. Key rings are left out, since
// destroying one leaves its keys alone.
func (p *provider) IsResource(resourceType string, attributes map[string]string) bool {
	switch resourceType {
	case "google_kms_crypto_key":
		return attributes["id"] == p.name
	case "google_kms_crypto_key_version":
		return attributes["crypto_key"] == p.name
	case "google_project":
		project := strings.Split(p.name, "/")[1]
		return attributes["project_id"] == project || attributes["number"] == project
	}
	return false
}

func (p *provider) ResourceTypes() []string {
	return []string{"google_kms_crypto_key", "google_project"}
}
