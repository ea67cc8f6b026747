// Package fence makes and recognises what a migration leaves at its source, so
// that a checkout which still names it fails. A fence is a mark in the stored
// file or, where the store has Traits.FencedByLock, a lock that stays.
//
// In a store with Traits.RisingSerials, writing the fence takes a serial. Only
// this package corrects for that.
package fence

import (
	"strings"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

// lockNote starts the note in a lock that is a fence.
const lockNote = "MOVED to "

// LockNote returns the note that makes a lock a fence.
func LockNote(destination string) string { return lockNote + destination }

// InLock returns the destination that a lock names, or "" if it is no fence.
func InLock(holder *backends.LockInfo) string {
	if holder == nil || !strings.HasPrefix(holder.Info, lockNote) {
		return ""
	}
	return strings.TrimPrefix(holder.Info, lockNote)
}

// Mark returns a state or envelope as a fence.
func Mark(file *statefile.File, store backends.Traits, destination string) *statefile.File {
	return nextSerial(file, store).Fenced(destination)
}

// Tombstone returns a fence with no content, to replace a stored fence with.
func Tombstone(stored *statefile.File, store backends.Traits) (*statefile.File, error) {
	return nextSerial(stored, store).AsTombstone(Serial(stored, store))
}

func nextSerial(file *statefile.File, store backends.Traits) *statefile.File {
	if store.RisingSerials {
		return file.WithSerial(file.Serial + 1)
	}
	return file
}

// Serial returns the serial that a stored file had before any fence.
func Serial(stored *statefile.File, store backends.Traits) uint64 {
	switch {
	case stored.Tombstone:
		return stored.PurgedSerial
	case stored.MovedTo != "" && store.RisingSerials:
		return stored.Serial - 1
	}
	return stored.Serial
}

// Lift returns a stored file as it was before any fence.
func Lift(stored *statefile.File, store backends.Traits) *statefile.File {
	if stored.MovedTo == "" || stored.Lineage == "" {
		return stored.Unfenced()
	}
	return stored.Unfenced().WithSerial(Serial(stored, store))
}
