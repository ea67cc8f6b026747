package sweep

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/fakes/aws"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/internal/stack"
)

var environments = []string{"dev", "prod"}

// storageKeys are queries that give a store another key of the server's own.
var storageKeys = map[string]string{
	"s3": "encrypt=true&kms_key_id=next", "gcs": "kms_encryption_key=next", "azurerm": "encryption_scope=next",
}

var moves = []scenario{
	{name: "rename", command: "migrate", before: underOld, after: underOld, suits: canRename, options: renameDev, whole: requireRenamed},
	{name: "purge-fence", command: "purge", before: underOld, after: underOld, suits: canRename, whole: requireFenceKeptOrBackedUp,
		options: func(w *world) flags {
			w.mustRun("migrate", renameDev(w))
			require.NoError(w.t, os.RemoveAll(w.backups))
			return flags{Fences: true, Yes: true}
		}},
	{name: "storage-key", command: "migrate", before: underOld, after: underOld,
		suits: func(w *world) bool { return storageKeys[w.store.Type] != "" },
		options: func(w *world) flags {
			place, _, _ := strings.Cut(w.store.URL, "?")
			return flags{To: place + "?" + storageKeys[w.store.Type]}
		},
		check: func(w *world) {
			store, _ := w.configured()
			require.Contains(w.t, store.Block(), `"next"`)
		}},
	{name: "together", command: "migrate", before: underOld, after: underOld, whole: requireEveryEnvironmentWhole,
		suits: func(w *world) bool { return w.store.Type == "s3" },
		options: func(w *world) flags {
			w.destination, w.workspaces = w.newStore(w.t), environments
			partial := w.store
			partial.Args = partial.Args.Without("key")
			w.write("main.tf", "terraform {\n"+partial.Block()+"}\n")
			for _, env := range environments {
				w.write(env+".tfbackend", fmt.Sprintf("key = %q\n", env))
				w.put(aws.At(w.store, env), "default", w.sealed(oldKey, underOld.payload(env)))
			}
			return flags{To: "s3://" + w.destination.Args.Text("bucket") + "/{key}"}
		}},
}

func canRename(w *world) bool { return w.hasWorkspaces(w.store) }

func renameDev(w *world) flags {
	w.put(w.store, "dev", w.sealed(oldKey, underOld.payload("dev")))
	w.mustRun("verify-lineage", flags{Pin: true})
	return flags{Workspaces: []string{"dev"}, ToWorkspace: "staging"}
}

// requireArrived checks that a source is fenced only once its copy is whole.
func (w *world) requireArrived(source, destination view, payload []byte, done bool) {
	whole := view{payload: string(payload), method: oldKey}
	if done {
		require.Equal(w.t, []view{{whole.payload, oldKey, true, false}, whole}, []view{source, destination})
	}
	require.Equal(w.t, whole.payload, source.payload)
	if source.fenced || destination.payload != "" {
		require.Equal(w.t, whole.payload, destination.payload)
	}
}

func requireRenamed(w *world, done bool) {
	store, chain := w.configured()
	w.requireArrived(w.see(store, "dev", chain), w.see(store, "staging", chain), underOld.payload("dev"), done)
	if done {
		pinsHold(w)
	}
}

func requireFenceKeptOrBackedUp(w *world, done bool) {
	store, chain := w.configured()
	payload, fence := string(underOld.payload("dev")), w.see(store, "dev", chain)
	require.Equal(w.t, view{payload: payload, method: oldKey}, w.see(store, "staging", chain))
	require.Contains(w.t, append(w.backedUp(), fence.payload), payload, "the fence was deleted with no backup")
	if done {
		require.Empty(w.t, fence.payload)
	}
}

// requireEveryEnvironmentWhole checks that the shared block names the new bucket only once every state is there.
func requireEveryEnvironmentWhole(w *world, done bool) {
	for _, env := range environments {
		files := &stack.Files{}
		s, err := stack.Load(files, w.dir, stack.Inputs{BackendConfig: []string{filepath.Join(w.dir, env+".tfbackend")}})
		require.NoError(w.t, err)
		backend, err := s.Backend(files)
		require.NoError(w.t, err)
		named := w.see(site.Store{Type: backend.Type, Args: backend.Args}, "default", w.chain(oldKey))
		require.Equal(w.t, string(underOld.payload(env)), named.payload)
		require.False(w.t, done && named.fenced)

		source := aws.At(w.store, env)
		destination := aws.With(source, map[string]string{"bucket": w.destination.Args.Text("bucket")})
		w.requireArrived(w.see(source, "default", w.chain(oldKey)), w.see(destination, "default", w.chain(oldKey)), underOld.payload(env), done)
	}
}
