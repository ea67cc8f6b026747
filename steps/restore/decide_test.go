package restore

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tofuseal/tofuseal/internal/backups"
)

func TestOnlyABackupOfPlaintextMayGoBackAsPlaintext(t *testing.T) {
	for name, c := range map[string]struct {
		manifest        *backups.Manifest
		livePlain, want bool
	}{
		"no manifest":                        {livePlain: true},
		"an envelope as it was stored":       {manifest: &backups.Manifest{Form: backups.AsStored, Keys: []string{"k"}}, livePlain: true},
		"an envelope under a recovery key":   {manifest: &backups.Manifest{Form: backups.Sealed, Source: "digest"}, livePlain: true},
		"plaintext":                          {manifest: &backups.Manifest{Form: backups.Sealed}, want: true},
		"plaintext that was then encrypted":  {manifest: &backups.Manifest{Form: backups.Sealed, ReplacedBy: "digest"}},
		"the same, and plaintext again":      {manifest: &backups.Manifest{Form: backups.Sealed, ReplacedBy: "digest"}, livePlain: true, want: true},
		"plaintext that was purged":          {manifest: &backups.Manifest{Form: backups.Sealed, Origin: "version 1"}},
		"plaintext that was moved elsewhere": {manifest: &backups.Manifest{Form: backups.Sealed, Step: "migrate"}},
	} {
		assert.Equal(t, c.want, isOfPlaintext(c.manifest, c.livePlain), name)
	}
}
