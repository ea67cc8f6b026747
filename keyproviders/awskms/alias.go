package awskms

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/kms"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
)

// aliasIn returns "alias/NAME", and nothing for a key's ID or ARN.
func aliasIn(name string) string {
	if parsed, err := arn.Parse(name); err == nil {
		name = parsed.Resource
	}
	if !strings.HasPrefix(name, "alias/") {
		return ""
	}
	return name
}

func comment(values hclargs.Values) string {
	if aliasIn(values.Text("kms_key_id")) == "" {
		return ""
	}
	return "Do not point this alias at another key: tofu could no longer decrypt the state.\nTo change the key, run: tofuseal run rotate --key NEW_KEY"
}

// movedAlias explains an alias that leads to another key than the one that wrapped m.
// Asked with no key's name, KMS finds the key itself and tells which. Its secret is
// not used, since tofu would not get it.
func (p *provider) movedAlias(ctx context.Context, client *kms.Client, m metadata) error {
	former, whose := "FORMER_KEY_ARN", "another key"
	output, err := client.Decrypt(ctx, &kms.DecryptInput{CiphertextBlob: m.Blob, EncryptionContext: m.Context})
	if err == nil && arn.IsARN(aws.ToString(output.KeyId)) {
		clear(output.Plaintext)
		former, whose = hclargs.ShellWord(*output.KeyId), *output.KeyId
	}
	return fault.New(fault.WrongKey, "the data key was wrapped by %s, and the AWS KMS alias %s does not lead to that key", whose, p.KeyID).
		WithHint("If the alias was moved from that key, rewrite the states under its new one: tofuseal re-encrypt --from-key %s\n"+
			"Or move it back: aws kms update-alias --region %s --alias-name %s --target-key-id %s",
			former, hclargs.ShellWord(p.Region), hclargs.ShellWord(aliasIn(p.KeyID)), former)
}
