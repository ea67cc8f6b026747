// Package unsupported names the backends of OpenTofu that tofuseal lacks, so
// that their users learn what to do instead.
package unsupported

import (
	"net/url"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
)

// OSS describes backend "oss".
func OSS() backends.Kind {
	return kind("oss", "Alibaba Cloud OSS", "access_key", "secret_key", "security_token")
}

// COS describes backend "cos".
func COS() backends.Kind {
	return kind("cos", "Tencent Cloud COS", "secret_id", "secret_key", "security_token")
}

func kind(blockType, service string, secrets ...string) backends.Kind {
	refusal := func() error {
		return fault.New(fault.Unsupported, "the %s backend (%s) is not supported", blockType, service).WithHint(
			"To encrypt the state there, add an encryption block with an unencrypted fallback and run `tofu apply`. " +
				"To move it, save it with `tofu state pull` and give that file to `tofuseal migrate`. " +
				"Do not write to the bucket through an s3:// URL: that skips this backend's lock and checksum.")
	}
	return backends.Kind{
		Type:         blockType,
		Secrets:      secrets,
		Blocks:       []string{"assume_role"},
		LocationArgs: []string{"bucket", "prefix", "key"},
		Schemes:      []string{blockType},
		Open:         func(backends.Settings) (backends.Backend, error) { return nil, refusal() },
		ParseURL:     func(*url.URL) (backends.Address, error) { return backends.Address{}, refusal() },
	}
}
