package estate

import (
	"cmp"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/tofuseal/tofuseal/internal/access"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/keys"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/targets"
	"github.com/tofuseal/tofuseal/keyproviders"
)

// DefaultParallel is how many states are worked on at once. Each takes some twenty requests in a row,
// so fewer leave the CPU waiting for a store that is 30 ms away.
const DefaultParallel = 48

// Options are the flags that say what a run looks at and how, whatever its steps are.
type Options struct {
	Inputs       stack.Inputs
	Workspaces   []string
	Environments []string
	Filter       targets.Filter
	Keys         keys.Flags
	BackupDir    string

	Parallel    int
	FailFast    bool
	DryRun      bool
	LockTimeout time.Duration
	// MemoryBytes bounds the stored bytes being worked on at once, and again those kept for a later step. 0 means 32 MiB.
	MemoryBytes int64

	// Base is the git ref that everybody runs from, if it is not the remote's default branch.
	Base string
	// With these the user vouches for what a step has named, and could not check.
	AllowUnmerged, IgnoreReaders, LastLocation bool
}

// RequireLastingBackups guards what destroys its only other copy.
func (o Options) RequireLastingBackups(what string) error {
	if os.Getenv("CI") != "" && o.BackupDir == "" {
		return fault.New(fault.Usage, "%s needs --backup-dir when CI is set, because a runner's disk dies with the job", what).
			WithHint("Pass a bucket URL, or a path that the job keeps.")
	}
	return nil
}

// Services are everything that a run reaches the world through.
type Services struct {
	Backends  backends.Table
	Providers []keyproviders.Kind
	// SaveFile replaces a file as a whole, as disk.Write does.
	SaveFile func(path string, perm fs.FileMode, parts ...[]byte) error
	// RemoveFile deletes a file, as os.Remove does.
	RemoveFile func(path string) error
	// Messages takes diffs, warnings and progress, and Output what pull prints.
	Messages, Output io.Writer
	// Brief keeps the messages until the run ends, and shows those that are alike once. Colour is for a terminal.
	Brief, Colour bool
	// Version and LockNote go into every lock.
	Version, LockNote string
	// Rule is access.Check if nil. A test weakens it, to show that it would notice a lockout.
	Rule access.Rule
}

// Scope is what a command's steps need of the way that targets are opened.
type Scope struct {
	// Writes is set if a step may lock a state.
	Writes bool
	// ChangesAccess is set if a step may change a key or a location, and so has to know every reader.
	ChangesAccess bool
	// DryRun is set if the step only lists what it would do.
	DryRun bool
	// OneTarget is set if the command takes one target at most.
	OneTarget bool
	// AcceptsFences is set if a state that has moved is no reason to stop.
	AcceptsFences bool
	// SearchesFiles is set if a pattern with no stack below it is still worth a run.
	SearchesFiles bool
	// NeedsNoState is set if the step is about a stack's configuration, and not about its own states.
	NeedsNoState bool
	// AddsWorkspaces lets --workspace name one that the store does not list.
	AddsWorkspaces bool
	// TakesInput lets "-" be a target, and TakesBackups a folder of backups.
	TakesInput, TakesBackups bool
	// At, if set, is where the states are, in place of what the backend block says.
	At string
	// To, if set, is where the states go.
	To string
}

// With returns what both scopes need.
func (s Scope) With(other Scope) Scope {
	return Scope{
		Writes: s.Writes || other.Writes, DryRun: s.DryRun || other.DryRun, OneTarget: s.OneTarget || other.OneTarget,
		AcceptsFences: s.AcceptsFences || other.AcceptsFences, AddsWorkspaces: s.AddsWorkspaces || other.AddsWorkspaces,
		TakesInput: s.TakesInput || other.TakesInput, TakesBackups: s.TakesBackups || other.TakesBackups,
		SearchesFiles: s.SearchesFiles || other.SearchesFiles,
		ChangesAccess: s.ChangesAccess || other.ChangesAccess, NeedsNoState: s.NeedsNoState || other.NeedsNoState,
		At: cmp.Or(s.At, other.At), To: cmp.Or(s.To, other.To),
	}
}
