package sweep

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

var retirements = []scenario{
	{name: "retire", command: "retire", before: under(oldKey, 4, newKey, oldKey), after: under(newKey, 5, newKey),
		options: func(w *world) flags {
			w.mustRun("run rotate", flags{})
			if w.store.Type == backends.LocalType {
				require.NoError(w.t, os.WriteFile(w.store.Args["path"].AsString()+".backup", w.sealed(oldKey, leftover.payload("default")), 0o600))
			}
			w.retirable = w.copiesThatOpenWith(newKey, oldKey)
			return flags{Yes: true}
		}},
	{name: "retire-source", command: "retire", before: under(oldKey, 4, oldKey), after: under(newKey, 5, newKey),
		options: func(w *world) flags {
			w.destination = site.Local(w.t)
			w.mustRun("migrate", flags{To: w.destination.URL})
			w.configure(newKey, oldKey)
			w.mustRun("run rotate", flags{})
			w.retirable = w.copiesThatOpenWith(newKey, oldKey)
			if slices.Contains([]string{"gcs", "pg", "kubernetes"}, w.store.Type) {
				return flags{Yes: true, From: w.write("source.hcl", w.store.Block())} // Only the old block knew how to reach it.
			}
			return flags{Yes: true}
		}},
}

// copies returns the envelopes in the store, its history and the backups. What the store will not delete is left out.
func (w *world) copies() (found []*statefile.File) {
	ctx, stateClient := w.t.Context(), w.stateClient(w.store, "default")
	add := func(data []byte) {
		if file, err := statefile.Parse(data); err == nil && file.Kind == statefile.Envelope {
			found = append(found, file)
		}
	}
	live, err := stateClient.Read(ctx)
	require.NoError(w.t, err)
	add(live.Data)
	if versioned, ok := stateClient.(backends.Versioned); ok {
		versions, err := versioned.Versions(ctx)
		require.NoError(w.t, err)
		for _, version := range versions {
			data, err := versioned.ReadVersion(ctx, version)
			require.True(w.t, err == nil || fault.Is(err, fault.NotFound) || fault.Is(err, fault.Retained), err)
			if version.Retention == "" {
				add(data)
			}
		}
	}
	if w.store.Type == backends.LocalType {
		beside, _ := os.ReadFile(w.store.Args["path"].AsString() + ".backup")
		add(beside)
	}
	w.eachFile(w.backups, func(path string, content []byte) {
		if filepath.Ext(path) == ".tfstate" && !strings.HasPrefix(filepath.Base(path), ".") {
			add(content)
		}
	})
	return found
}

func (w *world) copiesThatOpenWith(methods ...string) (payloads []string) {
	for _, file := range w.copies() {
		opened, err := w.chain(methods...).Open(w.t.Context(), file)
		require.NoError(w.t, err, "a copy needs another key")
		payloads = append(payloads, string(opened.Payload.Bytes))
	}
	return payloads
}

// requireNothingLost checks that every payload is still somewhere, and at the end under the new key alone.
func (w *world) requireNothingLost(done bool) {
	methods := []string{newKey, oldKey}
	if done {
		methods = methods[:1]
	}
	require.Subset(w.t, w.copiesThatOpenWith(methods...), w.retirable)
}
