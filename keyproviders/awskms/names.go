package awskms

import (
	"cmp"
	"os"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
)

const resourcePattern = `^(key/[0-9A-Za-z-]+|alias/[0-9A-Za-z/_-]+)$`

// parse reads the --key forms arn:aws:kms:... and aws:alias/NAME.
func parse(text string) (hclargs.Values, error) {
	var id, resource, region string
	if alias, ok := strings.CutPrefix(text, "aws:"); ok {
		id, region = alias, ambientRegion()
		if strings.HasPrefix(alias, "alias/") {
			resource = alias
		}
	} else if !strings.HasPrefix(text, "arn:") {
		return nil, nil
	} else if parsed, err := arn.Parse(text); err == nil && parsed.Service == "kms" && parsed.Region != "" && parsed.AccountID != "" {
		id, resource, region = text, parsed.Resource, parsed.Region
	}
	if !regexp.MustCompile(resourcePattern).MatchString(resource) {
		return nil, fault.New(fault.Usage, "%q does not name an AWS KMS key", text).
			WithHint("Write arn:aws:kms:REGION:ACCOUNT:key/ID, the ARN of an alias, or aws:alias/NAME.")
	}
	if region == "" {
		return nil, fault.New(fault.Usage, "%s does not say which region the key is in", text).
			WithHint("Set AWS_REGION, or give the ARN of the key or the alias.")
	}
	return hclargs.Strings(map[string]string{"kms_key_id": id, "key_spec": "AES_256", "region": region}), nil
}

func ambientRegion() string { return cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")) }

// canonical knows a key by its ID, which is unique but for the replicas of a
// multi-Region key. A bare alias stays apart from its ARN: it means a key in
// whichever account the caller is in.
func canonical(identity hclargs.Values) hclargs.Values {
	name, region := identity.Text("kms_key_id"), cmp.Or(identity.Text("region"), ambientRegion())
	if parsed, err := arn.Parse(name); err == nil {
		region = parsed.Region
	}
	if id := keyIDIn(name); id != "" {
		name = id
		if !strings.HasPrefix(id, "mrk-") {
			region = ""
		}
	}
	return hclargs.Strings(map[string]string{"kms_key_id": name, "region": region})
}

func keyID(values hclargs.Values) string {
	name := values.Text("kms_key_id")
	if arn.IsARN(name) {
		return name
	}
	return "aws:" + name
}

// keyIDIn returns the bare ID in a key's name, and nothing for an alias. The
// replicas of a multi-Region key share it.
func keyIDIn(name string) string {
	if parsed, err := arn.Parse(name); err == nil {
		name = parsed.Resource
	}
	if strings.HasPrefix(name, "alias/") {
		return ""
	}
	return strings.TrimPrefix(name, "key/")
}

func differentKeys(a, b string) bool {
	a, b = keyIDIn(a), keyIDIn(b)
	return a != "" && b != "" && !strings.EqualFold(a, b)
}

// IsResource knows the key behind an alias only after a call to KMS.
func (p *provider) IsResource(resourceType string, attributes map[string]string) bool {
	kind := strings.TrimPrefix(strings.TrimPrefix(resourceType, "aws_"), "awscc_")
	parsed, err := arn.Parse(attributes["arn"])
	if err == nil && parsed.Region != p.Region {
		return false
	}
	switch kind {
	case "kms_alias":
		return p.KeyID == attributes["arn"] || p.KeyID == cmp.Or(attributes["name"], attributes["alias_name"])
	case "kms_key", "kms_external_key", "kms_replica_key", "kms_replica_external_key":
		id := cmp.Or(keyIDIn(p.KeyID), keyIDIn(aws.ToString(p.resolved.Load())))
		return id != "" && id == keyIDIn(cmp.Or(attributes["arn"], attributes["key_id"], attributes["id"]))
	}
	return false
}

func (p *provider) ResourceTypes() []string {
	return []string{"aws_kms_", "awscc_kms_"}
}
