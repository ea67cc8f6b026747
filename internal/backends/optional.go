package backends

import (
	"context"
	"time"
)

// Limited is a StateClient with a size limit.
type Limited interface {
	// Fits is fault.TooLarge if data, as it would be stored, is over the limit.
	Fits(data []byte) error
}

// Versioned is a StateClient whose store keeps earlier copies.
type Versioned interface {
	// Versions lists every copy of this state but the live one, newest first. It
	// is fault.Unsupported if this particular server has no way to tell.
	Versions(ctx context.Context) ([]Version, error)
	// ReadVersion is fault.Retained for a copy that exists but is archived or
	// soft-deleted. That says nothing about the other copies.
	ReadVersion(ctx context.Context, version Version) ([]byte, error)
	// DeleteVersion removes exactly that copy, and never the live state. A store
	// that keeps it all the same gives fault.Retained.
	DeleteVersion(ctx context.Context, version Version) error
}

// BatchDeleter is a Versioned whose store may take many deletions in one request.
type BatchDeleter interface {
	// DeleteVersions removes what it can of those copies, and never the live state. It returns
	// the IDs that are gone. The others are left to DeleteVersion, which says what is in the way.
	DeleteVersions(ctx context.Context, versions []Version) (gone []string)
}

// ServerKeyed is a StateClient whose store can encrypt objects with a key that the settings name.
type ServerKeyed interface {
	// UnderOtherKey reports whether the live state is known to be under another key than that.
	UnderOtherKey(ctx context.Context) (bool, error)
}

// DeletedWorkspaceLister is a Backend whose store keeps the history of a workspace that was deleted.
type DeletedWorkspaceLister interface {
	// RecordedWorkspaces is like Workspaces, and includes those that have only old copies.
	RecordedWorkspaces(ctx context.Context) ([]string, error)
}

// Version is an earlier copy of a state.
type Version struct {
	// ID is unique among the copies of one state, and what a user passes to restore.
	ID string
	// Kind is the store's word for it, such as "version" or "snapshot".
	Kind     string
	Modified time.Time
	// Retention, if set, is why it cannot be read or removed, such as "Object Lock".
	// What the user can do about it may follow, after a semicolon.
	Retention string
	// RetainedUntil is zero if the retention has no known end.
	RetainedUntil time.Time
}

// BackupFileLister is a StateClient beside which tofu keeps copies as files.
type BackupFileLister interface {
	// BackupFiles returns their paths.
	BackupFiles() ([]string, error)
}

// Hider is a StateClient that "tofu init" may read although the backend block names another.
type Hider interface {
	// Visible reports whether tofu would find anything there.
	Visible() bool
	// Hide hides the state from tofu, and returns where it is then. Read
	// goes on finding it, and Lock puts it back.
	Hide() (string, error)
}

// Deletable is a StateClient whose workspace can be deleted.
type Deletable interface {
	// Delete removes the live object as "tofu workspace delete" would, and leaves old versions.
	// The caller holds the lock, and still has to give it back.
	Delete(ctx context.Context) error
}

// NeighbourLister is a Backend that shares a bucket, container or organization with others.
type NeighbourLister interface {
	// Neighbours returns the location of everything in there that may be a state.
	Neighbours(ctx context.Context) ([]string, error)
}

// Scratcher is a Backend that can be tested without touching a state.
type Scratcher interface {
	// Scratch returns a client for a key beside the states, with their settings, that no real
	// workspace uses. name has only lower-case letters, digits and hyphens. It is
	// fault.Unsupported if this particular server has no such place.
	Scratch(name string) (Scratch, error)
}

// WriteChecker is a StateClient that can test its permissions at its very location, and change nothing.
type WriteChecker interface {
	// CheckWrite returns what would stop a write. It has fault.Unsupported if this particular server cannot tell.
	CheckWrite(ctx context.Context) []error
}

// Comparer is a Scratch that may check a write's condition itself, where the store does not.
type Comparer interface {
	// Compared reports whether a write so far was compared first, and then made with no condition.
	Compared() bool
}

// Scratch is a StateClient for tests of the store.
type Scratch interface {
	StateClient
	// Remove deletes the unlocked key with all its versions and lock records.
	Remove(ctx context.Context) error
}

// Bucket is a folder of files that are never overwritten, for backups. Names
// are relative and use "/".
type Bucket interface {
	// Create stores data durably, or fails with fault.Conflict if name exists.
	Create(ctx context.Context, name string, data []byte) error
	// Get is fault.NotFound if name does not exist.
	Get(ctx context.Context, name string) ([]byte, error)
	// List returns the names below folder, at any depth, in order. folder is
	// empty or ends with "/".
	List(ctx context.Context, folder string) ([]string, error)
	Delete(ctx context.Context, name string) error
}
