package leftovers

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tofuseal/tofuseal/internal/audit"
	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/state"
)

func TestDecide(t *testing.T) {
	traced, untraced := liveFacts{lineage: "l", serial: 7, contentSince: 5, traced: true}, liveFacts{lineage: "l", serial: 7, contentSince: 7}
	stateOf := func(lineage string, serial uint64) audit.Copy {
		return audit.Copy{Form: audit.State, Lineage: lineage, Serial: serial}
	}
	for name, c := range map[string]struct {
		live    liveFacts
		copy    audit.Copy
		errored bool
		want    verdict
	}{
		"older":                         {live: traced, copy: stateOf("l", 4), want: mayGo},
		"as old as the live content":    {live: traced, copy: stateOf("l", 5), want: mayGoIfEqual},
		"the live serial":               {live: traced, copy: stateOf("l", 7), want: mayGoIfEqual},
		"newer":                         {live: traced, copy: stateOf("l", 8), want: newer},
		"another lineage":               {live: traced, copy: stateOf("other", 1), want: foreign},
		"no lineage":                    {live: traced, copy: audit.Copy{Form: audit.Fragment}, want: foreign},
		"adopted":                       {live: traced, copy: stateOf("adopted", 99), want: mayGo},
		"an old failed apply":           {live: traced, copy: stateOf("l", 4), errored: true, want: mayGo},
		"a failed apply of unknown age": {live: untraced, copy: stateOf("l", 4), errored: true, want: mayGoIfEqual},
	} {
		assert.Equal(t, c.want, decide(c.live, c.copy, []string{"adopted"}, c.errored), name)
	}
}

func TestTraceBackFollowsOnlyAnUnbrokenChain(t *testing.T) {
	live := state.Snapshot{Lineage: "l", Serial: 7}
	encrypted := backups.Backup{Manifest: backups.Manifest{Serial: 5, Form: backups.Sealed, SHA256: "five", ReplacedBy: "six"}}
	rotated := backups.Backup{Manifest: backups.Manifest{Serial: 6, Form: backups.AsStored, SHA256: "six", ReplacedBy: "seven"}}
	assert.Equal(t, liveFacts{"l", 7, 5, true}, traceBack(live, "seven", []backups.Backup{encrypted, rotated}))
	assert.Equal(t, liveFacts{"l", 7, 6, false}, traceBack(live, "seven", []backups.Backup{rotated}))
	assert.Equal(t, liveFacts{"l", 7, 7, false}, traceBack(live, "applied", []backups.Backup{encrypted, rotated}))
}
