package s3

import (
	"cmp"
	"crypto/md5"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/login/awslogin"
)

const defaultPrefix = "env:"

type config struct {
	awslogin.Login
	olderSpellings

	Bucket          string `arg:"bucket,required"`
	Key             string `arg:"key,required"`
	WorkspacePrefix string `arg:"workspace_key_prefix" default:"env:"`

	UseLockfile bool   `arg:"use_lockfile"`
	Table       string `arg:"dynamodb_table"`

	Encrypt      bool              `arg:"encrypt"`
	KMSKey       string            `arg:"kms_key_id"`
	CustomerKey  string            `arg:"sse_customer_key,secret" env:"AWS_SSE_CUSTOMER_KEY"`
	ACL          string            `arg:"acl"`
	StateTags    map[string]string `arg:"state_tags"`
	LockTags     map[string]string `arg:"lock_tags"`
	SkipChecksum bool              `arg:"skip_s3_checksum"`

	PathStyle bool `arg:"use_path_style"`
	Endpoints struct {
		S3       string `arg:"s3"`
		DynamoDB string `arg:"dynamodb"`
		STS      string `arg:"sts"`
		SSO      string `arg:"sso"`
		// Only tofu calls IAM.
		IAM string `arg:"iam"`
	} `arg:"endpoints"`
	// Any region name is accepted.
	SkipRegionValidation bool `arg:"skip_region_validation"`

	customerKeyMD5, ignored string
}

// olderSpellings are deprecated arguments that OpenTofu still takes.
type olderSpellings struct {
	OldS3Endpoint       string `arg:"endpoint"`
	OldDynamoDBEndpoint string `arg:"dynamodb_endpoint"`
	OldSTSEndpoint      string `arg:"sts_endpoint"`
	OldIAMEndpoint      string `arg:"iam_endpoint"`
	OldPathStyle        bool   `arg:"force_path_style"`
	OldCredentialsFile  string `arg:"shared_credentials_file"`

	RoleARN               string            `arg:"role_arn"`
	RoleSession           string            `arg:"session_name"`
	RoleExternalID        string            `arg:"external_id"`
	RoleSeconds           int               `arg:"assume_role_duration_seconds"`
	RolePolicy            string            `arg:"assume_role_policy"`
	RolePolicyARNs        []string          `arg:"assume_role_policy_arns"`
	RoleTags              map[string]string `arg:"assume_role_tags"`
	RoleTransitiveTagKeys []string          `arg:"assume_role_transitive_tag_keys"`
}

func decode(settings backends.Settings) (config, error) {
	c, err := hclargs.Decode[config](settings.Args)
	if err != nil {
		return c, err
	}
	switch {
	case strings.Trim(c.Key, "/") != c.Key:
		return c, fault.New(fault.Config, `"key" must not start or end with "/"`)
	case strings.Trim(c.WorkspacePrefix, "/") != c.WorkspacePrefix:
		return c, fault.New(fault.Config, `"workspace_key_prefix" must not start or end with "/"`)
	case c.Role != nil && c.RoleARN != "":
		return c, fault.New(fault.Config, `only one of "assume_role" and "role_arn" may be set`)
	}
	c.modernise()
	if err := c.prepareEncryption(); err != nil {
		return c, err
	}
	if c.Endpoints.S3, err = awslogin.Endpoint("S3", c.Endpoints.S3); err != nil {
		return c, err
	}
	if c.Endpoints.DynamoDB, err = awslogin.Endpoint("DYNAMODB", c.Endpoints.DynamoDB); err != nil {
		return c, err
	}
	err = c.Prepare(settings.Dir)
	return c, err
}

func (c *config) modernise() {
	c.Endpoints.S3 = cmp.Or(c.Endpoints.S3, c.OldS3Endpoint)
	c.Endpoints.DynamoDB = cmp.Or(c.Endpoints.DynamoDB, c.OldDynamoDBEndpoint)
	c.STSEndpoint, c.SSOEndpoint = cmp.Or(c.Endpoints.STS, c.OldSTSEndpoint), c.Endpoints.SSO
	c.PathStyle = c.PathStyle || c.OldPathStyle
	if len(c.CredentialsFiles) == 0 && c.OldCredentialsFile != "" {
		c.CredentialsFiles = []string{c.OldCredentialsFile}
	}
	if c.RoleARN == "" {
		return
	}
	c.Role = &awslogin.Role{
		Session:    awslogin.Session{ARN: c.RoleARN, Name: c.RoleSession, Policy: c.RolePolicy, PolicyARNs: c.RolePolicyARNs},
		ExternalID: c.RoleExternalID, Tags: c.RoleTags, TransitiveTagKeys: c.RoleTransitiveTagKeys,
	}
	if c.RoleSeconds != 0 {
		c.Role.Duration = fmt.Sprintf("%ds", c.RoleSeconds)
	}
}

func (c *config) prepareEncryption() error {
	key, err := base64.StdEncoding.DecodeString(c.CustomerKey)
	switch {
	case c.CustomerKey != "" && (err != nil || len(key) != 32):
		return fault.New(fault.Config, `"sse_customer_key" (or AWS_SSE_CUSTOMER_KEY) must be 32 bytes in base64`)
	case c.CustomerKey != "" && c.KMSKey != "":
		return fault.New(fault.Config, `only one of "kms_key_id" and "sse_customer_key" (or AWS_SSE_CUSTOMER_KEY) may be set`)
	case !c.Encrypt:
		// tofu then uses neither key, and could not read what was written with the customer's.
		if c.CustomerKey+c.KMSKey != "" {
			c.ignored = "tofu uses kms_key_id and sse_customer_key only with encrypt = true"
		}
		c.CustomerKey, c.KMSKey = "", ""
	case c.CustomerKey != "":
		sum := md5.Sum(key)
		c.CustomerKey, c.customerKeyMD5 = base64.StdEncoding.EncodeToString(key), base64.StdEncoding.EncodeToString(sum[:])
	}
	return nil
}
