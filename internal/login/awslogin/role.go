package awslogin

import (
	"bytes"
	"cmp"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/aws-sdk-go-v2/service/sts/types"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/text"
)

// Session is what both ways of assuming a role have in common.
type Session struct {
	ARN        string   `arg:"role_arn"`
	Name       string   `arg:"session_name"`
	Duration   string   `arg:"duration"`
	Policy     string   `arg:"policy"`
	PolicyARNs []string `arg:"policy_arns"`
}

// Role is the argument assume_role.
type Role struct {
	Session
	ExternalID        string            `arg:"external_id"`
	SourceIdentity    string            `arg:"source_identity"`
	Tags              map[string]string `arg:"tags"`
	TransitiveTagKeys []string          `arg:"transitive_tag_keys"`
}

// WebIdentity is the argument assume_role_with_web_identity.
type WebIdentity struct {
	Session
	Token     string `arg:"web_identity_token,secret"`
	TokenFile string `arg:"web_identity_token_file"`
}

func (s Session) check(argument string) error {
	switch {
	case !arn.IsARN(s.ARN):
		return fault.New(fault.Config, `"%s.role_arn" must be the ARN of a role`, argument)
	case s.Duration != "" && (s.duration() < 15*time.Minute || s.duration() > 12*time.Hour):
		return fault.New(fault.Config, `"%s.duration" must be from 15m to 12h`, argument)
	}
	return nil
}

// duration is zero, the SDK's default, if it is unset or malformed.
func (s Session) duration() time.Duration {
	duration, _ := time.ParseDuration(s.Duration)
	return duration
}

func (s Session) policies() (policies []types.PolicyDescriptorType) {
	for _, policy := range s.PolicyARNs {
		policies = append(policies, types.PolicyDescriptorType{Arn: &policy})
	}
	return policies
}

func (r Role) provider(client *sts.Client) aws.CredentialsProvider {
	return stscreds.NewAssumeRoleProvider(client, r.ARN, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName, o.Duration = r.Name, r.duration()
		o.Policy, o.PolicyARNs = Optional(r.Policy), r.policies()
		o.ExternalID, o.SourceIdentity = Optional(r.ExternalID), Optional(r.SourceIdentity)
		o.TransitiveTagKeys = r.TransitiveTagKeys
		for _, name := range slices.Sorted(maps.Keys(r.Tags)) {
			o.Tags = append(o.Tags, types.Tag{Key: &name, Value: new(r.Tags[name])})
		}
	})
}

func (w *WebIdentity) prepare(dir string) error {
	w.ARN = cmp.Or(w.ARN, os.Getenv("AWS_ROLE_ARN"))
	w.Name = cmp.Or(w.Name, os.Getenv("AWS_ROLE_SESSION_NAME"))
	if w.Token == "" && w.TokenFile == "" {
		w.Token, w.TokenFile = os.Getenv("AWS_WEB_IDENTITY_TOKEN"), os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE")
	}
	if w.Token == "" && w.TokenFile == "" {
		return fault.New(fault.Config, `"assume_role_with_web_identity" needs "web_identity_token" or "web_identity_token_file"`)
	}
	w.TokenFile = hclargs.Path(dir, w.TokenFile)
	return w.check("assume_role_with_web_identity")
}

func (w WebIdentity) provider(client *sts.Client) aws.CredentialsProvider {
	return stscreds.NewWebIdentityRoleProvider(client, w.ARN, w, func(o *stscreds.WebIdentityRoleOptions) {
		o.RoleSessionName, o.Duration = w.Name, w.duration()
		o.Policy, o.PolicyARNs = Optional(w.Policy), w.policies()
	})
}

// GetIdentityToken reads the file at each login, since platforms replace it as tokens expire.
func (w WebIdentity) GetIdentityToken() ([]byte, error) {
	if w.Token != "" {
		return []byte(w.Token), nil
	}
	token, err := text.ReadFile(w.TokenFile)
	return bytes.TrimSpace(token), err
}
