package backends

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/tofuseal/tofuseal/internal/fault"
)

// LockInfo is tofu's lock payload. DynamoDB unlocks by comparing its encoding,
// so the fields and their order are fixed. A backend fills in Path.
type LockInfo struct {
	ID        string
	Operation string
	Info      string
	Who       string
	Version   string
	Created   time.Time
	Path      string
}

// Encode returns the payload exactly as tofu spells it.
func (l LockInfo) Encode() []byte {
	l.Created = l.Created.UTC()
	encoded, _ := json.Marshal(l) // Only a year past 9999 fails.
	return encoded
}

// DecodeLockInfo reads a payload. One that is unreadable still stands for a
// held lock, whose holder is unknown.
func DecodeLockInfo(payload []byte) LockInfo {
	var info LockInfo
	if json.Unmarshal(payload, &info) != nil {
		return LockInfo{}
	}
	return info
}

// OrNamed gives a lock that has no ID the name of its file, so that it can be freed on request.
func (l LockInfo) OrNamed(name string) LockInfo {
	if l.ID == "" {
		l.ID, l.Info = name, cmp.Or(l.Info, "the lock's record is empty or damaged")
	}
	return l
}

// String says who holds the lock and since when.
func (l LockInfo) String() string {
	description := "an unknown holder"
	if l.Who != "" {
		description = l.Who
	}
	if !l.Created.IsZero() {
		description += " since " + l.Created.UTC().Format(time.RFC3339)
	}
	for _, detail := range []string{l.Operation, l.Info} {
		if detail != "" {
			description += ", " + detail
		}
	}
	if l.ID != "" {
		description += fmt.Sprintf(" (lock %s)", l.ID)
	}
	return description
}

type heldError struct{ holder LockInfo }

func (e heldError) Error() string { return "the state is locked by " + e.holder.String() }

// Held is the error for a lock that somebody else holds.
func Held(holder LockInfo) error { return fault.New(fault.Locked, "%w", heldError{holder}) }

// HolderIn returns the holder that an error from Held names.
func HolderIn(err error) (LockInfo, bool) {
	held, ok := errors.AsType[heldError](err)
	return held.holder, ok
}

// CheckHolder is the rule of ForceUnlock, given what Holder returned.
func CheckHolder(holder *LockInfo, id string) error {
	switch {
	case holder == nil:
		return fault.New(fault.NotFound, "the state is not locked")
	case holder.ID != id:
		return Held(*holder)
	}
	return nil
}
