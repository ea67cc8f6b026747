package backups

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backends/local"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/memo"
)

func TestFollow(t *testing.T) {
	// to is empty in a migration's backup of the first release.
	type taken struct {
		at, lineage string
		serial      uint64
		step, to    string
	}
	const a, b, c = "s3://a/x", "s3://b/x", "s3://c/x"
	dir := disk.Real(t.TempDir())
	gone, live := filepath.Join(dir, "gone.tfstate"), filepath.Join(dir, "live.tfstate")
	require.NoError(t, os.WriteFile(live, fixtures.State("one", 1, 0), 0o600))
	one := Past{Lineage: "one", Serial: 9}
	for name, test := range map[string]struct {
		taken []taken
		past  Past
		want  []uint64
	}{
		"two moves":               {[]taken{{a, "one", 1, "backup", ""}, {a, "one", 2, "migrate", b}, {b, "one", 3, "migrate", c}, {c, "one", 4, "backup", ""}}, one, []uint64{1, 2, 3, 4}},
		"there and back":          {[]taken{{c, "one", 1, "migrate", a}, {a, "one", 2, "migrate", c}, {c, "one", 3, "backup", ""}}, one, []uint64{1, 2, 3}},
		"the state is gone":       {[]taken{{a, "one", 1, "backup", ""}, {a, "one", 2, "migrate", c}}, Past{}, []uint64{1, 2}},
		"older manifests":         {[]taken{{a, "one", 1, "backup", ""}, {a, "one", 2, "migrate", ""}, {b, "one", 3, "migrate", ""}}, one, []uint64{1, 2, 3}},
		"only the lock file":      {[]taken{{a, "one", 1, "backup", ""}}, Past{"one", 1, []Source{{StateID{Location: a}, "one"}}}, []uint64{1}},
		"a file that is gone":     {[]taken{{gone, "one", 1, "backup", ""}}, one, []uint64{1}},
		"the old place is reused": {[]taken{{a, "zero", 4, "migrate", b}, {a, "one", 5, "migrate", c}, {a, "two", 1, "backup", ""}}, one, []uint64{5}},
		"a copy that lives":       {[]taken{{a, "one", 1, "backup", ""}, {live, "one", 1, "backup", ""}, {c, "one", 2, "backup", ""}}, one, []uint64{2}},
		"a copy that moved":       {[]taken{{a, "one", 1, "migrate", b}}, one, nil},
		"a copy that moved later": {[]taken{{c, "one", 1, "backup", ""}, {a, "one", 7, "migrate", ""}}, one, []uint64{1}},
		"another lineage":         {[]taken{{a, "two", 1, "migrate", ""}}, one, nil},
	} {
		t.Run(name, func(t *testing.T) {
			store, err := Open(backends.Table{local.Kind()}, t.TempDir(), &memo.Cache{})
			require.NoError(t, err)
			for _, backup := range test.taken {
				complete := func(*Manifest) error { return nil }
				if backup.to != "" {
					complete = store.ContinueAt(StateID{Location: backup.to})
				}
				m := Manifest{Location: backup.at, Lineage: backup.lineage, Serial: backup.serial, Step: backup.step}
				_, err := store.Save(t.Context(), m, fmt.Append(nil, backup), complete)
				require.NoError(t, err)
			}
			own, err := store.List(t.Context(), StateID{Location: c})
			require.NoError(t, err)
			all, err := store.Follow(t.Context(), StateID{Location: c}, own, test.past)
			require.NoError(t, err)
			var serials []uint64
			for _, backup := range all {
				serials = append(serials, backup.Serial)
			}
			assert.Equal(t, test.want, serials)
		})
	}
}
