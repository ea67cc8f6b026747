package reencrypt

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/state"
	"github.com/tofuseal/tofuseal/keyproviders"
)

func TestDecide(t *testing.T) {
	now := time.Date(2030, 1, 31, 0, 0, 0, 0, time.UTC)
	recent, old, week := now.AddDate(0, 0, -1), now.AddDate(0, 0, -30), 7*24*time.Hour
	for name, c := range map[string]struct {
		facts
		olderThan time.Duration
		why       string
	}{
		"current":                {facts{underPrimary: true, version: keyproviders.Current, written: old}, 0, ""},
		"under a fallback":       {facts{openedWith: "method.aes_gcm.old"}, 0, "was under method.aes_gcm.old"},
		"an old key version":     {facts{underPrimary: true, version: keyproviders.Outdated}, 0, "was under an older version or settings of its key"},
		"an unknown key version": {facts{underPrimary: true, version: keyproviders.Unknown}, 0, ""},
		"just written":           {facts{underPrimary: true, justWritten: true, written: old}, week, ""},
		"young":                  {facts{underPrimary: true, written: recent}, week, ""},
		"old":                    {facts{underPrimary: true, written: old}, week, "was last written on 2030-01-01"},
		"young, says a backup":   {facts{underPrimary: true, writtenAfter: recent}, week, ""},
		"of unknown age":         {facts{underPrimary: true}, week, "neither the store nor a backup tells its age"},
	} {
		assert.Equal(t, c.why, Step{OlderThan: c.olderThan}.decide(c.facts, now), name)
	}
}

func TestOnlyAnEarlierSerialOfTheSameStateTellsItsAge(t *testing.T) {
	day := func(n int) time.Time { return time.Date(2030, 1, n, 0, 0, 0, 0, time.UTC) }
	listed := []backups.Backup{
		{Manifest: backups.Manifest{Lineage: "l", Serial: 4, Time: day(1)}},
		{Manifest: backups.Manifest{Lineage: "l", Serial: 5, Time: day(2)}},
		{Manifest: backups.Manifest{Lineage: "other", Serial: 1, Time: day(3)}},
		{Manifest: backups.Manifest{Lineage: "l", Serial: 1, Time: day(4), Origin: "version 1"}},
	}
	assert.Equal(t, day(1), writtenAfter(listed, state.Snapshot{Lineage: "l", Serial: 5}))
}
