package azurelogin

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/memo"
)

// Cloud is one installation of Azure.
type Cloud struct {
	// Names are the values of "environment" that select it, the usual one first.
	Names                       []string
	LoginURL                    string
	ManagerURL, ManagerAudience string
	StorageSuffix               string
	VaultSuffix, HSMSuffix      string
}

// Clouds lists those that have a name, the public one first.
func Clouds() []Cloud {
	return []Cloud{
		{
			[]string{"public", "global", "canary", ""}, "https://login.microsoftonline.com/",
			"https://management.azure.com", "https://management.core.windows.net/",
			"core.windows.net", "vault.azure.net", "managedhsm.azure.net",
		},
		{
			[]string{"usgovernment", "usgovernmentl4", "usgovernmentl5", "dod"}, "https://login.microsoftonline.us/",
			"https://management.usgovcloudapi.net", "https://management.core.usgovcloudapi.net/",
			"core.usgovcloudapi.net", "vault.usgovcloudapi.net", "managedhsm.usgovcloudapi.net",
		},
		{
			[]string{"china"}, "https://login.chinacloudapi.cn/",
			"https://management.chinacloudapi.cn", "https://management.core.chinacloudapi.cn/",
			"core.chinacloudapi.cn", "vault.azure.cn", "managedhsm.azure.cn",
		},
	}
}

// IsPublic reports whether this is the cloud that needs no "environment".
func (c Cloud) IsPublic() bool { return slices.Contains(c.Names, "public") }

func cloudNamed(name string) (Cloud, bool) {
	for _, c := range Clouds() {
		if slices.Contains(c.Names, strings.ToLower(name)) {
			return c, true
		}
	}
	return Cloud{}, false
}

// Server names the cloud without contacting it, and is empty for the public one.
func (l Login) Server() string {
	if c, _ := cloudNamed(l.Environment); l.MetadataHost == "" && !c.IsPublic() {
		return c.Names[0]
	}
	return l.MetadataHost
}

type metadataHost string

// Cloud asks the metadata host, if there is one, once per run.
func (l Login) Cloud(ctx context.Context, cache *memo.Cache) (Cloud, error) {
	if l.MetadataHost == "" {
		c, _ := cloudNamed(l.Environment)
		return c, nil
	}
	return memo.Get(cache, metadataHost(l.MetadataHost), func() (Cloud, error) {
		type endpoints struct {
			Authentication struct {
				LoginEndpoint string
				Audiences     []string
			}
			ResourceManager string
			Suffixes        struct{ Storage string }
		}
		address := "https://" + l.MetadataHost + "/metadata/endpoints?api-version=2023-11-01"
		e, err := Fetch[endpoints](ctx, plainPipeline(cache), http.MethodGet, address, nil)
		if err != nil {
			return Cloud{}, Explain("the Azure metadata host", err)
		}
		if e.Authentication.LoginEndpoint == "" || len(e.Authentication.Audiences) == 0 || e.Suffixes.Storage == "" {
			return Cloud{}, fault.New(fault.Config, `the "metadata_host" %s does not describe an Azure cloud`, l.MetadataHost)
		}
		return Cloud{
			LoginURL: e.Authentication.LoginEndpoint, ManagerURL: e.ResourceManager,
			ManagerAudience: e.Authentication.Audiences[0], StorageSuffix: e.Suffixes.Storage,
		}, nil
	})
}

// ClientOptions configure any SDK client for this cloud.
func (c Cloud) ClientOptions(cache *memo.Cache) azcore.ClientOptions {
	options := transportOptions(cache)
	options.Cloud = cloud.Configuration{
		ActiveDirectoryAuthorityHost: c.LoginURL,
		Services: map[cloud.ServiceName]cloud.ServiceConfiguration{
			cloud.ResourceManager: {Endpoint: c.ManagerURL, Audience: c.ManagerAudience},
		},
	}
	return options
}
