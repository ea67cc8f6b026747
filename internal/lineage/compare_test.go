package lineage_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tofuseal/tofuseal/internal/backups"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/lineage"
)

func TestCompare(t *testing.T) {
	for name, c := range map[string]struct {
		references []lineage.Reference
		want       fault.Reason
	}{
		"no reference":            {},
		"the same serial":         {references: []lineage.Reference{{Lineage: "l", Serial: 5}}},
		"a later serial":          {references: []lineage.Reference{{Lineage: "l", Serial: 4}}},
		"an earlier serial":       {[]lineage.Reference{{Lineage: "l", Serial: 4}, {Lineage: "l", Serial: 6}}, fault.SerialRegressed},
		"the lineage comes first": {[]lineage.Reference{{Lineage: "l", Serial: 6}, {Lineage: "x"}}, fault.LineageMismatch},
	} {
		assert.Equal(t, c.want, fault.ReasonOf(lineage.Compare("l", 5, c.references...)), name)
	}
}

func TestOnlyBackupsOfTheLiveStateSinceTheLastForceAreReferences(t *testing.T) {
	start := time.Now()
	var listed []backups.Backup
	for i, m := range []backups.Manifest{
		{Lineage: "overruled"}, {Lineage: "overruled", Displaced: true}, {Lineage: "l"},
		{Lineage: "x", Origin: "a file"}, {Lineage: "x", Form: backups.Opaque}, {}, {Lineage: "l"},
	} {
		m.Serial, m.Time = uint64(i), start.Add(time.Duration(i)*time.Hour)
		listed = append(listed, backups.Backup{Manifest: m})
	}
	serials := func(since time.Time) (serials []uint64) {
		for _, reference := range lineage.OfBackups(listed, since) {
			serials = append(serials, reference.Serial)
		}
		return serials
	}
	assert.Equal(t, []uint64{2, 6}, serials(time.Time{}))
	assert.Equal(t, []uint64{6}, serials(start.Add(3*time.Hour)))
}
