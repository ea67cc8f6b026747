package local

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backends/backendtest"
)

var subject = backendtest.Subject{Kind: Kind(), NewStore: site.Local, EndsWithProcess: true}

func TestConformance(t *testing.T) { backendtest.Run(t, subject) }

func TestBucket(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "backups")
	backendtest.RunBucket(t, bucket(dir))
	require.FileExists(t, filepath.Join(dir, ".gitignore"))
}

func TestAWriteKeepsTheInodeAndLeavesNothingBeside(t *testing.T) {
	b := subject.Open(t)
	s := b.StateClient(backends.DefaultWorkspace)
	b.Put(s, fixtures.State("l", 1, 0))
	before, err := os.Stat(s.Location())
	require.NoError(t, err)
	b.Put(s, fixtures.State("l", 2, 0))
	after, err := os.Stat(s.Location())
	require.NoError(t, err)
	require.True(t, os.SameFile(before, after))
	entries, err := os.ReadDir(filepath.Dir(s.Location()))
	require.NoError(t, err)
	require.Len(t, entries, 1)
}

// killedAt leaves a stage and a live file as a kill would, then locks and reads.
func killedAt(t *testing.T, old, staged, live []byte) (before backends.Object, after []byte) {
	s := newStateClient(filepath.Join(t.TempDir(), stateName))
	require.NoError(t, s.writeStage(staged, old))
	require.NoError(t, os.WriteFile(s.path, live, 0o600))
	before, err := s.Read(t.Context())
	require.NoError(t, err)
	require.NoError(t, s.Lock(t.Context(), backendtest.NewLock()))
	require.NoError(t, s.Unlock(t.Context()))
	require.NoFileExists(t, s.beside(stageSuffix))
	after, err = os.ReadFile(s.path)
	require.NoError(t, err)
	return before, after
}

func TestATornWriteIsCompleted(t *testing.T) {
	short, long := bytes.Repeat([]byte("s"), 1300), bytes.Repeat([]byte("L"), 2700)
	for _, pair := range [][2][]byte{{short, long}, {long, short}, {nil, long}} {
		old, staged := pair[0], pair[1]
		for written := sectorSize; written < len(staged)+sectorSize; written += sectorSize {
			written := min(written, len(staged))
			live := slices.Concat(staged[:written], old[min(written, len(old)):])
			before, after := killedAt(t, old, staged, live)
			require.Equal(t, staged, before.Data)
			require.Equal(t, !bytes.Equal(live, staged), before.Unfinished)
			require.Equal(t, staged, after)
		}
	}
}

func TestAStageThatWasNotBegunOrWasOvertakenIsDiscarded(t *testing.T) {
	old, staged := fixtures.State("l", 3, 2000), fixtures.State("l", 4, 2000)
	applied := bytes.Replace(staged, []byte("xx\""), []byte("yy\""), 1)
	for _, live := range [][]byte{old, applied, fixtures.State("l", 4, 10), {}} {
		before, after := killedAt(t, old, staged, live)
		require.False(t, before.Unfinished)
		require.Equal(t, live, after)
	}
}
