package azurerm

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	armpolicy "github.com/Azure/azure-sdk-for-go/sdk/azcore/arm/policy"
	armruntime "github.com/Azure/azure-sdk-for-go/sdk/azcore/arm/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/service"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/login/azurelogin"
	"github.com/tofuseal/tofuseal/internal/memo"
)

type accountConfig struct {
	Name           string `arg:"storage_account_name,required"`
	ResourceGroup  string `arg:"resource_group_name"`
	AccessKey      string `arg:"access_key,secret" env:"ARM_ACCESS_KEY"`
	SASToken       string `arg:"sas_token,secret" env:"ARM_SAS_TOKEN"`
	UseAzureAD     bool   `arg:"use_azuread_auth" env:"ARM_USE_AZUREAD"`
	LookupEndpoint bool   `arg:"lookup_blob_endpoint" env:"ARM_USE_DNS_ZONE_ENDPOINT"`
	TimeoutSeconds uint32 `arg:"timeout_seconds" env:"ARM_TIMEOUT_SECONDS" default:"300"`
}

// account is what the containers that share a client have in common.
type account struct {
	accountConfig
	Login azurelogin.Login
}

func (a account) client(ctx context.Context, cache *memo.Cache) (*service.Client, error) {
	return memo.Get(cache, a, func() (*service.Client, error) {
		cloud, err := a.Login.Cloud(ctx, cache)
		if err != nil {
			return nil, err
		}
		endpoint := "https://" + a.Name + ".blob." + cloud.StorageSuffix + "/"
		if a.LookupEndpoint {
			if endpoint, err = a.blobEndpoint(ctx, cloud, cache); err != nil {
				return nil, err
			}
		}
		options := &service.ClientOptions{ClientOptions: cloud.ClientOptions(cache)}
		options.Retry.TryTimeout = time.Duration(a.TimeoutSeconds) * time.Second
		options.PerCallPolicies = append(options.PerCallPolicies, settledVersion{})
		options.PerRetryPolicies = append(options.PerRetryPolicies, countTries{})
		key := a.AccessKey
		switch {
		case key != "":
		case a.SASToken != "":
			return service.NewClientWithNoCredential(endpoint+"?"+strings.TrimPrefix(a.SASToken, "?"), options)
		case a.UseAzureAD:
			credential, err := a.Login.Credential(ctx, cache)
			if err != nil {
				return nil, err
			}
			return service.NewClient(endpoint, credential, options)
		default:
			if key, err = a.firstKey(ctx, cloud, cache); err != nil {
				return nil, err
			}
		}
		credential, err := service.NewSharedKeyCredential(a.Name, key)
		if err != nil {
			return nil, fault.New(fault.Config, `the argument "access_key" (or ARM_ACCESS_KEY) is not base64`)
		}
		return service.NewClientWithSharedKeyCredential(endpoint, credential, options)
	})
}

// settledVersion replaces the SDK's API version, which is the newest and
// reaches some regions and clouds late.
type settledVersion struct{}

func (settledVersion) Do(request *policy.Request) (*http.Response, error) {
	const name = "x-ms-version" // Not canonical, as the SDK spells it.
	maps.Copy(request.Raw().Header, http.Header{name: {"2023-11-03"}})
	return request.Next()
}

func (a account) firstKey(ctx context.Context, cloud azurelogin.Cloud, cache *memo.Cache) (string, error) {
	reply, err := manage[struct{ Keys []struct{ Value string } }](ctx, a, cloud, cache, http.MethodPost, "/listKeys")
	if err == nil && len(reply.Keys) == 0 {
		err = fault.New(fault.PermissionDenied, "Azure Resource Manager listed none")
	}
	if err == nil {
		return reply.Keys[0].Value, nil
	}
	err = fmt.Errorf("cannot get the access key of the storage account %s: %w", a.Name, err)
	if fault.HintOf(err) != "" {
		return "", err
	}
	return "", fault.New(fault.ReasonOf(err), "%w", err).
		WithHint("To do without the key, set use_azuread_auth = true, which needs the role Storage Blob Data Contributor.")
}

func (a account) blobEndpoint(ctx context.Context, cloud azurelogin.Cloud, cache *memo.Cache) (string, error) {
	type description struct {
		Properties struct{ PrimaryEndpoints struct{ Blob string } }
	}
	reply, err := manage[description](ctx, a, cloud, cache, http.MethodGet, "")
	if err == nil && reply.Properties.PrimaryEndpoints.Blob == "" {
		err = fault.New(fault.NotFound, "it has none")
	}
	if err != nil {
		return "", fmt.Errorf("cannot look up the blob endpoint of the storage account %s: %w", a.Name, err)
	}
	return reply.Properties.PrimaryEndpoints.Blob, nil
}

// manage makes one call about the account to Azure Resource Manager.
func manage[T any](ctx context.Context, a account, cloud azurelogin.Cloud, cache *memo.Cache, method, action string) (T, error) {
	var none T
	if a.ResourceGroup == "" {
		return none, fault.New(fault.Config, `the argument "resource_group_name" is required`)
	}
	credential, err := a.Login.Credential(ctx, cache)
	if err != nil {
		return none, err
	}
	subscription, err := a.Login.Subscription(ctx)
	if err != nil {
		return none, err
	}
	pipeline, err := armruntime.NewPipeline("tofuseal", "v1", credential, runtime.PipelineOptions{},
		&armpolicy.ClientOptions{ClientOptions: cloud.ClientOptions(cache), DisableRPRegistration: true})
	if err != nil {
		return none, err
	}
	address := fmt.Sprintf("%s/subscriptions/%s/resourceGroups/%s/providers/Microsoft.Storage/storageAccounts/%s%s?api-version=2023-05-01",
		strings.TrimRight(cloud.ManagerURL, "/"), url.PathEscape(subscription), url.PathEscape(a.ResourceGroup), a.Name, action)
	reply, err := azurelogin.Fetch[T](ctx, pipeline, method, address, nil)
	if err != nil {
		return none, azurelogin.Explain("Azure Resource Manager", err)
	}
	return reply, nil
}
