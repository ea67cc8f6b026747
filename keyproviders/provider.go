// Package keyproviders is the contract between tofuseal and a source of keys.
// Each folder beside it implements one of OpenTofu's key_provider types.
package keyproviders

import (
	"context"
	"errors"
)

// Provider makes and recovers data keys. It is safe for concurrent use.
//
// Errors carry a fault.Reason (WrongKey, PermissionDenied, KeyDisabled,
// ContextChanged, NotFound, Damaged, Unavailable) and no secret. Throttling and
// passing faults are retried with backoff until ctx ends.
type Provider interface {
	// NewKey returns a key to encrypt with, and its metadata.
	NewKey(ctx context.Context) (Key, error)
	// OpenKey recovers the key that metadata describes, using nothing but
	// permission to decrypt. metadata is nil if the file has none for this
	// provider. ErrNoMetadata means that it is absent or another type's.
	OpenKey(ctx context.Context, metadata []byte) (Key, error)
}

// ErrNoMetadata means that the file was not written with this provider.
var ErrNoMetadata = errors.New("the file has no metadata for this key provider")

// Key is a data key.
type Key struct {
	Secret []byte
	// Metadata is the JSON that OpenTofu stores, byte for byte. Only NewKey sets it.
	Metadata []byte
	// ID is the key's own name, if the service tells it and the arguments may not, as with an alias.
	ID string
	// Version names the version of the service's key that wraps this one, if the service tells.
	Version string
	// VersionStatus is set by OpenKey where it can tell without another call. Where
	// it cannot, the caller compares Version with that of a new key.
	VersionStatus VersionStatus
}

// VersionStatus says whether a new key would be wrapped as this one is.
type VersionStatus int

const (
	Unknown VersionStatus = iota
	Current
	// Outdated means an older key version, or settings that have since changed.
	Outdated
)
