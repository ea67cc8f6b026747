package azurevault

import (
	"net/url"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/login/azurelogin"
)

// parse reads a key identifier. It drops a version, since OpenTofu always
// encrypts with the newest.
func parse(text string) (hclargs.Values, error) {
	u := identifier(text)
	if u == nil {
		return nil, nil
	}
	path := strings.Split(strings.Trim(u.Path, "/"), "/")
	if len(path) < 2 || len(path) > 3 || path[0] != "keys" || u.User != nil {
		return nil, fault.New(fault.Usage, "the URL at %s does not name a key", u.Host).
			WithHint("Give the key identifier, as in https://%s/keys/NAME.", u.Host)
	}
	values := hclargs.Values{
		"vault_uri":      cty.StringVal("https://" + u.Host),
		"vault_key_name": cty.StringVal(path[1]),
		"key_length":     cty.NumberIntVal(32),
		// No variable can turn this on for tofu in CI, and it does nothing where there is no token.
		"use_oidc": cty.True,
	}
	_, suffix, _ := strings.Cut(u.Host, ".")
	for _, cloud := range azurelogin.Clouds() {
		if !cloud.IsPublic() && (suffix == cloud.VaultSuffix || suffix == cloud.HSMSuffix) {
			values["environment"] = cty.StringVal(cloud.Names[0])
		}
	}
	return values, nil
}

// canonical folds case, which Key Vault ignores in the names of vaults and keys.
func canonical(identity hclargs.Values) hclargs.Values {
	vault := strings.TrimSuffix(strings.TrimRight(identity.Text("vault_uri"), "/"), ":443")
	return hclargs.Strings(map[string]string{
		"vault_uri": strings.ToLower(vault), "vault_key_name": strings.ToLower(identity.Text("vault_key_name")),
	})
}

func keyID(values hclargs.Values) string {
	key := canonical(values)
	return key.Text("vault_uri") + "/keys/" + key.Text("vault_key_name")
}

// identifier returns text as a URL with its host in normal form, or nil if that is no vault or HSM.
func identifier(text string) *url.URL {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "https" {
		return nil
	}
	u.Host = strings.TrimSuffix(strings.ToLower(u.Host), ":443")
	if !strings.Contains(u.Host, ".vault.") && !strings.Contains(u.Host, ".managedhsm.") {
		return nil
	}
	return u
}
