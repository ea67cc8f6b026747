// Package openbao gets data keys from the transit engine of OpenBao or Vault.
package openbao

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/openbao/openbao/api/v2"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/keyproviders"
)

const (
	defaultMount     = "transit"
	defaultKeyLength = 32
)

type config struct {
	Server
	KeyName        string `arg:"key_name,required"`
	KeyLength      int    `arg:"key_length"`
	Mount          string `arg:"transit_engine_path"`
	AssociatedData string `arg:"associated_data"`
}

type metadata struct {
	Ciphertext     []byte `json:"ciphertext"`
	AssociatedData string `json:"associated_data,omitempty"`
}

type provider struct {
	config
	client *connection
}

// Kind describes key_provider "openbao".
func Kind() keyproviders.Kind {
	return keyproviders.Kind{
		Type:             "openbao",
		Since:            "1.7.0",
		ArgumentsSince:   map[string]string{"associated_data": "1.13.0"},
		Secrets:          hclargs.Secrets[config](),
		Identity:         []string{"address", "transit_engine_path", "key_name"},
		SafeFromManifest: []string{"key_name", "key_length", "transit_engine_path", "associated_data"},
		Canonical:        canonical,
		KeyID:            keyID,
		VersionIn:        versionIn,
		New:              newProvider,
		Parse:            parse,
	}
}

func parse(text string) (hclargs.Values, error) {
	path, ok := strings.CutPrefix(text, "openbao:")
	if !ok {
		return nil, nil
	}
	cut := strings.LastIndex(path, "/") + 1
	pairs := map[string]string{"key_name": path[cut:]}
	if !isKeyName(path[cut:]) || strings.Contains(path, "://") {
		return nil, fault.New(fault.Usage, "the key is not the path of a transit key").
			WithHint("Write openbao:NAME or openbao:MOUNT/NAME, and put the server's address in BAO_ADDR.")
	}
	// One key has one spelling, so that it gets one provider name.
	if mount := cleanMount(path[:cut]); mount != defaultMount {
		pairs["transit_engine_path"] = "/" + mount
	}
	return hclargs.Strings(pairs), nil
}

// canonical leaves out an address that the environment gives anyway, so that a
// provider's name does not depend on how its server is reached.
func canonical(identity hclargs.Values) hclargs.Values {
	pairs := map[string]string{"key_name": identity.Text("key_name"), "transit_engine_path": cleanMount(identity.Text("transit_engine_path"))}
	address := strings.TrimRight(identity.Text("address"), "/")
	if address != "" && !strings.EqualFold(address, strings.TrimRight(api.ReadBaoVariable(api.EnvVaultAddress), "/")) {
		pairs["address"] = strings.ToLower(address)
	}
	return hclargs.Strings(pairs)
}

// keyID is the --key form, and the server if that is not the environment's.
func keyID(values hclargs.Values) string {
	key := canonical(values)
	id := "openbao:" + key.Text("transit_engine_path") + "/" + key.Text("key_name")
	if server, err := url.Parse(key.Text("address")); err == nil && server.Host != "" {
		id += " at " + server.Host
	}
	return id
}

func cleanMount(path string) string { return cmp.Or(strings.Trim(path, "/"), defaultMount) }

// isKeyName is the server's rule. Any other name would reach another endpoint.
func isKeyName(name string) bool {
	matched, _ := regexp.MatchString(`^\w([\w.-]*\w)?$`, name)
	return matched
}

func newProvider(settings keyproviders.Settings) (keyproviders.Provider, error) {
	c, err := hclargs.Decode[config](settings.Args)
	if err != nil {
		return nil, err
	}
	c.Mount, c.KeyLength = cleanMount(c.Mount), cmp.Or(c.KeyLength, defaultKeyLength)
	_, notBase64 := base64.StdEncoding.DecodeString(c.AssociatedData)
	switch {
	case !isKeyName(c.KeyName):
		return nil, fault.New(fault.Config, `"key_name" may hold letters, digits and "_", with "." or "-" between them`).
			WithHint(`The mount belongs in "transit_engine_path".`)
	case !slices.Contains([]int{16, 32, 64}, c.KeyLength):
		return nil, fault.New(fault.Config, `"key_length" must be 16, 32 or 64`)
	case notBase64 != nil:
		return nil, fault.New(fault.Config, `"associated_data" must be base64`)
	}
	client, err := memo.Get(settings.Cache, c.Server, c.newClient)
	if err != nil {
		return nil, err
	}
	return &provider{c, client}, nil
}

func (p *provider) NewKey(ctx context.Context) (keyproviders.Key, error) {
	reply, err := p.call(ctx, "datakey/plaintext", map[string]any{"bits": p.KeyLength * 8}, p.AssociatedData)
	if err != nil {
		return keyproviders.Key{}, err
	}
	version, ok := versionOf(reply.ciphertext)
	if !ok || len(reply.plaintext) != p.KeyLength {
		return keyproviders.Key{}, p.emptyReply()
	}
	encoded, err := json.Marshal(metadata{[]byte(reply.ciphertext), p.AssociatedData})
	return keyproviders.Key{Secret: reply.plaintext, Metadata: encoded, Version: version}, err
}

// OpenKey sends the stored associated data, as OpenTofu does.
func (p *provider) OpenKey(ctx context.Context, stored []byte) (keyproviders.Key, error) {
	m, err := keyproviders.DecodeMetadata[metadata](stored)
	if err != nil {
		return keyproviders.Key{}, err
	}
	// gcp_kms and azure_vault call their field "ciphertext" too.
	version, ok := versionOf(string(m.Ciphertext))
	if !ok {
		return keyproviders.Key{}, keyproviders.ErrNoMetadata
	}
	reply, err := p.call(ctx, "decrypt", map[string]any{"ciphertext": string(m.Ciphertext)}, m.AssociatedData)
	if err != nil {
		return keyproviders.Key{}, err
	}
	key := keyproviders.Key{Secret: reply.plaintext, Version: version}
	if m.AssociatedData != p.AssociatedData || len(key.Secret) != p.KeyLength {
		key.VersionStatus = keyproviders.Outdated
	}
	return key, nil
}

func versionIn(stored []byte) string {
	m, _ := keyproviders.DecodeMetadata[metadata](stored)
	if version, ok := versionOf(string(m.Ciphertext)); ok {
		return version
	}
	return ""
}

// versionOf returns the "v3" of "vault:v3:...".
func versionOf(ciphertext string) (string, bool) {
	rest, prefixed := strings.CutPrefix(ciphertext, "vault:")
	version, _, ended := strings.Cut(rest, ":")
	return version, prefixed && ended && len(version) > 1 && strings.TrimRight(version, "0123456789") == "v"
}

// IsResource implements keyproviders.Managed. Unmounting an engine destroys its keys.
func (p *provider) IsResource(resourceType string, attributes map[string]string) bool {
	switch resourceType {
	case "vault_transit_secret_backend_key":
		return attributes["name"] == p.KeyName && strings.Trim(attributes["backend"], "/") == p.Mount
	case "vault_mount":
		return strings.Trim(attributes["path"], "/") == p.Mount
	}
	return false
}

func (p *provider) ResourceTypes() []string {
	return []string{"vault_transit_secret_backend_key", "vault_mount"}
}
