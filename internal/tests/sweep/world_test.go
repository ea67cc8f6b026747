package sweep

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tofuseal/tofuseal/fixtures"
	"github.com/tofuseal/tofuseal/fixtures/fakes/transit"
	"github.com/tofuseal/tofuseal/fixtures/harness/faults"
	"github.com/tofuseal/tofuseal/fixtures/harness/programs"
	"github.com/tofuseal/tofuseal/fixtures/harness/site"
	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/backends/backendtest"
	builtinbackends "github.com/tofuseal/tofuseal/internal/backends/builtin"
	"github.com/tofuseal/tofuseal/internal/disk"
	"github.com/tofuseal/tofuseal/internal/encryption"
	"github.com/tofuseal/tofuseal/internal/hclargs"
	"github.com/tofuseal/tofuseal/internal/memo"
	"github.com/tofuseal/tofuseal/internal/report"
	"github.com/tofuseal/tofuseal/internal/statefile"
	builtinproviders "github.com/tofuseal/tofuseal/keyproviders/builtin"
	"github.com/tofuseal/tofuseal/pipelines"
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(800) // The heap is small, and thousands of runs churn it.
	programs.Main(m)
}

var table = backends.Table(builtinbackends.Kinds())

// The methods that a stack may have. A key's provider has its method's name.
const (
	plain  = "method.unencrypted.plaintext"
	oldKey = "method.aes_gcm.old"
	newKey = "method.aes_gcm.new"
)

// lab is what the cases on one backend share.
type lab struct {
	newStore func(testing.TB) site.Store
	keys     map[string]site.Key
	// cache and keyring serve the test's own reads and writes, which no fault touches.
	cache   *memo.Cache
	keyring *encryption.Keyring
}

func newLab(t *testing.T, newStore func(testing.TB) site.Store) *lab {
	l := &lab{newStore: newStore, keys: map[string]site.Key{oldKey: transit.Fake(t), newKey: transit.Fake(t)}, cache: &memo.Cache{}}
	l.keyring = encryption.NewKeyring(builtinproviders.Kinds(), l.cache)
	l.keys[oldKey].Env.With(newStore(t).Env).Apply(t)
	return l
}

// world is one stack, with its store and its backups.
type world struct {
	*lab
	t            testing.TB
	dir, backups string
	store        site.Store
	// destination is where a migration goes.
	destination site.Store
	workspaces  []string
	// purgeable are the plaintext copies that purge starts with.
	purgeable []string
	// retirable are the payloads of the copies that retire starts with.
	retirable []string
	// probed is set where a migration adds a line end to its destination, and may be stopped before it takes that back.
	probed bool
}

func (l *lab) newWorld(t testing.TB, store site.Store, workspaces []string) *world {
	dir := disk.Real(t.TempDir())
	w := &world{lab: l, t: t, dir: dir, backups: filepath.Join(dir, "backups"), store: store, workspaces: workspaces}
	w.write("main.tf", "terraform {\n"+store.Block()+"}\n")
	return w
}

func (w *world) write(name, content string) string {
	path := filepath.Join(w.dir, name)
	require.NoError(w.t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(w.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// encryptionText is the inside of an encryption block with that chain for the state.
func (l *lab) encryptionText(chain ...string) string {
	blocks, target := l.chainText(chain)
	return blocks + "state " + target
}

// chainText returns the declarations of a chain, and the body of a target that uses it.
func (l *lab) chainText(chain []string) (blocks, target string) {
	for _, method := range slices.Backward(chain) {
		if method == plain {
			blocks += encryption.Plaintext().Text()
		} else {
			name := filepath.Ext(method)[1:]
			blocks += l.keys[method].Block(name) + encryption.MethodOn("key_provider.openbao."+name).Text
		}
		if target != "" {
			target = "fallback " + target
		}
		target = fmt.Sprintf("{\nmethod = %s\n%s}\n", method, target)
	}
	return blocks, target
}

func (w *world) configure(chain ...string) {
	if len(chain) > 0 {
		w.write("encryption.tf", "terraform {\nencryption {\n"+w.encryptionText(chain...)+"}\n}\n")
	}
}

func (w *world) chain(methods ...string) encryption.Chain {
	chain, err := memo.Get(w.cache, methods, func() (encryption.Chain, error) {
		config, err := encryption.ParseText([]byte(w.encryptionText(methods...)), "test")
		if err != nil {
			return nil, err
		}
		return w.keyring.Chain(config, encryption.State, encryption.EvalScope{Scope: hclargs.Constants{}})
	})
	require.NoError(w.t, err)
	return slices.Clip(chain)
}

func (w *world) sealed(method string, payload []byte) []byte {
	file, err := statefile.Parse(payload)
	require.NoError(w.t, err)
	sealer, err := memo.Get(w.cache, method, func() (*encryption.Sealer, error) { return w.chain(method).Primary().NewSealer(w.t.Context()) })
	require.NoError(w.t, err)
	file, err = sealer.Seal(w.t.Context(), file)
	require.NoError(w.t, err)
	return file.Bytes
}

func (w *world) backend(backendType string, values hclargs.Values) backends.Backend {
	kind, err := table.ByType(backendType)
	require.NoError(w.t, err)
	backend, err := kind.Open(backends.Settings{Args: values, Dir: w.dir, Cache: w.cache})
	require.NoError(w.t, err)
	return backend
}

func (w *world) stateClient(store site.Store, workspace string) backends.StateClient {
	stateClient, err := w.backend(store.Type, store.Args).StateClient(workspace)
	require.NoError(w.t, err)
	return stateClient
}

func (w *world) put(store site.Store, workspace string, data []byte) {
	ctx, stateClient := w.t.Context(), w.stateClient(store, workspace)
	require.NoError(w.t, stateClient.Lock(ctx, backendtest.NewLock()))
	over, err := stateClient.Read(ctx)
	require.NoError(w.t, err)
	require.NoError(w.t, stateClient.Write(ctx, data, over))
	require.NoError(w.t, stateClient.Unlock(ctx))
}

// run is one process of tofuseal. Nothing that it prints may hold a secret.
func (w *world) run(in *faults.Injector, command command, options flags) (*report.Report, string) {
	var printed bytes.Buffer
	common := options.options()
	common.BackupDir = w.backups
	r := command.pipeline(options).Run(w.t.Context(), []string{w.dir}, common, pipelines.Services{
		Backends: in.Backends(table), Providers: in.Providers(builtinproviders.Kinds()), Messages: &printed, Output: &printed,
		SaveFile: func(path string, perm fs.FileMode, parts ...[]byte) error {
			return in.Store("save file", slices.Concat(parts...), func(data []byte) error { return disk.Write(path, perm, data) })
		},
		RemoveFile: func(path string) error { return in.Change("remove file", func() error { return os.Remove(path) }) },
	})
	in.Exit(w.t.Context())
	require.NoError(w.t, r.WriteTable(&printed))
	r.WriteProblems(&printed)
	shown := printed.String()
	require.NoError(w.t, r.WriteJSON(&printed))
	require.NotContains(w.t, printed.String(), fixtures.Canary)
	return r, shown
}

func (w *world) mustRun(command command, options flags) *report.Report {
	r, shown := w.run(&faults.Injector{}, command, options)
	require.Zero(w.t, r.ExitCode(), shown)
	return r
}
