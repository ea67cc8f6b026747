// Package backups stores copies of states. Each is a file that OpenTofu could
// read, beside a manifest with no secret in it.
package backups

import (
	"crypto/sha256"
	"encoding/hex"
	"time"

	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/statefile"
	"github.com/tofuseal/tofuseal/internal/versioned"
)

const formatVersion = 1

// Form says how a backup relates to what was stored.
type Form string

const (
	// AsStored is a copy of the stored bytes.
	AsStored Form = "as-stored"
	// Sealed holds the state's payload, encrypted for the backup.
	Sealed Form = "sealed"
	// Opaque holds bytes that were no readable state, encrypted for the backup.
	Opaque Form = "opaque"
)

// KeyRole says which key tofuseal encrypted a backup with.
type KeyRole string

const (
	// StateKey is the primary, or --key.
	StateKey KeyRole = "state"
	// RecoveryKey is --backup-key.
	RecoveryKey KeyRole = "recovery"
)

// Manifest describes a backup. It has no digest of a plaintext that is sealed,
// since that would let somebody test guesses at its secrets.
type Manifest struct {
	FormatVersion int       `json:"format_version"`
	Location      string    `json:"location"`
	Server        string    `json:"server,omitempty"`
	Workspace     string    `json:"workspace"`
	Lineage       string    `json:"lineage"`
	Serial        uint64    `json:"serial"`
	Time          time.Time `json:"time"`
	// Step is the one that took the backup.
	Step string `json:"step"`
	Form Form   `json:"form"`
	// Keys are the names of the backup's key metadata.
	Keys        []string          `json:"keys"`
	KeyVersions map[string]string `json:"key_versions,omitempty"`
	// KeyRole is empty for a backup that is as stored. Older manifests lack it.
	KeyRole KeyRole `json:"key_role,omitempty"`
	// Encryption is the inside of an encryption block that opens the backup.
	Encryption string `json:"encryption,omitempty"`
	// SHA256 is the digest of the backup file.
	SHA256 string `json:"sha256"`
	// Source is the digest of the stored envelope, where that was sealed anew.
	Source string `json:"source_sha256,omitempty"`
	// ReplacedBy is the digest of the envelope that was to take its place, with the same content.
	ReplacedBy string `json:"replaced_by_sha256,omitempty"`
	// Displaced is set for a state that was overruled by force. Neither it nor an
	// older backup says what the location should hold.
	Displaced bool `json:"displaced,omitempty"`
	// Origin names the old version or file, for a backup of anything but the live state.
	Origin string `json:"origin,omitempty"`
	// Replaces is set for a backup that was encrypted anew. It has the time and the folder of the one before.
	Replaces *Replaced `json:"replaces,omitempty"`
	// ContinuedIn is the folder of the state's later backups, if a migration took this one.
	ContinuedIn string `json:"continued_in,omitempty"`

	// InBucket is set when it was read from a bucket, which others may be able to write.
	InBucket bool `json:"-"`
}

// Digest is the SHA-256 of data, in hexadecimal.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// ParseManifest reads a manifest. name is for messages.
func ParseManifest(data []byte, name string) (Manifest, error) {
	return versioned.Decode[Manifest](data, name, formatVersion)
}

// Check parses the backup file that m describes.
func (m Manifest) Check(data []byte, name string) (*statefile.File, error) {
	digest := make(chan string, 1)
	go func() { digest <- Digest(data) }()
	file, err := statefile.Parse(data)
	switch {
	case <-digest != m.SHA256:
		return nil, fault.New(fault.Damaged, "the backup %s does not match the digest in its manifest", name).
			WithHint("It was changed or cut short. Use another backup, or move this one away from its manifest to use it unchecked.")
	case err != nil && m.Form == AsStored:
		return statefile.NewOpaque(data), nil
	case err != nil:
		return nil, err
	case m.Form == Opaque:
		return file.HoldingOpaque(), nil
	}
	return file, nil
}
