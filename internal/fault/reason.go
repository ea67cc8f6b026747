package fault

import "net/http"

// Reason is a stable code in the JSON report. Scripts depend on the spelling.
type Reason string

// The comments become the reference in the manual.
const (
	Usage            Reason = "usage"             // The command line is wrong.
	Config           Reason = "config"            // The configuration is invalid, or a variable has no value.
	Unsupported      Reason = "unsupported"       // The backend, the provider or the OpenTofu version cannot do this.
	Locked           Reason = "locked"            // Somebody else holds the state's lock.
	Unmerged         Reason = "unmerged"          // The encryption configuration is not on the default branch yet.
	ManualEdit       Reason = "manual-edit"       // The configuration cannot be edited; the message says what to set.
	Readers          Reason = "readers"           // A stack that reads this state lacks its key.
	OtherLocations   Reason = "other-locations"   // Other locations or stacks may still need the fallback.
	NotFound         Reason = "not-found"         // No state is stored, or a bucket, key or file does not exist.
	Damaged          Reason = "damaged"           // The stored bytes are truncated, altered or not a state.
	NotEncrypted     Reason = "not-encrypted"     // The state is plaintext.
	NoKey            Reason = "no-key"            // The step needs a key, and none is configured or given.
	WrongKey         Reason = "wrong-key"         // No configured key opens the state.
	NeedsFallback    Reason = "needs-fallback"    // The state opens, but not with the primary alone.
	RenamedProvider  Reason = "renamed-provider"  // The key is right, but its metadata is stored under another name.
	OwnKey           Reason = "own-key"           // The key is a resource of the state that it would encrypt.
	ContextChanged   Reason = "context-changed"   // The aad or the encryption context differs from the one written with.
	KeyDisabled      Reason = "key-disabled"      // The key, or the version that wraps the state, is disabled or destroyed.
	PermissionDenied Reason = "permission-denied" // Credentials are missing, expired or not allowed to do this.
	Unavailable      Reason = "unavailable"       // A service did not answer, or kept failing, within the time limit.
	Conflict         Reason = "conflict"          // The state changed while it was being written.
	ReadBack         Reason = "read-back"         // The store does not hold what was just written.
	TooLarge         Reason = "too-large"         // A limit of tofuseal or of the store is exceeded.
	Unpinned         Reason = "unpinned"          // There is no reference to compare with, or the location is not pinned.
	LineageMismatch  Reason = "lineage-mismatch"  // The state has another lineage than expected.
	SerialRegressed  Reason = "serial-regressed"  // The serial is lower than one seen before.
	ContentMismatch  Reason = "content-mismatch"  // The payload differs from the backup taken before it was written.
	Moved            Reason = "moved"             // The state is fenced: it was migrated elsewhere.
	Occupied         Reason = "occupied"          // The destination holds another state.
	UnsafeStore      Reason = "unsafe-store"      // The store accepts locks or conditions but does not honour them.
	Retained         Reason = "retained"          // The store will not delete this copy yet.
	Findings         Reason = "findings"          // The audit has findings, or could not look everywhere.
	OldKey           Reason = "old-key"           // Something still needs a key, or a key version, that is to be retired.
	Newer            Reason = "newer"             // The copy may hold changes that the live state lacks, so it is kept.
	MayBeLive        Reason = "may-be-live"       // The copy may be somebody's live state, so it is kept.
	Drift            Reason = "drift"             // tofu plans changes.
	Interrupted      Reason = "interrupted"       // A signal stopped the run, or an earlier run left a write unfinished.
	Other            Reason = "error"             // Anything else; see the message.
)

// ForStatus maps the HTTP statuses that mean the same at every service.
func ForStatus(status int) Reason {
	switch {
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return PermissionDenied
	case status == http.StatusNotFound:
		return NotFound
	case status == http.StatusPreconditionFailed, status == http.StatusConflict:
		return Conflict
	case status == http.StatusRequestEntityTooLarge:
		return TooLarge
	case status == http.StatusRequestTimeout, status == http.StatusTooManyRequests, status >= 500:
		return Unavailable
	}
	return Other
}
