// Package backends is the contract between tofuseal and a state store. Each
// folder beside it implements one of OpenTofu's backends. A backend stores
// bytes and knows nothing about encryption.
//
// Errors carry a fault.Reason and no credential or state content. Passing
// faults are retried with backoff, and no call outlives its context.
package backends

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"
)

// DefaultWorkspace is the workspace that needs no creating.
const DefaultWorkspace = "default"

// Backend is one configured backend block.
type Backend interface {
	// Workspaces lists what tofu would: the default first, stored or not (where
	// the backend has one), then the others in name order. It writes nothing, and
	// a listing that is cut short is an error. One that is denied is
	// fault.PermissionDenied; a StateClient needs no permission to list.
	Workspaces(ctx context.Context) ([]string, error)
	// StateClient contacts nothing. Each call returns a separate contender for the lock.
	// A workspace that this backend cannot hold is fault.Unsupported.
	StateClient(workspace string) (StateClient, error)
	Traits() Traits
}

// Traits are what a step must know about a store without knowing which it is.
type Traits struct {
	// Local stores live with the checkout, so nobody else waits for a merge.
	Local bool
	// Locks is false when no locking is configured; Lock then does nothing.
	Locks bool
	// ConditionalWrites is true when Write is meant to refuse a stale Object.
	ConditionalWrites bool
	// RisingSerials stores refuse a write whose serial is not above the stored one.
	RisingSerials bool
	// ProbesHistory stores take a request for each serial to list their versions.
	ProbesHistory bool
	// Server tells apart equal locations on different servers, such as a custom
	// S3 endpoint. It holds no credentials.
	Server string
	// RefusesEncryption, if set, says why states here must stay plaintext.
	RefusesEncryption string
	// FencedByLock stores are fenced by leaving the lock held, not by a write.
	FencedByLock bool
	// UnseenCopies, if set, names copies that no listing shows, such as the WAL.
	UnseenCopies string
	// Name is the key, prefix or name that tells these states from others in their bucket, database or
	// organization. It is what {key} stands for, and empty where no one setting says it.
	Name string
	// ObjectSettings is a Digest of what a write stores with an object, such as the server's own
	// encryption key. An object follows a change of these only when it is written again.
	ObjectSettings string
	// Ignored, if set, says which argument tofu takes but does not use, and why.
	Ignored string
}

// StateClient is the place of one workspace's state. It remembers the lock that it
// holds, and is used by one goroutine at a time.
type StateClient interface {
	// Location is a URL with no credentials that Kind.ParseURL takes back to
	// this state, or an absolute path.
	Location() string
	// Read creates nothing. A missing state is an Object that does not exist; a
	// missing bucket, container or database is fault.NotFound.
	Read(ctx context.Context) (Object, error)
	// Write replaces over, which Read returned, as a whole or not at all. Where
	// the store can tell that over is stale, it fails with fault.Conflict.
	Write(ctx context.Context, data []byte, over Object) error
	// Lock tries once to take the very lock that tofu takes. If somebody else
	// holds it, the error is the one from Held. A retried request that meets its
	// own lock has succeeded.
	Lock(ctx context.Context, info LockInfo) error
	// Unlock releases whatever Lock took. It is also called after Lock failed or
	// was cancelled, when the request may have arrived all the same, and it never
	// frees somebody else's lock.
	Unlock(ctx context.Context) error
	// Holder returns nil if the lock is free. The ID is the one that ForceUnlock
	// and "tofu force-unlock" take. It is fault.Unsupported if the store cannot tell.
	Holder(ctx context.Context) (*LockInfo, error)
	// ForceUnlock frees the lock only if it has that ID. A lock with another ID
	// is the error from Held, and no lock is fault.NotFound.
	ForceUnlock(ctx context.Context, id string) error
}

// Object is what was stored for a workspace at one moment.
type Object struct {
	// Exists can be true with no Data: locking leaves zero bytes in some stores.
	Exists bool
	// Data is joined and gunzipped.
	Data []byte
	// Revision is the store's token for conditional writes.
	Revision string
	// Modified is zero if the store does not tell.
	Modified time.Time
	// Replicated is set if the store says that it keeps copies elsewhere, which no
	// Versioned reaches. It is a clause, such as "S3 replicates it to another bucket".
	Replicated string
	// Suspect is set when the store's own checksum disagrees with Data, so that
	// tofu would refuse it. Write repairs that.
	Suspect error
	// Unfinished is set when a killed run left a write half done. Data is what
	// it was writing, and Lock completes it.
	Unfinished bool
	// UnderAlternate is set if it could be read only with the key in Settings.Alternate.
	UnderAlternate bool
}

// Digest stands for settings that may be secret.
func Digest(settings ...any) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%#v", settings)))
}
