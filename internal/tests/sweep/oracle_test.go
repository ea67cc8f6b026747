package sweep

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/stack"
	"github.com/tofuseal/tofuseal/internal/statefile"
)

// The checks here use nothing of steps/: they read the files and the store as tofu would.

// view is one stored state.
type view struct {
	// payload is without any fence, and method the one that opened it.
	payload, method string
	fenced, locked  bool
}

// configured returns the stack's backend and its chain, as they are on disk.
func (w *world) configured() (site.Store, encryption.Chain) {
	files := &stack.Files{}
	s, err := stack.Load(files, w.dir, stack.Inputs{})
	require.NoError(w.t, err)
	backend, err := s.Backend(files)
	require.NoError(w.t, err)
	chain, err := w.keyring.Chain(s.Encryption, encryption.State, s.EvalScope(backends.DefaultWorkspace))
	require.NoError(w.t, err)
	return site.Store{Type: backend.Type, Args: backend.Args}, chain
}

// open requires that the bytes are a whole state which the chain reads.
func (w *world) open(chain encryption.Chain, data []byte) view {
	file, err := statefile.Parse(data)
	require.NoError(w.t, err)
	opened, err := chain.Open(w.t.Context(), file.Unfenced())
	require.NoError(w.t, err, "the team is locked out")
	v := view{payload: string(opened.Payload.Bytes), method: plain, fenced: file.MovedTo != ""}
	if opened.Method != nil {
		v.method = opened.Method.Address()
	}
	require.True(w.t, v.method != plain || v.fenced || chain.AcceptsPlaintext(), "the team is locked out of a plaintext state")
	return v
}

// see has no payload where nothing is stored.
func (w *world) see(store site.Store, workspace string, chain encryption.Chain) (v view) {
	ctx, stateClient := w.t.Context(), w.stateClient(store, workspace)
	object, err := stateClient.Read(ctx)
	require.NoError(w.t, err)
	require.NoError(w.t, object.Suspect)
	if len(object.Data) > 0 {
		v = w.open(chain, object.Data)
	}
	if w.probed && v.payload != "" {
		v.payload = strings.TrimRight(v.payload, "\n") + "\n"
	}
	traits := w.backend(store.Type, store.Args).Traits()
	if v.fenced && traits.RisingSerials {
		file, _ := statefile.Parse([]byte(v.payload))
		v.payload = string(file.WithSerial(file.Serial - 1).Bytes)
	}
	holder, err := stateClient.Holder(ctx)
	require.NoError(w.t, err)
	if v.locked = holder != nil; v.locked && traits.FencedByLock && strings.HasPrefix(holder.Info, "MOVED to ") {
		v.fenced, v.locked = true, false
	}
	return v
}

func (w *world) eachFile(dir string, visit func(path string, content []byte)) {
	require.NoError(w.t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		visit(path, content)
		return err
	}))
}

func (w *world) requireNoSecretIn(dir string) {
	w.eachFile(dir, func(path string, content []byte) {
		require.False(w.t, containsSecret(content) && filepath.Base(path) != leftoverName, "%s holds a secret", path)
	})
}

// backedUp returns the payload of every backup that has a manifest. Each must be whole.
func (w *world) backedUp() (payloads []string) {
	w.eachFile(w.dir, func(path string, _ []byte) {
		if stem, isManifest := strings.CutSuffix(path, ".json"); isManifest && strings.HasPrefix(path, w.backups) {
			content, err := os.ReadFile(stem + ".tfstate")
			require.NoError(w.t, err)
			keys := append(w.chain(oldKey), w.chain(newKey).Primary().UnderAnyName())
			payloads = append(payloads, w.open(keys, content).payload)
		}
	})
	return payloads
}
