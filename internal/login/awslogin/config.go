package awslogin

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/ssocreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/sso"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/text"
)

// Config reads the AWS files once for each distinct login in a run. It contacts
// nothing: credentials are fetched by the first request that needs them.
func (l Login) Config(cache *memo.Cache) (aws.Config, error) {
	return memo.Get(cache, l, func() (aws.Config, error) {
		options, err := l.loadOptions()
		if err != nil {
			return aws.Config{}, err
		}
		cfg, err := config.LoadDefaultConfig(context.Background(), func(o *config.LoadOptions) error {
			*o = options
			return nil
		})
		if err != nil {
			return aws.Config{}, fault.New(fault.Config, "cannot load the AWS configuration: %w", err)
		}
		// Each service's client would otherwise copy it and open connections of its own.
		cfg.HTTPClient = paced(cfg.HTTPClient.(*awshttp.BuildableClient).Freeze())
		cfg.Credentials = l.credentials(cfg)
		return cfg, nil
	})
}

func (l Login) loadOptions() (config.LoadOptions, error) {
	o := config.LoadOptions{
		Region:              l.Region,
		SharedConfigProfile: l.Profile,
		EC2IMDSEndpoint:     l.MetadataEndpoint,
		HTTPClient:          l.httpClient(),
		Retryer:             l.retryer,
		Logger:              logging.Nop{},
		// The mode "auto" would ask the metadata service while loading.
		DefaultsModeOptions: config.DefaultsModeOptions{Mode: aws.DefaultsModeLegacy},

		// A profile or the environment may name a role too; its login goes to the same endpoints.
		AssumeRoleCredentialOptions: func(o *stscreds.AssumeRoleOptions) {
			if client, ok := o.Client.(*sts.Client); ok {
				o.Client = sts.New(client.Options(), l.stsOptions)
			}
		},
		WebIdentityRoleCredentialOptions: func(o *stscreds.WebIdentityRoleOptions) {
			if client, ok := o.Client.(*sts.Client); ok {
				o.Client = sts.New(client.Options(), l.stsOptions)
			}
		},
		SSOProviderOptions: func(o *ssocreds.Options) {
			if client, ok := o.Client.(*sso.Client); ok {
				o.Client = sso.New(client.Options(), func(o *sso.Options) { Override(&o.BaseEndpoint, l.SSOEndpoint) })
			}
		},
	}
	if len(l.CredentialsFiles) > 0 {
		o.SharedCredentialsFiles = l.CredentialsFiles
	}
	if len(l.ConfigFiles) > 0 {
		o.SharedConfigFiles = l.ConfigFiles
	}
	if l.WebIdentity != nil {
		o.Credentials = aws.AnonymousCredentials{}
	} else if l.AccessKey != "" {
		o.Credentials = credentials.NewStaticCredentialsProvider(l.AccessKey, l.SecretKey, l.Token)
	}
	if aws.ToBool(l.SkipMetadata) {
		o.EC2IMDSClientEnableState = imds.ClientDisabled
	}
	if l.FIPS {
		o.UseFIPSEndpoint = aws.FIPSEndpointStateEnabled
	}
	if l.DualStack {
		o.UseDualStackEndpoint = aws.DualStackEndpointStateEnabled
	}
	if l.CABundle != "" {
		bundle, err := text.ReadFile(l.CABundle)
		if err != nil {
			return o, fault.New(fault.Config, `cannot read "custom_ca_bundle": %w`, err)
		}
		o.CustomCABundle = bytes.NewReader(bundle)
	}
	return o, o.EC2IMDSEndpointMode.SetFromString(l.MetadataMode)
}

func (l Login) stsOptions(o *sts.Options) {
	o.Region = cmp.Or(l.STSRegion, o.Region)
	Override(&o.BaseEndpoint, l.STSEndpoint)
}

// credentials stacks the roles on cfg's own, and checks the account that results.
func (l Login) credentials(cfg aws.Config) aws.CredentialsProvider {
	// A request that is signed just before the end could arrive after it.
	renewEarly := func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = time.Minute }
	if l.WebIdentity != nil {
		cfg.Credentials = aws.NewCredentialsCache(l.WebIdentity.provider(sts.NewFromConfig(cfg, l.stsOptions)), renewEarly)
	}
	if l.Role != nil {
		cfg.Credentials = aws.NewCredentialsCache(l.Role.provider(sts.NewFromConfig(cfg, l.stsOptions)), renewEarly)
	}
	return aws.NewCredentialsCache(aws.CredentialsProviderFunc(func(ctx context.Context) (aws.Credentials, error) {
		found, err := cfg.Credentials.Retrieve(ctx)
		if err != nil {
			return aws.Credentials{}, explainLogin(err)
		}
		return found, l.checkAccount(ctx, cfg)
	}))
}

func (l Login) checkAccount(ctx context.Context, cfg aws.Config) error {
	if len(l.AllowedAccounts)+len(l.ForbiddenAccounts) == 0 {
		return nil
	}
	identity, err := sts.NewFromConfig(cfg, l.stsOptions).GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
	if err != nil {
		return explainLogin(err)
	}
	account := aws.ToString(identity.Account)
	if slices.Contains(l.ForbiddenAccounts, account) || len(l.AllowedAccounts) > 0 && !slices.Contains(l.AllowedAccounts, account) {
		return fault.New(fault.PermissionDenied, "the credentials are for AWS account %s, which the configuration does not allow", account).
			WithHint(`Use other credentials, or change "allowed_account_ids" or "forbidden_account_ids".`)
	}
	return nil
}
