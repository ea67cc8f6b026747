// Package awskms has AWS KMS make and unwrap data keys.
package awskms

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/kms/types"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/limits"
	"github.com/tofuseal/tofuseal/internal/login/awslogin"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/keyproviders"
)

// maxBlobBytes is the most that Decrypt takes.
const maxBlobBytes = 6144

var keyBytes = map[string]int{"AES_128": 16, "AES_256": 32}

var reasons = map[string]fault.Reason{
	"IncorrectKeyException":      fault.WrongKey,
	"InvalidCiphertextException": fault.Damaged,
	"DisabledException":          fault.KeyDisabled,
	"KMSInvalidStateException":   fault.KeyDisabled,
	"InvalidKeyUsageException":   fault.Config,
}

type config struct {
	awslogin.Login
	KeyID     string            `arg:"kms_key_id,required"`
	KeySpec   string            `arg:"key_spec,required"`
	Context   map[string]string `arg:"encryption_context"`
	Endpoints struct {
		STS string `arg:"sts"`
		// Only tofu calls IAM.
		IAM string `arg:"iam"`
	} `arg:"endpoints"`
}

type metadata struct {
	Blob    []byte            `json:"ciphertext_blob"`
	Context map[string]string `json:"encryption_context,omitempty"`
}

type provider struct {
	config
	client func() (*kms.Client, error)
	// resolved is the key's ARN once KMS has told it, which an alias hides.
	resolved atomic.Pointer[string]
}

// Kind describes key_provider "aws_kms".
func Kind() keyproviders.Kind {
	return keyproviders.Kind{
		Type:             "aws_kms",
		Since:            "1.7.0",
		ArgumentsSince:   map[string]string{"encryption_context": "1.13.0"},
		Secrets:          hclargs.Secrets[config](),
		Blocks:           []string{"endpoints"},
		Identity:         []string{"kms_key_id", "region"},
		SafeFromManifest: []string{"kms_key_id", "region", "key_spec", "encryption_context", "profile", "assume_role"},
		Canonical:        canonical,
		KeyID:            keyID,
		Comment:          comment,
		New:              newProvider,
		Parse:            parse,
	}
}

func newProvider(settings keyproviders.Settings) (keyproviders.Provider, error) {
	c, err := hclargs.Decode[config](settings.Args)
	if err != nil {
		return nil, err
	}
	if keyBytes[c.KeySpec] == 0 {
		return nil, fault.New(fault.Config, `"key_spec" must be AES_256 or AES_128`)
	}
	if c.Role != nil && c.Role.SourceIdentity != "" {
		return nil, fault.New(fault.Config, `tofu takes "assume_role.source_identity" in no key provider`)
	}
	// In this block, unlike the backend's, tofu reads the argument the wrong way round.
	if c.SkipMetadata != nil {
		c.SkipMetadata = new(!*c.SkipMetadata)
	}
	c.STSEndpoint = c.Endpoints.STS
	if err := c.Prepare(settings.Dir); err != nil {
		return nil, err
	}
	return &provider{config: c, client: sync.OnceValues(func() (*kms.Client, error) {
		return memo.Get(settings.Cache, c.Login, func() (*kms.Client, error) {
			cfg, err := c.Config(settings.Cache)
			if err != nil {
				return nil, err
			}
			return kms.NewFromConfig(cfg), nil
		})
	})}, nil
}

func (p *provider) NewKey(ctx context.Context) (keyproviders.Key, error) {
	client, err := p.client()
	if err != nil {
		return keyproviders.Key{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, limits.KeyCall)
	defer cancel()
	output, err := client.GenerateDataKey(ctx, &kms.GenerateDataKeyInput{
		KeyId: &p.KeyID, KeySpec: types.DataKeySpec(p.KeySpec), EncryptionContext: p.Context,
	})
	if err == nil && (len(output.Plaintext) != keyBytes[p.KeySpec] || len(output.CiphertextBlob) == 0) {
		err = errIncomplete
	}
	if err != nil {
		return keyproviders.Key{}, p.explain(err, "generate a data key")
	}
	p.resolved.Store(output.KeyId)
	encoded, err := json.Marshal(metadata{output.CiphertextBlob, p.Context})
	return keyproviders.Key{
		Secret: output.Plaintext, Metadata: encoded, ID: aws.ToString(output.KeyId), Version: aws.ToString(output.KeyMaterialId),
	}, err
}

var errIncomplete = fault.New(fault.Unavailable, "the reply holds no key")

// OpenKey sends the stored encryption context, as OpenTofu does.
func (p *provider) OpenKey(ctx context.Context, stored []byte) (keyproviders.Key, error) {
	m, err := keyproviders.DecodeMetadata[metadata](stored)
	switch {
	case err != nil:
		return keyproviders.Key{}, err
	case len(m.Blob) == 0:
		return keyproviders.Key{}, keyproviders.ErrNoMetadata
	case len(m.Blob) > maxBlobBytes:
		return keyproviders.Key{}, fault.New(fault.Damaged, "the file's wrapped key is longer than any that AWS KMS makes")
	}
	client, err := p.client()
	if err != nil {
		return keyproviders.Key{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, limits.KeyCall)
	defer cancel()
	output, err := client.Decrypt(ctx, &kms.DecryptInput{KeyId: &p.KeyID, CiphertextBlob: m.Blob, EncryptionContext: m.Context})
	switch {
	case awslogin.Code(err) == "IncorrectKeyException" && aliasIn(p.KeyID) != "":
		return keyproviders.Key{}, p.movedAlias(ctx, client, m)
	case err != nil:
	case len(output.Plaintext) == 0:
		err = errIncomplete
	// AWS checks this itself, but not every imitation of it does.
	case differentKeys(p.KeyID, aws.ToString(output.KeyId)):
		err = fault.New(fault.WrongKey, "it was wrapped by %s", *output.KeyId)
	}
	if err != nil {
		return keyproviders.Key{}, p.explain(err, "unwrap the data key")
	}
	p.resolved.Store(output.KeyId)
	key := keyproviders.Key{Secret: output.Plaintext, ID: aws.ToString(output.KeyId), Version: aws.ToString(output.KeyMaterialId)}
	if !maps.Equal(m.Context, p.Context) || len(key.Secret) != keyBytes[p.KeySpec] {
		key.VersionStatus = keyproviders.Outdated
	}
	return key, nil
}

func (p *provider) explain(err error, action string) error {
	reason := reasons[awslogin.Code(err)]
	explained := awslogin.Explain(err, fmt.Sprintf("%s with the AWS KMS key %s", action, p.KeyID), reason)
	switch {
	case reason == fault.KeyDisabled:
		return explained.WithHint("Cancel the key's deletion if one is scheduled, and enable it.")
	case explained.Reason == fault.NotFound:
		return explained.WithHint("Check that the key is in the region %s. A key in another account needs its full ARN.", p.Region)
	}
	return explained
}
