package sweep

import (
	"bytes"
	"os"
	"path/filepath"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

const leftoverName = "pulled.json"

var leftover = condition{content: 2, serial: 3}

var purges = []scenario{
	{name: "purge", command: "purge", before: under(plain, 4, newKey), after: under(newKey, 5, newKey),
		options: func(w *world) flags {
			w.put(w.store, "default", w.sealed(newKey, under(newKey, 5).payload("default")))
			w.write(leftoverName, string(leftover.payload("default")))
			w.purgeable = w.plaintextCopies()
			return flags{Yes: true}
		}},
	{name: "purge-source", command: "purge", before: plaintext, after: under(newKey, 5, newKey, plain),
		options: func(w *world) flags {
			w.destination = site.Local(w.t)
			w.mustRun("migrate", toDestinationWithNewKey(w))
			require.NoError(w.t, os.RemoveAll(w.backups))
			w.purgeable = w.plaintextCopies()
			return flags{Yes: true}
		}},
}

// plaintextCopies returns the payloads that can be read in the store, its history and the leftover file.
func (w *world) plaintextCopies() (payloads []string) {
	ctx, stateClient := w.t.Context(), w.stateClient(w.store, "default")
	add := func(data []byte) {
		if file, err := statefile.Parse(data); err == nil && containsSecret(data) {
			if file.MovedTo != "" && w.backend(w.store.Type, w.store.Args).Traits().RisingSerials {
				file = file.WithSerial(file.Serial - 1)
			}
			payloads = append(payloads, string(file.Unfenced().Bytes))
		}
	}
	onDisk, _ := os.ReadFile(filepath.Join(w.dir, leftoverName))
	add(onDisk)
	live, err := stateClient.Read(ctx)
	require.NoError(w.t, err)
	add(live.Data)
	if versioned, ok := stateClient.(backends.Versioned); ok {
		versions, err := versioned.Versions(ctx)
		require.NoError(w.t, err)
		for _, version := range versions {
			data, err := versioned.ReadVersion(ctx, version)
			require.True(w.t, err == nil || fault.Is(err, fault.NotFound), err)
			add(data)
		}
	}
	return payloads
}

// requirePurgedIntoBackups checks that each copy is still there or has a backup, and that none is there at the end.
func (w *world) requirePurgedIntoBackups(done bool) {
	left := w.plaintextCopies()
	require.NotEmpty(w.t, w.purgeable)
	require.Subset(w.t, append(w.backedUp(), left...), w.purgeable, "a copy was deleted with no backup")
	if done {
		require.Empty(w.t, left)
		require.False(w.t, w.see(w.store, "default", w.chain(newKey)).locked)
	}
}

func containsSecret(data []byte) bool { return bytes.Contains(data, []byte(fixtures.Canary)) }
