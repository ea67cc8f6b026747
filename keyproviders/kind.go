package keyproviders

import (
	"bytes"
	"encoding/json"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/memo"
)

// Kind describes one key_provider type.
type Kind struct {
	// Type is the block's first label.
	Type string
	// Since is the first OpenTofu version that has this type.
	Since string
	// ArgumentsSince lists the arguments that came later than the type.
	ArgumentsSince map[string]string
	// Secrets are the dotted paths of arguments that must not be stored or printed.
	Secrets []string
	// Blocks are the arguments that HCL spells as nested blocks.
	Blocks []string
	// Identity lists the arguments that say which key this is, rather than how to log in.
	Identity []string
	// SafeFromManifest lists the arguments that cannot send a credential to another server,
	// and so may come from a manifest that others can write.
	SafeFromManifest []string
	// Canonical, if set, gives equal Identity arguments for all spellings of one key.
	Canonical func(identity hclargs.Values) hclargs.Values
	// KeyID, if set, names the key as its service does, from valid arguments. The name holds no secret.
	KeyID func(hclargs.Values) string
	// VersionIn, if set, returns the Key.Version that stored metadata shows. It is "" for another type's.
	VersionIn func(metadata []byte) string
	// Comment, if set, returns a warning for the top of a block that tofuseal writes,
	// with no "#". It may be empty, or have several lines.
	Comment func(hclargs.Values) string
	// New checks the arguments and contacts nothing; logins wait for the first call.
	New func(Settings) (Provider, error)
	// Parse turns a --key form into a block's arguments. It returns nil, nil if
	// the text is not in this type's form. It is nil for a type with no form.
	Parse func(text string) (hclargs.Values, error)
}

// Settings configure one provider.
type Settings struct {
	Args hclargs.Values
	// Dir is the stack's directory, where relative paths and programs start.
	Dir string
	// Cache lasts for the run. Clients and logins belong in it.
	Cache *memo.Cache
}

// Managed is a Provider whose key can itself be an OpenTofu resource.
type Managed interface {
	// ResourceTypes returns prefixes that cover every type that IsResource may accept.
	ResourceTypes() []string
	// IsResource reports whether a managed resource of that type, with those
	// top-level string attributes, is this key or what holds it.
	IsResource(resourceType string, attributes map[string]string) bool
}

// DecodeMetadata reads stored metadata as OpenTofu does. Absent metadata gives
// the zero T, which the provider then reports as ErrNoMetadata.
func DecodeMetadata[T any](metadata []byte) (T, error) {
	var decoded T
	if len(bytes.TrimSpace(metadata)) > 0 && json.Unmarshal(metadata, &decoded) != nil {
		return decoded, fault.New(fault.Damaged, "the key's metadata in the file is not valid")
	}
	return decoded, nil
}
