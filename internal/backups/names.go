package backups

import (
	"crypto/rand"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/tofuseal/tofuseal/internal/disk"
)

// A backup is FOLDER/TIME-SERIAL-RANDOM.tfstate, and its manifest the same with .json.
const (
	fileSuffix     = ".tfstate"
	manifestSuffix = ".json"
	timeLayout     = "20060102T150405.000000Z"
)

var (
	backupName = regexp.MustCompile(`(?:^|[/\\])\d{8}T\d{6}\.\d{6}Z-(\d+)-[a-z2-7]{6}\.(?:tfstate|json)$`)
	notSlug    = regexp.MustCompile(`[^a-zA-Z0-9]+`)
)

// StateID is where a state lives.
type StateID struct{ Location, Server string }

// IsBackup reports whether a path or location is named like a backup or a manifest.
func IsBackup(location string) bool { return backupName.MatchString(location) }

// folder is how a state's backups are found again, so it never changes. A local
// state is named from a local store, so that the two can be moved together.
func (s *Store) folder(id StateID) string {
	location := id.Location
	if s.dir != "" {
		location = disk.Relative(s.dir, location)
	}
	slug := notSlug.ReplaceAllString(location, "-")
	return strings.Trim(slug[max(0, len(slug)-60):], "-") + "-" + Digest([]byte(id.Server + "\n" + location))[:12] + "/"
}

// ContinueAt returns what completes the manifest of a state that moves to a place.
func (s *Store) ContinueAt(id StateID) func(*Manifest) error {
	return func(m *Manifest) error {
		m.ContinuedIn = s.folder(id)
		return nil
	}
}

func newName(m Manifest) string {
	return fmt.Sprintf("%s-%d-%s%s", m.Time.Format(timeLayout), m.Serial, strings.ToLower(rand.Text()[:6]), fileSuffix)
}

func manifestName(name string) string { return strings.TrimSuffix(name, fileSuffix) + manifestSuffix }

// fileName takes the name of a backup or of its manifest.
func fileName(name string) string {
	return strings.TrimSuffix(strings.TrimSuffix(name, manifestSuffix), fileSuffix) + fileSuffix
}

// serialIn returns the serial in a manifest's name. ok is false for any other name.
func serialIn(name string) (serial uint64, ok bool) {
	parts := backupName.FindStringSubmatch(name)
	if parts == nil || !strings.HasSuffix(name, manifestSuffix) {
		return 0, false
	}
	serial, err := strconv.ParseUint(parts[1], 10, 64)
	return serial, err == nil
}
