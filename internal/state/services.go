// Package state reads, locks, backs up and writes one stored state. No package
// above it can reach a backend's client, so it holds these invariants for all:
//
//   - A state is written only in a Tx: under its lock, past the Guard, after a
//     backup, and with a read-back.
//   - A copy or a backup is deleted only by a Deleter, past the same Guard.
//   - A Snapshot never changes. What a Handle keeps in memory is private to it.
package state

import (
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/console"
	"github.com/tofuseal/tofuseal/internal/effects"
	"github.com/tofuseal/tofuseal/internal/memo"
)

// Services are what all the states of a run share.
type Services struct {
	Backends backends.Table
	Backups  *backups.Store
	Effects  effects.Effects
	Cache    *memo.Cache
	Console  *console.Console
	// Kept bounds the stored bytes that wait in memory for a later step.
	Kept *Allowance
	// Writes is set if the command may lock a state.
	Writes      bool
	LockTimeout time.Duration
	// Version and LockNote go into every lock.
	Version, LockNote string
}

// Allowance is a number of bytes that handles share.
type Allowance struct {
	size int64
	free *semaphore.Weighted
}

// NewAllowance returns an allowance of size bytes.
func NewAllowance(size int64) *Allowance { return &Allowance{size, semaphore.NewWeighted(size)} }

// take returns the share that it took, or 0 if there is no room. A state larger than all of it may take all.
func (a *Allowance) take(size int64) int64 {
	if share := min(size+1, a.size); a.free.TryAcquire(share) {
		return share
	}
	return 0
}
