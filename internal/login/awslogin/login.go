// Package awslogin turns the login arguments that the s3 backend and the
// aws_kms key provider share into a configuration for the AWS SDK.
package awslogin

import (
	"cmp"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
)

// Login is embedded in a block's arguments. Call Prepare before Config.
type Login struct {
	Region string `arg:"region,required" env:"AWS_REGION,AWS_DEFAULT_REGION"`

	AccessKey        string       `arg:"access_key,secret"`
	SecretKey        string       `arg:"secret_key,secret"`
	Token            string       `arg:"token,secret"`
	Profile          string       `arg:"profile"`
	CredentialsFiles []string     `arg:"shared_credentials_files"`
	ConfigFiles      []string     `arg:"shared_config_files"`
	Role             *Role        `arg:"assume_role"`
	WebIdentity      *WebIdentity `arg:"assume_role_with_web_identity"`
	STSRegion        string       `arg:"sts_region"`

	AllowedAccounts   []string `arg:"allowed_account_ids"`
	ForbiddenAccounts []string `arg:"forbidden_account_ids"`
	// These two turn off calls that only tofu makes.
	SkipValidation bool `arg:"skip_credentials_validation"`
	SkipAccountID  bool `arg:"skip_requesting_account_id"`

	SkipMetadata     *bool  `arg:"skip_metadata_api_check"`
	MetadataEndpoint string `arg:"ec2_metadata_service_endpoint"`
	MetadataMode     string `arg:"ec2_metadata_service_endpoint_mode"`

	FIPS       bool    `arg:"use_fips_endpoint"`
	DualStack  bool    `arg:"use_dualstack_endpoint"`
	MaxRetries int     `arg:"max_retries" env:"AWS_MAX_ATTEMPTS"`
	RetryMode  string  `arg:"retry_mode" env:"AWS_RETRY_MODE"`
	CABundle   string  `arg:"custom_ca_bundle" env:"AWS_CA_BUNDLE"`
	Insecure   bool    `arg:"insecure"`
	HTTPProxy  *string `arg:"http_proxy,secret"`
	HTTPSProxy *string `arg:"https_proxy,secret"`
	NoProxy    string  `arg:"no_proxy"`

	// Each kind of block has its own way to spell these.
	STSEndpoint, SSOEndpoint string
}

// Prepare checks the arguments and makes their paths, which start at dir,
// independent of it. It reads and contacts nothing.
func (l *Login) Prepare(dir string) error {
	if file := os.Getenv("AWS_SHARED_CONFIG_FILE"); file != "" && len(l.ConfigFiles) == 0 {
		l.ConfigFiles = []string{file}
	}
	for _, files := range [][]string{l.CredentialsFiles, l.ConfigFiles} {
		for i := range files {
			files[i] = hclargs.Path(dir, files[i])
		}
	}
	l.CABundle = hclargs.Path(dir, l.CABundle)

	switch {
	case (l.AccessKey == "") != (l.SecretKey == ""):
		return fault.New(fault.Config, `"access_key" and "secret_key" must be set together`)
	case len(l.AllowedAccounts) > 0 && len(l.ForbiddenAccounts) > 0:
		return fault.New(fault.Config, `only one of "allowed_account_ids" and "forbidden_account_ids" may be set`)
	case l.MaxRetries < 0:
		return fault.New(fault.Config, `"max_retries" must not be negative`)
	case !slices.Contains([]aws.RetryMode{"", aws.RetryModeStandard, aws.RetryModeAdaptive}, aws.RetryMode(l.RetryMode)):
		return fault.New(fault.Config, `"retry_mode" must be standard or adaptive`)
	case new(imds.EndpointModeState).SetFromString(l.MetadataMode) != nil:
		return fault.New(fault.Config, `"ec2_metadata_service_endpoint_mode" must be IPv4 or IPv6`)
	}
	if l.Role != nil {
		if err := l.Role.check("assume_role"); err != nil {
			return err
		}
	}
	if l.WebIdentity != nil {
		if err := l.WebIdentity.prepare(dir); err != nil {
			return err
		}
	}
	var err error
	if l.STSEndpoint, err = Endpoint("STS", l.STSEndpoint); err != nil {
		return err
	}
	l.SSOEndpoint, err = Endpoint("SSO", l.SSOEndpoint)
	return err
}

// Endpoint returns the URL that an argument, or else the environment, gives for
// a service such as "S3". If it is empty, the SDK's profile or default applies.
func Endpoint(service, argument string) (string, error) {
	endpoint := cmp.Or(argument, os.Getenv("AWS_ENDPOINT_URL_"+service), os.Getenv("AWS_"+service+"_ENDPOINT"))
	if !strings.EqualFold(os.Getenv("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"), "true") {
		endpoint = cmp.Or(endpoint, os.Getenv("AWS_ENDPOINT_URL"))
	}
	if endpoint == "" {
		return "", nil
	}
	if !strings.Contains(endpoint, "://") {
		endpoint = "https://" + endpoint
	}
	u, err := url.Parse(endpoint)
	if err != nil || u.Hostname() == "" || u.User != nil || u.RawQuery != "" || (u.Scheme != "http" && u.Scheme != "https") {
		return "", fault.New(fault.Config, "the %s endpoint must be an http or https URL with no user name or query", service)
	}
	return endpoint, nil
}

// Override points a client's BaseEndpoint at endpoint, unless that is empty.
func Override(base **string, endpoint string) {
	if endpoint != "" {
		*base = &endpoint
	}
}

// Optional is nil for the empty string, which the SDK would otherwise send.
func Optional(value string) *string {
	if value == "" {
		return nil
	}
	return &value
}
