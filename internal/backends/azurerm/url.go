package azurerm

import (
	"net/url"
	"os"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/login/azurelogin"
)

func (s *store) location(name string) *url.URL {
	return &url.URL{Scheme: typeName, Host: s.account.Name, Path: "/" + s.container + "/" + name}
}

// blobHost reads the URL that the portal shows, https://ACCOUNT.blob.SUFFIX/...
func blobHost(u *url.URL) (account string, cloud azurelogin.Cloud, ok bool) {
	account, suffix, _ := strings.Cut(strings.ToLower(u.Hostname()), ".blob.")
	for _, cloud := range azurelogin.Clouds() {
		if u.Scheme == "https" && suffix == cloud.StorageSuffix {
			return account, cloud, true
		}
	}
	return "", azurelogin.Cloud{}, false
}

func isBlobURL(u *url.URL) bool {
	_, _, ok := blobHost(u)
	return ok
}

// splitURL returns the address of the container, and the rest of the path.
func splitURL(u *url.URL) (backends.Address, string, error) {
	values, account := backends.QueryArgs(u), u.Host
	if u.Query().Has("sig") {
		values = hclargs.Values{"sas_token": cty.StringVal(u.RawQuery).Mark(hclargs.Sensitive)}
	}
	if name, cloud, ok := blobHost(u); ok {
		account = name
		if !cloud.IsPublic() || os.Getenv("ARM_ENVIRONMENT") != "" {
			values["environment"] = cty.StringVal(cloud.Names[0])
		}
	}
	container, rest, _ := strings.Cut(strings.TrimPrefix(u.Path, "/"), "/")
	if account == "" || container == "" || u.User != nil || u.Fragment != "" {
		return backends.Address{}, "", badURL()
	}
	values["storage_account_name"], values["container_name"] = cty.StringVal(account), cty.StringVal(container)
	address := backends.Address{Type: typeName, Args: values}
	// Without this, tofu would look up the account's key, which takes a resource group.
	chosen := os.Getenv("ARM_ACCESS_KEY")+os.Getenv("ARM_SAS_TOKEN") != ""
	for _, name := range []string{"access_key", "sas_token", "resource_group_name"} {
		chosen = chosen || !values[name].IsNull()
	}
	if !chosen {
		address.Defaults = hclargs.Values{"use_azuread_auth": cty.True}
	}
	return address, rest, nil
}

func badURL() error {
	return fault.New(fault.Usage, "an Azure URL must be azurerm://ACCOUNT/CONTAINER/BLOB or https://ACCOUNT.blob.core.windows.net/CONTAINER/BLOB")
}

func parseURL(u *url.URL) (backends.Address, error) {
	address, key, err := splitURL(u)
	if err != nil || key == "" {
		return backends.Address{}, badURL()
	}
	address.Workspace = backends.DefaultWorkspace
	if at := strings.LastIndex(key, workspaceMark); at > 0 {
		if name := key[at+len(workspaceMark):]; isWorkspaceName(name) && name != backends.DefaultWorkspace {
			key, address.Workspace = key[:at], name
		}
	}
	address.Args["key"] = cty.StringVal(key)
	return address, nil
}
